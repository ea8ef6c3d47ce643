import type { Outcome, Turn } from '../../../core/runs/runtime.ts';
import type { Message } from '../../../core/sessions/message.ts';
import type { Config } from '../../../platform/config/config.ts';
import type { Db } from '../../../platform/db/database.ts';
import { HangoError } from '../../../platform/errors.ts';
import type { Log } from '../../../platform/telemetry/log.ts';
import { metrics } from '../../../platform/telemetry/metrics.ts';
import type { Span } from '../../../platform/telemetry/span.ts';
import type { Account } from '../account/monitor.ts';
import type { Bridge, Grant } from '../bridge.ts';
import { failed, failure } from '../failures.ts';
import { Gate } from '../native/gate.ts';
import { checkWorkspace, nativeOptions } from '../native/tools.ts';
import type { CliProcess } from '../process/cli-process.ts';
import { earlyKey, isModelName, launchOf } from '../process/launch.ts';
import type { Pool } from '../process/pool.ts';
import type { SessionFiles } from '../process/session-files.ts';
import { SERVER_NAME, setServersReply } from '../protocol.ts';
import { StateWriter } from '../stored-sessions.ts';
import { Calls } from './calls.ts';
import { Halt, Halted } from './control.ts';
import { Exchange } from './exchange.ts';
import { buildPrompt } from './prompts.ts';
import {
  freshSync,
  lastCliRun,
  newSessionWith,
  planFork,
  planSync,
  type Sync,
  type TurnHistory,
} from './session-plan.ts';

const BRIDGE_TRIES = 2;
/** The CLI ignores a shorter timeout than a second, and then gives a call only a minute. */
const BRIDGE_TIMEOUT_MARGIN_MS = 1000;

export interface Engine {
  config: Config;
  db: Db;
  log: Log;
  version: string;
  account: Account;
  pool: Pool;
  bridge: Bridge;
  files: SessionFiles;
}

/** One attempt of a run: gets a process whose context is in step with the log, plays the turn, and gives it back. */
export class Attempt {
  readonly #halt: Halt;
  readonly #calls: Calls;
  #sync: Sync;
  #cli: CliProcess | undefined;
  #grant: Grant | undefined;
  #warm = false;
  /** Whether the process ended its turn in good order, holding what the log does. */
  #inStep = false;

  constructor(
    private readonly engine: Engine,
    private readonly turn: Turn & TurnHistory,
    private readonly state: StateWriter,
    /** Starts a new CLI session with these in place of the messages before the run. */
    private readonly past?: readonly Message[],
  ) {
    this.#sync = past ? newSessionWith(past) : planSync(turn);
    this.#halt = new Halt(turn.signal, engine.config.runs.silenceMs);
    this.#calls = new Calls(turn, this.#halt);
  }

  async play(): Promise<Outcome> {
    const span = this.turn.recorder.openSpan('claudecli.process', { 'hango.claudecli.version': this.engine.version });
    try {
      const gate = await this.#openGate();
      await this.#exchange((await this.#reuse()) ?? (await this.#fork()) ?? (await this.#launch()), gate);
    } catch (error) {
      if (error instanceof HangoError) this.#halt.with(failed(error));
      else if (!(error instanceof Halted)) {
        this.#halt.with(failed(new HangoError('internal_error', '')));
        throw error;
      }
    } finally {
      this.#finish(span, await this.#halt.reached);
    }
    return this.#halt.reached;
  }

  /** The workspace is checked again: it may have changed, or been saved on a node that cannot see it. */
  async #openGate(): Promise<Gate | undefined> {
    const native = nativeOptions(this.turn.agent);
    if (!native) return undefined;
    if (native.workspace) await checkWorkspace(this.engine.config, native.workspace);
    const workspace = native.workspace ?? (await this.engine.files.workFolder(this.turn.sessionId));
    return new Gate(this.turn, workspace, this.#calls, this.#halt);
  }

