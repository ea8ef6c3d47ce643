import { isDeepStrictEqual } from 'node:util';
import type { Db } from '../../platform/db/database.ts';
import type { SessionFiles } from './files.ts';
import { forkSync, type Sync, type TurnHistory } from './history.ts';
import type { Pool } from './pool.ts';
import { forkSource } from './stored-sessions.ts';

export interface Fork {
  sync: Sync;
  /** Ask once the CLI has read the source's transcript: a run there may have added to it meanwhile. */
  isStillExact(): Promise<boolean>;
}

/** How the first run of a session that was forked at its end copies its source's CLI session, if it can. */
export async function planFork(
  { db, pool, files }: { db: Db; pool: Pool; files: SessionFiles },
  turn: TurnHistory,
): Promise<Fork | undefined> {
  const source = await forkSource(db, turn.sessionId);
  const sync = source && forkSync(turn, source.cliState);
  if (!sync) return undefined;
  // A live process writes its transcript with a delay.
  await pool.stopUnused(source.sessionId);
  const { cliSessionId } = source.cliState;
  if (pool.wasKilled(cliSessionId) || (await files.isTranscriptCut(source.sessionId, cliSessionId))) return undefined;
  return { sync, isStillExact: async () => isDeepStrictEqual(await forkSource(db, turn.sessionId), source) };
}
