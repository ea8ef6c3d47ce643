import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import type { ContentBlockParam } from '@anthropic-ai/sdk/resources/messages';
import type { Environment } from '../../../platform/config/config.ts';
import { codeOf } from '../../../platform/errors.ts';
import type { Log } from '../../../platform/telemetry/log.ts';
import { metrics } from '../../../platform/telemetry/metrics.ts';
import { cleanJson } from '../../../platform/text/text.ts';
import { failure } from '../failures.ts';
import { CLOSED } from '../protocol.ts';
import { type CliEvent, type HookInput, parseEvent, type RateLimit } from '../protocol.ts';
import type { Command } from './launch.ts';
import { identify, type ProcessId, signal, stopTree } from './process-tree.ts';

const STOP_GRACE_MS = 5000;
/** How long to wait for the last output after the exit: a stray descendant can hold the pipes open for ever. */
const LAST_OUTPUT_MS = 250;
const STDERR_BYTES = 8192;
const LONGEST_LINE = 128 * 1024 * 1024;
/** Bearer tokens, Anthropic keys and passwords in URLs. */
const CREDENTIAL = /Bearer \S+|sk-ant-\S+|(?<=:\/\/)[^\s/@]+(?=@)/g;

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

/** Whoever is using the process. */
export interface Listener {
  event(event: CliEvent): void;
  exit(): void;
  /** The reply to a hook of one of Claude Code's own tools. Without one, the call is denied. */
  hook(input: HookInput): Promise<object> | undefined;
}

/** One `claude` process and its control channel: a JSON object a line, in both directions. */
export class CliProcess {
  /** Undefined when it could not start, or ended at once. */
  readonly id: Promise<ProcessId | undefined>;
  /** Settles after the last event. */
  readonly exited: Promise<Exit>;
  exit: Exit | undefined;
  listener: Listener | undefined;
  /** Hears of the subscription's limits, during a turn or not. */
  onLimits: ((info: RateLimit) => void) | undefined;
  /** Why the CLI would not start on its session, if it said so. */
  refusal: 'session_missing' | 'session_taken' | undefined;

  readonly #child: ChildProcessWithoutNullStreams;
  readonly #replies = new Map<string, (reply: unknown) => void>();
  #requests = 0;
  #partialLine = '';
  #stderr = Buffer.alloc(0);
  #stopping: Promise<void> | undefined;

  /** `log` is that of the latest run. */
  constructor(
    [file, ...args]: Command,
    options: { cwd: string; env: Environment },
    public log: Log,
  ) {
    // A group of its own keeps Ctrl-C from reaching it before the drain.
    const child = spawn(file, args, { ...options, detached: true });
    this.#child = child;
    this.id = child.pid ? identify(child.pid) : Promise.resolve(undefined);
    metrics.cliProcesses.add(1);
    child.on('error', (error) => this.log.warn({ code: codeOf(error) }, 'Claude Code could not be started'));
    // A broken pipe shows as the exit.
    child.stdin.on('error', () => {});
    child.stdout.setEncoding('utf8').on('data', (chunk: string) => this.#read(chunk));
    child.stderr.on('data', (chunk: Buffer) => {
      this.#stderr = Buffer.concat([this.#stderr, chunk]).subarray(-STDERR_BYTES);
    });
    child.once('exit', () => {
      if (child.pid) signal(-child.pid, 'SIGKILL');
      setTimeout(() => [child.stdout, child.stderr].map((pipe) => pipe.destroy()), LAST_OUTPUT_MS).unref();
    });
    this.exited = new Promise((resolve) => {
      child.once('close', (code, signal) => {
        this.#ended({ code, signal }, options.env.CLAUDE_CODE_OAUTH_TOKEN);
        resolve({ code, signal });
      });
    });
  }

  get pid(): number | undefined {
    return this.#child.pid;
  }

  /** Gives the CLI's reply, or undefined for its refusal. Rejects with `cli_crashed` when the process ends first. */
  async request(subtype: string, fields: object = {}): Promise<unknown> {
    const id = String(++this.#requests);
    const reply = await new Promise((resolve) => {
      if (this.exit) return resolve(undefined);
      this.#replies.set(id, resolve);
      this.#write({ type: 'control_request', request_id: id, request: { subtype, ...fields } });
    });
    this.#replies.delete(id);
    if (this.exit) throw failure('cli_crashed');
    return reply;
  }

  /** The turn's `result` is the answer. */
  interrupt(): void {
    this.#write({ type: 'control_request', request_id: String(++this.#requests), request: { subtype: 'interrupt' } });
  }

  /** `client_composed` keeps `@file` and `/command` plain text. */
  prompt(content: ContentBlockParam[]): void {
    this.#write({ type: 'user', message: { role: 'user', content }, parent_tool_use_id: null, client_composed: true });
  }

  /** Closing stdin would not do: the CLI finishes its turn first. */
  stop(): Promise<void> {
    this.#stopping ??= this.id.then(async (id) => {
      if (id) await stopTree(id, STOP_GRACE_MS);
      else this.#child.kill('SIGKILL');
      await this.exited;
    });
    return this.#stopping;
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
      this.refusal = 'session_missing';
    }
    this.listener?.event(event);
  }

  #answerHook(request_id: string, input: HookInput | undefined): void {
    const reply = (response: object = CLOSED): void =>
      this.#write({ type: 'control_response', response: { subtype: 'success', request_id, response } });
    Promise.resolve(input && this.listener?.hook(input)).then(reply, () => reply());
  }

  #ended(exit: Exit, signIn: string | undefined): void {
    this.exit = exit;
    metrics.cliProcesses.add(-1);
    const output = this.#stderr.toString();
    if (output.includes('already in use')) this.refusal = 'session_taken';
    if (exit.code !== 0 && (output || !this.#stopping)) {
      const stderr = (signIn ? output.replaceAll(signIn, '***') : output).replace(CREDENTIAL, '***');
      this.log.warn({ exit_code: exit.code, signal: exit.signal, stderr }, 'Claude Code exited with an error');
    }
    for (const resolve of this.#replies.values()) resolve(undefined);
    this.listener?.exit();
  }
}