  /** A live process ignores changes to its model, prompt and tools, and knows only the runs that it played. */
  #key(lastRunId: string | null): string {
    const { agent, tools } = this.turn;
    return JSON.stringify([
      this.#sync.cliSessionId,
      lastRunId,
      agent.model,
      agent.systemPrompt,
      tools.specs,
      nativeOptions(agent),
    ]);
  }

  async #reuse(): Promise<CliProcess | undefined> {
    const { pool } = this.engine;
    const { sessionId, agent, cliState } = this.turn;
    const kept = this.#sync.mode === 'resume' ? pool.take(sessionId, this.#key(lastCliRun(this.turn))) : undefined;
    const cli = kept ?? pool.take(sessionId, earlyKey(launchOf(agent, this.#sync), cliState));
    if (!cli) return undefined;
    this.#cli = cli;
    cli.log = this.turn.log;
    try {
      await this.#checkAccount(cli);
      await this.#connectBridge(cli);
    } catch (error) {
      // Nothing has been sent yet, so a new process can take over.
      if (error instanceof HangoError) return undefined;
      throw error;
    }
    this.#warm = true;
    return cli;
  }

  async #fork(): Promise<CliProcess | undefined> {
    if (this.past || this.turn.cliState || this.#sync.mode !== 'rebuild') return undefined;
    const fork = await this.#halt.race(this.#halt.whileBusy(planFork(this.engine, this.turn)));
    if (!fork) return undefined;
    this.#sync = fork.sync;
    const cli = await this.#launch();
    if (this.#sync.mode !== 'fork' || (await fork.isStillExact())) return cli;
    this.#sync = freshSync(this.turn);
    return undefined;
  }

  async #launch(): Promise<CliProcess> {
    const { pool, files } = this.engine;
    const { sessionId, agent, log } = this.turn;
    if (!isModelName(agent.model)) throw failure('model_not_found');
    await this.#halt.race(this.#halt.whileBusy(pool.vacate(sessionId)));
    if (this.#sync.mode === 'resume') {
      if (pool.wasKilled(this.#sync.cliSessionId)) this.#sync = freshSync(this.turn);
      else if (await files.isTranscriptCut(sessionId, this.#sync.cliSessionId)) this.#replaceMissingSession();
    }

    const launch = launchOf(agent, this.#sync);
    const cli = await pool.launch(sessionId, launch, log);
    this.#cli = cli;
    try {
      await this.#checkAccount(cli);
    } catch (error) {
      if (!cli.exit || this.#halt.outcome) throw error;
      // Each of these leads to a new session under a random id, for which none of them holds.
      if (launch.resume && cli.refusal === 'session_missing') this.#replaceMissingSession();
      else if (launch.resume || launch.forkOf || (launch.cliSessionId === sessionId && cli.refusal))
        this.#sync = freshSync(this.turn);
      else throw error;
      return this.#launch();
    }
    await this.#connectBridge(cli);
    return cli;
  }

  #replaceMissingSession(): void {
    const fresh = freshSync(this.turn);
    const losesHistory = fresh.mode === 'rebuild';
    if (losesHistory && this.engine.config.claudeCli.onMissingSession === 'fail') throw failure('cli_session_missing');
    this.#sync = fresh;
  }

  async #checkAccount(cli: CliProcess): Promise<void> {
    const problem = await this.#halt.race(this.engine.account.check(cli));
    if (problem) throw problem;
  }

  /** Each try has a new token, because the CLI does not try a failed configuration again. */
  async #connectBridge(cli: CliProcess): Promise<void> {
    const { bridge, config } = this.engine;
    const timeout = config.runs.deadlineMs + BRIDGE_TIMEOUT_MARGIN_MS;
    for (let tries = 0; tries < BRIDGE_TRIES; tries++) {
      this.#grant?.release();
      this.#grant = bridge.grant(this.#calls);
      const headers = { Authorization: this.#grant.authorization };
      const servers = { [SERVER_NAME]: { type: 'http', url: bridge.url, headers, timeout, alwaysLoad: true } };
      const reply = setServersReply.safeParse(await this.#halt.race(cli.request('mcp_set_servers', { servers }))).data;
      if (reply && !(SERVER_NAME in reply.errors)) return;
    }
    throw failure('cli_bridge_failed');
  }

  async #exchange(cli: CliProcess, gate: Gate | undefined): Promise<void> {
    const prompt = await buildPrompt(this.turn, this.#sync);
    if (this.#halt.outcome) return;
    this.#halt.heard();
    // A request for a summary joins the CLI's session but not the log, so the two differ from then on.
    this.state.heldBy(this.turn.isSummary ? null : this.#sync.cliSessionId);
    const exchange = new Exchange(this.turn, cli, this.#calls, this.#halt, gate);
    this.#inStep = await exchange.play(prompt);
    this.state.addApiEquivalent(exchange.apiEquivalentUsd);
    // Refused text would draw the same refusal in every later turn of that CLI session.
    const isRefused = ['input_refused', 'context_too_long'].includes(errorCodeOf(this.#halt.outcome) ?? '');
    if (!this.#inStep || isRefused) this.state.heldBy(null);
    await this.#calls.idle();
  }

  #finish(span: Span, outcome: Outcome): void {
    const cli = this.#cli;
    const errorCode = errorCodeOf(outcome);
    this.#grant?.release();
    if (cli) {
      cli.listener = undefined;
      // After a failure the next run gets a new process, which reads the sign-in anew.
      this.engine.pool.release(
        this.turn.sessionId,
        cli,
        this.#inStep && !errorCode ? this.#key(this.turn.runId) : null,
      );
    }
    metrics.cliExits.add(1, { outcome: this.#exitLabel(outcome) });
    span.set({
      'hango.claudecli.session_mode': this.#sync.mode,
      'hango.claudecli.warm': this.#warm,
      'process.pid': cli?.pid,
      'process.exit.code': cli?.exit?.code ?? undefined,
    });
    span.end(errorCode);
  }

  #exitLabel(outcome: Outcome): string {
    const code = errorCodeOf(outcome);
    if (code === 'cli_session_missing') return 'session_missing';
    if (code === 'cli_silent' || this.#cli?.exit?.signal) return 'killed';
    if (outcome.status === 'interrupted') return this.#cli && !this.#inStep ? 'killed' : 'cancelled';
    return code ? 'error' : 'success';
  }
}

function errorCodeOf(outcome: Outcome | undefined): string | undefined {
  return outcome?.status === 'failed' ? outcome.error.code : undefined;
}
