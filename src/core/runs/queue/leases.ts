import type { Failure } from '../../../platform/errors.ts';
import { nodeIsGone } from '../../../platform/db/bus.ts';
import { type Db, json, raw, type Sql, sql } from '../../../platform/db/database.ts';
import type { Lane } from '../run.ts';
import { ENDED, type Ended } from '../reports/run-telemetry.ts';

export const RENEW_MS = 750;
/** Four renewals long: short enough for a takeover within five seconds. */
export const LEASE_MS = 3500;
export const LEASE: Sql = raw(`interval '${LEASE_MS} milliseconds'`);
const MAX_CRASHES = 4;
/** A run that has been through this many crashes may be their cause. */
export const SUSPECT_CRASHES = 2;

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

/** A node plays its suspects one at a time, so that the next crash is blamed on one of them and not on all. */
const AWAITS_TURN = sql`(runs.crashes >= ${SUSPECT_CRASHES} and exists (
  select from runs ahead where ahead.status = 'running' and ahead.node_id = runs.node_id
    and ahead.crashes >= ${SUSPECT_CRASHES} and (ahead.claimed_at, ahead.seq) < (runs.claimed_at, runs.seq)))`;

/** Whether a row of `runs` has been cancelled, by itself or through the end of its parent. */
export const MUST_STOP: Sql = sql`(runs.cancel_requested or (runs.parent_id is not null
  and (select finished_at is null from runs parent where parent.id = runs.parent_id) is not true))`;

interface Renewed extends Fence {
  cancelRequested: boolean;
  awaitsTurn: boolean;
}

export interface Reclaimed {
  id: string;
  lane: Lane;
  ended: Ended | null;
}

/** Extends the leases of `held`, and returns those that are still theirs. A row that is being written is left for next time. */
export function renewLeases(db: Db, held: Fence[]): Promise<Renewed[]> {
  const mine = sql`status = 'running' and id = any(${held.map(({ id }) => id)})
    and (id, attempt) in (select * from json_to_recordset(${json(held)}) as held (id uuid, attempt int))`;
  return db.rows(sql`
    with renewed as (
      update runs set lease_until = now() + ${LEASE}
      where id = any(array(select id from runs where ${mine} for no key update skip locked)))
    select id, attempt, ${MUST_STOP} as "cancelRequested", ${AWAITS_TURN} as "awaitsTurn" from runs where ${mine}`);
}

/**
 * No lease could be renewed while PostgreSQL was down, so after its restart the workers get one lease's time. Its start
 * lies in the future if the clock has been set back since.
 */
const EXPIRED = sql`lease_until < now() and pg_postmaster_start_time() not between now() - ${LEASE} and now()`;

/**
 * Takes back the runs whose lease has ended. A node that has just started need not wait for the leases of the one
 * that it replaces: `atStart` takes the runs of nodes that are no longer connected. The caller's own runs, `held`,
 * are alive even if it was asleep for longer than their leases. A node that is still connected has not crashed: it
 * is frozen or cut off, or the answer to its claim was lost.
 */
export function reclaimRuns(db: Db, held: Fence[], atStart: boolean): Promise<Reclaimed[]> {
  const gone = nodeIsGone(sql`node_id`);
  const orphaned = sql`status = 'running' and id <> all(${held.map(({ id }) => id)}) and ${atStart ? gone : EXPIRED}`;
  return takeBack(db, orphaned, sql`${gone} and not ${AWAITS_TURN}`);
}

/** For an attempt that could not store its end. That counts as a crash, unless the run is someone else's by now. */
export function forfeitRun(db: Db, fence: Fence): Promise<Reclaimed[]> {
  return takeBack(db, fenced(fence), sql`true`);
}

/** running → queued, or → failed after too many crashes. */
function takeBack(db: Db, which: Sql, crashed: Sql): Promise<Reclaimed[]> {
  const spent = sql`total >= ${MAX_CRASHES}`;
  return db.rows(sql`
    with taken as materialized (
      select id, crashes + (${crashed})::int as total from runs where ${which} for no key update skip locked)
    update runs set crashes = total, paused = false, interrupted = true, queued_at = now(), ${STOP_CLOCK},
      status = case when ${spent} then 'failed' else 'queued' end,
      error = case when ${spent} then ${json(CRASHED)}::jsonb end,
      finished_at = case when ${spent} then now() end
    from taken where runs.id = taken.id and runs.id = any(array(select id from taken))
    returning runs.id, lane, ${ENDED}`);
}
