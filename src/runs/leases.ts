import type { Failure } from '../common/errors.ts';
import { nodeIsGone } from '../db/bus.ts';
import { type Db, json, type Sql, sql } from '../db/database.ts';
import type { Lane } from './run.ts';

export const RENEW_MS = 750;
/** Four renewals long: short enough for a takeover within five seconds. */
export const LEASE: Sql = sql`interval '3.5 seconds'`;
const MAX_CRASHES = 4;

const CRASHED: Failure = {
  code: 'too_many_crashes',
  message: `The server stopped ${MAX_CRASHES} times while working on this. Try again; if it keeps happening, the operator should read the log.`,
};

export interface Fence {
  id: string;
  attempt: number;
}

/** The condition on `runs` for every write by an attempt: it fails once the run has been taken from it. */
export function fenced({ id, attempt }: Fence): Sql {
  return sql`id = ${id} and attempt = ${attempt} and status = 'running'`;
}

/** Thrown by a write whose attempt no longer owns the run. */
export class RunLostError extends Error {
  constructor() {
    super('the run was taken over or deleted');
  }
}

/** The assignment that adds the present attempt to the time spent running. */
export const STOP_CLOCK: Sql = sql`elapsed_ms = least(2e9,
  elapsed_ms + greatest(0, extract(epoch from least(now(), lease_until) - claimed_at) * 1000))`;

/** Extends the leases of `held`, and returns those that are still theirs. A row that is being written is left for next time. */
export function renewLeases(db: Db, held: Fence[]): Promise<(Fence & { cancelRequested: boolean })[]> {
  const mine = sql`status = 'running' and id = any(${held.map(({ id }) => id)})
    and (id, attempt) in (select * from json_to_recordset(${json(held)}) as held (id uuid, attempt int))`;
  return db.rows(sql`
    with renewed as (
      update runs set lease_until = now() + ${LEASE}
      where id = any(array(select id from runs where ${mine} for no key update skip locked)))
    select id, attempt, cancel_requested as "cancelRequested" from runs where ${mine}`);
}

/** No lease could be renewed while PostgreSQL was down, so after its restart the workers get one lease's time. */
const EXPIRED = sql`lease_until < now() and pg_postmaster_start_time() < now() - ${LEASE}`;

/**
 * running → queued, or → failed after too many crashes. A node that has just started need not wait for the
 * leases of the one that it replaces: `atStart` also takes the runs of nodes that are no longer connected. The
 * caller's own runs, `held`, are alive even if it was asleep for longer than their leases.
 */
export function reclaimRuns(db: Db, held: Fence[], atStart: boolean): Promise<{ id: string; lane: Lane }[]> {
  const spent = sql`crashes + 1 >= ${MAX_CRASHES}`;
  return db.rows(sql`
    update runs set crashes = crashes + 1, queued_at = now(), ${STOP_CLOCK},
      status = case when ${spent} then 'failed' else 'queued' end,
      error = case when ${spent} then ${json(CRASHED)}::jsonb end,
      finished_at = case when ${spent} then now() end
    where id = any(array(
      select id from runs where status = 'running' and id <> all(${held.map(({ id }) => id)})
        and ${atStart ? nodeIsGone(sql`node_id`) : EXPIRED}
      for no key update skip locked))
    returning id, lane`);
}
