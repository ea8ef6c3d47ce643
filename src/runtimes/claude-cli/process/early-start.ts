import { randomUUID } from 'node:crypto';
import { reportTo } from '../../../platform/db/database.ts';
import { readModels } from '../account/store.ts';
import { type RestingSession, restingSession } from '../stored-sessions.ts';
import type { Engine } from '../turn/cli-turn.ts';
import type { CliProcess } from './cli-process.ts';
import { earlyKey, isModelName, launchOf } from './launch.ts';

/** In place of a session's id, for the process that is only asked about the sign-in. */
const NO_SESSION = 'sign-in';

/** Starts processes ahead of likely runs. They wait in the pool as idle ones. */
export class EarlyStarts {
  readonly #pending = new Set<Promise<void>>();
  #closed = false;

  constructor(private readonly engine: Engine) {}

  /** For this session, if it is the owner's and on the subscription. */
  expect(sessionId: string): void {
    this.#inBackground(() => this.#start(sessionId));
  }

  /** For the owner's latest session. Without one, a process starts only if the models are still unknown. */
  afterRestart(): void {
    const { db, account } = this.engine;
    this.#inBackground(async () => {
      if (!(await this.#start()) && (await readModels(db, account.ownerId)).length === 0) await this.#askForModels();
    });
  }

  /** Settles once the pool is closed too. */
  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all(this.#pending);
  }

  async #start(sessionId?: string): Promise<boolean> {
    const { config, db, pool, account } = this.engine;
    if (config.claudeCli.idleMs === 0) return false;
    const session = await restingSession(db, account.ownerId, sessionId);
    if (!session || !isModelName(session.agent.model)) return false;
    const cli = await pool.startAhead(session.sessionId, () => this.#launch(session));
    if (!cli) return false;
    // The run will start its own, which reads the sign-in anew, and report what is wrong.
    if (!(await this.#isUsable(cli))) await pool.stopUnused(session.sessionId);
    return true;
  }

  async #launch({ sessionId, cliState, agent }: RestingSession): Promise<CliProcess | undefined> {
    const { pool, files, log } = this.engine;
    const cliSessionId = cliState?.cliSessionId ?? sessionId;
    if (pool.wasKilled(cliSessionId)) return undefined;
    if (cliState && (await files.isTranscriptCut(sessionId, cliSessionId))) return undefined;
    const launch = launchOf(agent, { mode: cliState ? 'resume' : 'new', cliSessionId });
    const cli = await pool.launch(sessionId, launch, log);
    pool.release(sessionId, cli, earlyKey(launch, cliState));
    return cli;
  }

  async #askForModels(): Promise<void> {
    const { pool, log } = this.engine;
    const launch = { cliSessionId: randomUUID(), resume: false, model: 'default', systemPrompt: '' };
    const cli = await pool.launch(NO_SESSION, launch, log);
    await this.#isUsable(cli);
    pool.release(NO_SESSION, cli, null);
  }

  #isUsable(cli: CliProcess): Promise<boolean> {
    return this.engine.account.check(cli).then(
      (problem) => !problem,
      () => false,
    );
  }

  #inBackground(work: () => Promise<unknown>): void {
    if (this.#closed) return;
    const report = reportTo(this.engine.log, 'Could not start Claude Code ahead of a run');
    const done: Promise<void> = work()
      .catch((error: unknown) => this.#closed || report(error))
      .then(() => void this.#pending.delete(done));
    this.#pending.add(done);
  }
}
