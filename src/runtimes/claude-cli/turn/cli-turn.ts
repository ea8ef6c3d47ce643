import { isDeepStrictEqual } from 'node:util';
import type { Outcome, Turn } from '../../../core/runs/runtime.ts';
import type { Services } from '../../../core/runs/services.ts';
import type { Message } from '../../../core/sessions/message.ts';
import { HangoError } from '../../../platform/errors.ts';
import type { Span } from '../../../platform/telemetry/span.ts';
import type { AccountMonitor } from '../account/monitor.ts';
import type { Bridge, Grant } from '../bridge.ts';
import { cliError, errorCodeOf } from '../failures.ts';
import { cliMetrics } from '../metrics.ts';
import { Gate } from '../native/gate.ts';
import { checkWorkspace } from '../native/tools.ts';
import type { CliProcess } from '../process/cli-process.ts';
import { earlyKey, isModelName, launchOf } from '../process/launch.ts';
import type { ProcessPool } from '../process/pool.ts';
import type { SessionFiles } from '../process/session-files.ts';
import { SERVER_NAME, setServersReply } from '../protocol.ts';
import { readForkSource, type StateWriter } from '../stored-sessions.ts';
import { CallTracker } from './calls.ts';
import { TurnControl, TurnEndedError } from './control.ts';
import { Exchange } from './exchange.ts';
import { buildPrompt } from './prompts.ts';
import { earlierMessages, planNewSession, planSession, type SessionPlan, type TurnHistory } from './session-plan.ts';

const BRIDGE_TRIES = 2;
/** The CLI ignores a shorter timeout than a second, and then gives a call only a minute. */
const BRIDGE_TIMEOUT_MARGIN_MS = 1000;

export interface CliDependencies extends Services {
  account: AccountMonitor;
  pool: ProcessPool;
  bridge: Bridge;
  files: SessionFiles;
}

/** One turn of Claude Code: gets a process for the session, sends it one prompt, and returns the process to the pool. */
export class CliTurn {
  readonly #control: TurnControl;
  readonly #calls: CallTracker;
  #plan: SessionPlan;
  #cli: CliProcess | undefined;
  #grant: Grant | undefined;
  #isWarm = false;
  /** Whether the process ended its turn properly, and so has the same history as the log. */
  #matchesLog = false;

  constructor(
    private readonly dependencies: CliDependencies,
    private readonly turn: Turn & TurnHistory,
    private readonly state: StateWriter,
    /** Starts a new CLI session with these in place of the messages before the run. */
    private readonly past?: readonly Message[],
  ) {
    this.#plan = past ? planNewSession(past) : planSession(turn);
    this.#control = new TurnControl(turn.signal, dependencies.config.runs.silenceMs);
    this.#calls = new CallTracker(turn, this.#control);
  }

  async execute(): Promise<Outcome> {
    const { version } = this.dependencies.pool.installation;
    const span = this.turn.recorder.openSpan('claudecli.process', { 'hango.claudecli.version': version });
    try {
      const gate = await this.#openGate();
      await this.#exchange((await this.#reuse()) ?? (await this.#fork()) ?? (await this.#launch()), gate);
    } catch (error) {
      this.#control.fail(error instanceof HangoError ? error : { code: 'internal_error', message: '' });
      if (!(error instanceof HangoError || error instanceof TurnEndedError)) throw error;
    } finally {
      this.#finish(span, await this.#control.ended);
    }
    return this.#control.ended;
  }

  /** The workspace is checked again: it may have changed, or been saved on a node that cannot see it. */
  async #openGate(): Promise<Gate | undefined> {
    const { config, files } = this.dependencies;
    const { nativeTools = [], workspace } = this.turn.agent.subscription ?? {};
    if (nativeTools.length === 0) return undefined;
    if (workspace) await checkWorkspace(config, workspace);
    return new Gate(this.turn, workspace ?? (await files.workFolder(this.turn.sessionId)), this.#calls, this.#control);
  }

