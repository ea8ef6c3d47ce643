import { firstIdAt } from '../../../platform/ids.ts';
import { type Db, raw, sql } from '../../../platform/db/database.ts';

/** After this a finished run's stream has only its first and last event. Its messages stay. */
const KEEP_MS = 86_400_000;
const RUNS_PER_STATEMENT = 2000;

/** Deletes what only a run in progress, or a client that follows one, needs. Any number of nodes may do it at once. */
export async function pruneRuns(db: Db, signal: AbortSignal): Promise<void> {
  const before = new Date(Date.now() - KEEP_MS);
  for (const table of [raw('run_events'), raw('tool_calls')]) {
    const prune = sql`
      delete from ${table} where run_id = any(array(
        select run_id from ${table} t
        where run_id < ${firstIdAt(before)} and (select finished_at from runs where id = t.run_id) < ${before}
        order by run_id limit ${RUNS_PER_STATEMENT}))
      returning 1`;
    while (!signal.aborted && (await db.rows(prune)).length > 0);
  }
}
