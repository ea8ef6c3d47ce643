import { reportTo } from '../../../platform/db/database.ts';
import { readModels } from '../account/store.ts';
import { findIdleSession, readCliState } from '../stored-sessions.ts';
import type { CliDependencies } from '../turn/cli-turn.ts';
import { earlyKey, isModelName, launchOf, signInLaunch } from './launch.ts';

/** Stands in for a session's id in the pool, for the process that is only asked about the sign-in. */
const NO_SESSION = 'sign-in';

/**
 * Starts a process, which waits in the pool, wherever a run is likely: now for the owner's latest session, and later
 * for each new one. Gives a function that ends this, and that settles once the pool has been closed too.
 */
export function startProcessesEarly({ config, db, bus, log, pool, account }: CliDependencies): () => Promise<unknown> {
  const pending = new Set<Promise<unknown>>();
  let isClosed = false;

  /** Gives whether a process was started. */
  async function start(id?: string): Promise<boolean> {
    const session = config.claudeCli.idleMs > 0 && (await findIdleSession(db, account.ownerId, id));
    if (!session || !isModelName(session.agent.model)) return false;
    const { sessionId, agent } = session;
    const cli = await pool.startEarly(sessionId, async () => {
      const cliState = await readCliState(db, sessionId);
      const cliSessionId = cliState?.cliSessionId ?? sessionId;
      if (!(await pool.isTranscriptWhole(sessionId, cliSessionId))) return undefined;
      const launch = launchOf(agent, { mode: cliState ? 'resume' : 'new', cliSessionId });
      const started = await pool.launch(sessionId, launch, log);
      pool.release(sessionId, started, earlyKey(launch, cliState));
      return started;
    });
    // The run will then start its own process, which reads the sign-in anew, and will report what is wrong.
    if (cli) await account.check(cli).catch(() => pool.stopUnused(sessionId));
    return cli !== undefined;
  }

  /** Any process tells hango the subscription's models. If none starts and they are unknown, one is started to ask. */
  async function startLatest(): Promise<void> {
    if ((await start()) || (await readModels(db, account.ownerId)).length > 0) return;
    const cli = await pool.launch(NO_SESSION, signInLaunch(), log);
    await Promise.allSettled([account.check(cli)]);
    pool.release(NO_SESSION, cli, null);
  }

  function inBackground(work: Promise<unknown>): void {
    const done: Promise<unknown> = work
      .catch((error: unknown) => isClosed || reportTo(log, 'Could not start Claude Code ahead of a run')(error))
      .then(() => pending.delete(done));
    pending.add(done);
  }

  bus.on('session', (id) => isClosed || inBackground(start(id)));
  inBackground(startLatest());
  return () => {
    isClosed = true;
    return Promise.all(pending);
  };
}