  /**
   * The key under which a process is kept for the next run. A live process ignores changes to its model, prompt and
   * tools, and misses any run that another process executed, so the key holds all of these.
   */
  #poolKey(lastRunId: string | null | undefined): string {
    const { agent, tools } = this.turn;
    return JSON.stringify([
      launchOf(agent, { mode: 'resume', cliSessionId: this.#plan.cliSessionId }),
      tools.specs,
      lastRunId,
    ]);
  }

  /** Takes the process that the session's last run left, or one that was started early. */
  async #reuse(): Promise<CliProcess | undefined> {
    const { pool, account } = this.dependencies;
    const { sessionId, agent, history, cliState } = this.turn;
    const lastRunId = cliState?.openRunId ?? history.findLast(({ id }) => id === cliState?.headId)?.runId;
    const kept = this.#plan.mode === 'resume' ? pool.take(sessionId, this.#poolKey(lastRunId)) : undefined;
    const cli = kept ?? pool.take(sessionId, earlyKey(launchOf(agent, this.#plan), cliState));
    if (!cli) return undefined;
    this.#cli = cli;
    cli.log = this.turn.log;
    try {
      await this.#control.race(account.check(cli));
      await this.#connectBridge(cli);
    } catch (error) {
      // Nothing has been sent yet, so a new process can take over.
      if (error instanceof HangoError) return undefined;
      throw error;
    }
    this.#isWarm = true;
    return cli;
  }

  /** For a fork's first run: copies the source's CLI session, if that has exactly the history from before this run. */
  async #fork(): Promise<CliProcess | undefined> {
    const { db, pool } = this.dependencies;
    const { sessionId, cliState } = this.turn;
    if (this.past || cliState || this.#plan.mode !== 'rebuild') return undefined;
    const source = await this.#waitFor(readForkSource(db, sessionId));
    if (!source || source.openRunId || source.headId !== this.#plan.missing.at(-1)?.id) return undefined;
    // A live process writes its transcript with a delay, and writes the rest when it is stopped.
    await this.#waitFor(pool.stopUnused(source.sessionId));
    if (!(await pool.isTranscriptWhole(source.sessionId, source.cliSessionId))) return undefined;
    this.#plan = { mode: 'fork', cliSessionId: sessionId, forkOf: source.cliSessionId, missing: [] };
    const cli = await this.#launch();
    // A run in the source may have added to its transcript before the CLI read it.
    if (!this.#plan.forkOf || isDeepStrictEqual(await readForkSource(db, sessionId), source)) return cli;
    this.#planRebuild();
    return undefined;
  }

  async #launch(): Promise<CliProcess> {
    const { pool, files, account } = this.dependencies;
    const { sessionId, agent, log } = this.turn;
    if (!isModelName(agent.model)) throw cliError('model_not_found');
    await this.#waitFor(pool.stopSession(sessionId));
    if (this.#plan.mode === 'resume') {
      if (pool.killed.has(this.#plan.cliSessionId)) this.#planRebuild();
      else if (await files.isTranscriptCut(sessionId, this.#plan.cliSessionId)) this.#planRebuild({ isMissing: true });
    }

    const launch = launchOf(agent, this.#plan);
    const cli = await pool.launch(sessionId, launch, log);
    this.#cli = cli;
    try {
      await this.#control.race(account.check(cli));
    } catch (error) {
      const mayBeBadSession = launch.resume || launch.forkOf || (launch.cliSessionId === sessionId && cli.startupError);
      if (!cli.exit || this.#control.outcome || !mayBeBadSession) throw error;
      // The new CLI session has a random id and is neither resumed nor forked, so this recurses only once.
      this.#planRebuild({ isMissing: launch.resume && cli.startupError === 'session_missing' });
      return this.#launch();
    }
    await this.#connectBridge(cli);
    return cli;
  }

  /** Changes the plan to a new CLI session. If Claude Code has lost the old one, a setting may forbid that. */
  #planRebuild({ isMissing = false } = {}): void {
    const past = earlierMessages(this.turn);
    if (isMissing && past.length > 0 && this.dependencies.config.claudeCli.onMissingSession === 'fail')
      throw cliError('cli_session_missing');
    this.#plan = planNewSession(past);
  }

  /** Waits for work of hango's own, during which there is no CLI whose silence could count. */
  #waitFor<T>(work: Promise<T>): Promise<T> {
    return this.#control.race(this.#control.whileBusy(work));
  }

  /** Each try has a new token, because the CLI does not try a failed configuration again. */
  async #connectBridge(cli: CliProcess): Promise<void> {
    const { bridge, config } = this.dependencies;
    const timeout = config.runs.deadlineMs + BRIDGE_TIMEOUT_MARGIN_MS;
    for (let tries = 0; tries < BRIDGE_TRIES; tries++) {
      this.#grant?.release();
      this.#grant = bridge.grant(this.#calls);
      const headers = { Authorization: this.#grant.authorization };
      const servers = { [SERVER_NAME]: { type: 'http', url: bridge.url, headers, timeout, alwaysLoad: true } };
      const reply = setServersReply.safeParse(await this.#control.race(cli.request('mcp_set_servers', { servers })));
      if (reply.data && !(SERVER_NAME in reply.data.errors)) return;
    }
    throw cliError('cli_bridge_failed');
  }

  async #exchange(cli: CliProcess, gate: Gate | undefined): Promise<void> {
    const prompt = await buildPrompt(this.turn, this.#plan);
    if (this.#control.outcome) return;
    this.#control.keepAlive();
    // A request for a summary joins the CLI's session but not the log, so the two differ from then on.
    this.state.setCliSession(this.turn.isSummary ? null : this.#plan.cliSessionId);
    const exchange = new Exchange(this.turn, cli, this.#calls, this.#control, gate);
    this.#matchesLog = await exchange.run(prompt);
    this.state.apiEquivalentUsd += exchange.apiEquivalentUsd;
    // Refused text would draw the same refusal in every later turn of that CLI session.
    const isRefused = ['input_refused', 'context_too_long'].includes(errorCodeOf(this.#control.outcome) ?? '');
    if (!this.#matchesLog || isRefused) this.state.setCliSession(null);
    await this.#calls.finish();
  }

  #finish(span: Span, outcome: Outcome): void {
    const cli = this.#cli;
    const errorCode = errorCodeOf(outcome);
    this.#grant?.release();
    // After a failure the next run gets a new process, which reads the sign-in anew.
    const key = this.#matchesLog && !errorCode ? this.#poolKey(this.turn.runId) : null;
    if (cli) this.dependencies.pool.release(this.turn.sessionId, cli, key);
    cliMetrics.exits.add(1, { outcome: this.#exitLabel(outcome) });
    span.set({
      'hango.claudecli.session_mode': this.#plan.mode,
      'hango.claudecli.warm': this.#isWarm,
      'process.pid': cli?.pid,
      'process.exit.code': cli?.exit?.code ?? undefined,
    });
    span.end(errorCode);
  }

  #exitLabel(outcome: Outcome): string {
    const code = errorCodeOf(outcome);
    if (code === 'cli_session_missing') return 'session_missing';
    if (code === 'cli_silent' || this.#cli?.exit?.signal) return 'killed';
    if (outcome.status === 'interrupted') return this.#cli && !this.#matchesLog ? 'killed' : 'cancelled';
    return code ? 'error' : 'success';
  }
}
