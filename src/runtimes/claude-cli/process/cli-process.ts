import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import type { ContentBlockParam } from '@anthropic-ai/sdk/resources/messages';
import type { Environment } from '../../../platform/config/config.ts';
import { codeOf } from '../../../platform/errors.ts';
import type { Log } from '../../../platform/telemetry/log.ts';
import { cleanJson } from '../../../platform/text/text.ts';
import { cliError } from '../failures.ts';
import { cliMetrics } from '../metrics.ts';
import { type CliEvent, type HookInput, NOT_ALLOWED, parseEvent, type RateLimit } from '../protocol.ts';
import type { CommandLine } from './launch.ts';
import { identify, type ProcessId, sendSignal, stopTree } from './process-tree.ts';

const STOP_GRACE_MS = 5000;
/** How long to wait for the last output after the exit: a stray descendant can hold the pipes open for ever. */
const LAST_OUTPUT_MS = 250;
const STDERR_BYTES = 8192;
const LONGEST_LINE = 128 * 1024 * 1024;
/** Bearer tokens, Anthropic keys and passwords in URLs. */
const CREDENTIAL = /Bearer \S+|sk-ant-\S+|(?<=:\/\/)[^\s/@]+(?=@)/g;

type ExitStatus = { code: number | null; signal: NodeJS.Signals | null };

/** The turn that is using the process. */
export interface CliListener {
  event(event: CliEvent): void;
  exit(): void;
  /** The reply to a hook of one of Claude Code's own tools. Without one, the call is denied. */
  hook(input: HookInput): Promise<object> | undefined;
}

/** One `claude` process and its control channel: a JSON object a line, in both directions. */
export class CliProcess {
  readonly pid: number | undefined;
  /** Undefined when it could not start, or ended at once. */
  readonly id: Promise<ProcessId | undefined>;
  /** Settles after the last event. */
  readonly exited: Promise<ExitStatus>;
  exit: ExitStatus | undefined;
  /** Set once `stop` has been called. */
  stopping: Promise<void> | undefined;
  listener: CliListener | undefined;
  /** Called with each report of the subscription's limits, also between turns. */
  onLimits: ((info: RateLimit) => void) | undefined;
  /** Why the CLI would not start on the session that it was given, if it said so. */
  startupError: 'session_missing' | 'session_taken' | undefined;

  readonly #child: ChildProcessWithoutNullStreams;
  readonly #replies = new Map<string, (reply: unknown) => void>();
  #requests = 0;
  #partialLine = '';
  #stderr = Buffer.alloc(0);

  /** `log` is replaced by each run that uses the process, so that its lines carry that run's id. */
  constructor(
    [file, ...args]: CommandLine,
    options: { cwd: string; env: Environment },
    public log: Log,
  ) {
    // In a process group of its own, the CLI does not get the terminal's Ctrl-C, so its run can finish first.
    const child = spawn(file, args, { ...options, detached: true });
    this.#child = child;
    this.pid = child.pid;
    this.id = child.pid ? identify(child.pid) : Promise.resolve(undefined);
    cliMetrics.processes.add(1);
    child.on('error', (error) => this.log.warn({ code: codeOf(error) }, 'Claude Code could not be started'));
    // A broken pipe shows as the exit.
    child.stdin.on('error', () => {});
    child.stdout.setEncoding('utf8').on('data', (chunk: string) => this.#read(chunk));
    child.stderr.on('data', (chunk: Buffer) => {
      this.#stderr = Buffer.concat([this.#stderr, chunk]).subarray(-STDERR_BYTES);
    });
    child.once('exit', () => {
      if (child.pid) sendSignal(-child.pid, 'SIGKILL');
      setTimeout(() => [child.stdout, child.stderr].map((pipe) => pipe.destroy()), LAST_OUTPUT_MS).unref();
    });
    this.exited = new Promise((resolve) => {
      child.once('close', (code, signal) => {
        this.#ended({ code, signal }, options.env.CLAUDE_CODE_OAUTH_TOKEN);
        resolve({ code, signal });
      });
    });
  }

  /** Gives the CLI's reply, or undefined if it refuses. Rejects with `cli_crashed` when the process ends first. */
  async request(subtype: string, fields: object = {}): Promise<unknown> {
    const id = String(++this.#requests);
    this.#write({ type: 'control_request', request_id: id, request: { subtype, ...fields } });
    const reply = await Promise.race([new Promise((resolve) => this.#replies.set(id, resolve)), this.exited]);
    this.#replies.delete(id);
    if (this.exit) throw cliError('cli_crashed');
    return reply;
  }

  /** The CLI confirms this by ending the turn with a `result` event. */
  interrupt(): void {
    this.request('interrupt').catch(() => {});
  }

  /** `client_composed` keeps `@file` and `/command` plain text. */
  prompt(content: ContentBlockParam[]): void {
    this.#write({ type: 'user', message: { role: 'user', content }, parent_tool_use_id: null, client_composed: true });
  }

  /** Uses signals, because after its stdin is closed the CLI would still finish its turn. */
  stop(): Promise<void> {
    this.stopping ??= this.id.then(async (id) => {
      if (id) await stopTree(id, STOP_GRACE_MS);
      else this.#child.kill('SIGKILL');
      await this.exited;
    });
    return this.stopping;
  }

  #write(line: object): void {
    this.#child.stdin.write(`${cleanJson(line)}\n`);
  }

  #read(chunk: string): void {
    const lines = chunk.split('\n');
    lines[0] = (this.#partialLine.length > LONGEST_LINE ? '' : this.#partialLine) + lines[0];
    this.#partialLine = lines.pop() ?? '';
    for (const line of lines) {
      const event = line ? parseEvent(line) : null;
      if (event) this.#dispatch(event);
    }
  }

  #dispatch(event: CliEvent): void {
    if (event.type === 'control_response') {
      this.#replies.get(event.response.request_id)?.(event.response.response);
    } else if (event.type === 'control_request' && event.request?.subtype === 'hook_callback') {
      this.#answerHook(event.request_id, event.request.input);
    } else if (event.type === 'control_request') {
      const response = { subtype: 'error', request_id: event.request_id, error: 'Not supported.' };
      this.#write({ type: 'control_response', response });
    } else if (event.type === 'rate_limit_event') {
      this.onLimits?.(event.rate_limit_info);
    } else if (event.type === 'result' && event.startup_failure_reason === 'resume_target_not_found') {
      this.startupError = 'session_missing';
    }
    this.listener?.event(event);
  }

  #answerHook(request_id: string, input: HookInput | undefined): void {
    const reply = (response: object = NOT_ALLOWED): void =>
      this.#write({ type: 'control_response', response: { subtype: 'success', request_id, response } });
    Promise.resolve(input && this.listener?.hook(input)).then(reply, () => reply());
  }

  #ended(exit: ExitStatus, oauthToken: string | undefined): void {
    this.exit = exit;
    cliMetrics.processes.add(-1);
    const output = this.#stderr.toString();
    // For this error the CLI writes no event, only these words.
    if (output.includes('already in use')) this.startupError = 'session_taken';
    if (exit.code !== 0 && (output || !this.stopping)) {
      const stderr = (oauthToken ? output.replaceAll(oauthToken, '***') : output).replace(CREDENTIAL, '***');
      this.log.warn({ exit_code: exit.code, signal: exit.signal, stderr }, 'Claude Code exited with an error');
    }
    this.listener?.exit();
  }
}
