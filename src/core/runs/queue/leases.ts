import { nodeIsGone } from '../../../platform/db/bus.ts';
import { type Db, json, one, raw, type Sql, sql } from '../../../platform/db/database.ts';
import type { Failure } from '../../../platform/errors.ts';
import type { Outbox } from '../../outbox/outbox.ts';
import { type Lane, RUN, type Run } from '../run.ts';
import type { Services } from '../services.ts';
import { endRun, failedWith } from './end.ts';
import { type Fence, fenced } from './fence.ts';

// A node holds each run that it executes by a lease, which it keeps renewing. If the node dies, the lease expires and
// any node puts the run back in the queue. If the node was only frozen, the fence stops its later writes.

export const RENEW_MS = 750;
/** Four renewals long: short enough for a takeover within five seconds. */
export const LEASE_MS = 3500;
export const LEASE: Sql = raw(`interval '${LEASE_MS} milliseconds'`);
const MAX_CRASHES = 4;
/**
 * A run that has been through this many crashes is a suspect: it may be their cause. A node executes its suspects one
 * at a time, so that the next crash counts against one of them and not against all.
 */
export const SUSPECT_CRASHES = 2;

const CRASHED: Failure = {
  code: 'too_many_crashes',
  message: `The server stopped ${MAX_CRASHES} times while working on this. Try again; if it keeps happening, the operator should read the log.`,
};

/** An assignment for `update runs`, which adds the present attempt to the time spent running. */
export const STOP_CLOCK: Sql = sql`elapsed_ms = least(2e9,
  elapsed_ms + greatest(0, extract(epoch from least(now(), lease_until) - claimed_at) * 1000))`;

/** Whether a row of `runs` is a suspect that has not started, because its node claimed another suspect earlier. */
const BEHIND_A_SUSPECT = sql`(runs.crashes >= ${SUSPECT_CRASHES} and exists (
  select from runs ahead where ahead.status = 'running' and ahead.node_id = runs.node_id
    and ahead.crashes >= ${SUSPECT_CRASHES} and (ahead.claimed_at, ahead.seq) < (runs.claimed_at, runs.seq)))`;

/** Whether a row of `runs` has been cancelled, or is a task whose parent has ended. */
export const MUST_STOP: Sql = sql`(runs.cancel_requested or (runs.parent_id is not null
  and (select parent.finished_at is null from runs parent where parent.id = runs.parent_id) is not true))`;

interface Renewed extends Fence {
  cancelRequested: boolean;
  isBehindASuspect: boolean;
}

/** Extends the leases of `held`, and returns those that are still this node's. A locked row is renewed next time. */
export function renewLeases(db: Db, held: Fence[]): Promise<Renewed[]> {
  return db.rows(sql`
    with mine as (
      select runs.id, runs.attempt, ${MUST_STOP} as "cancelRequested", ${BEHIND_A_SUSPECT} as "isBehindASuspect"
      from json_to_recordset(${json(held)}) as held (id uuid, attempt int) join runs using (id, attempt)
      where runs.status = 'running'
    ), renewed as (
      update runs set lease_until = now() + ${LEASE}
      where runs.id = any(array(
        select runs.id from mine join runs using (id, attempt) where runs.status = 'running' for no key update of runs skip locked)))
    select * from mine`);
}

/**
 * No lease could be renewed while PostgreSQL was down, so leases do not expire during the first moments after its
 * restart. `between` is needed because its start time lies in the future if the clock has been set back since.
 */
const EXPIRED = sql`runs.lease_until < now() and pg_postmaster_start_time() not between now() - ${LEASE} and now()`;

/**
 * Takes back the runs whose lease has expired, except the caller's own (`held`), which are alive even after a long
 * freeze. With `atStart` it takes those of disconnected nodes instead, so that a restarted node need not wait for the
 * leases of its predecessor. Here only a disconnected node counts as a crash: a connected one is frozen or cut off.
 */
export function reclaimRuns(services: Services, held: () => Fence[], atStart: boolean): Promise<void> {
  const gone = nodeIsGone(sql`runs.node_id`);
  return takeBack(
    services,
    () => sql`
    select runs.id, ${gone} and not ${BEHIND_A_SUSPECT} as crashed from runs
    where runs.status = 'running' and runs.id <> all(${held().map(({ id }) => id)}) and ${atStart ? gone : EXPIRED}
    for no key update skip locked`,
  );
}

/** For an attempt that could not store its end. That counts as a crash, unless another attempt has the run by now. */
export function forfeitRun(services: Services, fence: Fence): Promise<void> {
  return takeBack(
    services,
    () => sql`select id, true as crashed from runs where ${fenced(fence)} for no key update skip locked`,
  );
}

/**
 * running → queued, or → failed after too many crashes. `locking` gives the query that selects and locks the runs. It
 * is called only once there is a connection, because the node may claim more runs while it waits for one.
 */
function takeBack({ db, bus, log }: Services, locking: () => Sql): Promise<void> {
  return db.transaction(async (tx) => {
    for (const { id, crashed } of await tx.rows<{ id: string; crashed: boolean }>(locking())) {
      const { crashes, lane } = await one<{ crashes: number; lane: Lane }>(
        tx,
        sql`
        update runs set crashes = crashes + ${Number(crashed)}, paused = false, ${STOP_CLOCK} where id = ${id} returning crashes, lane`,
      );
      if (crashes >= MAX_CRASHES) await endRun({ db: tx, bus }, id, failedWith(CRASHED));
      else await requeueRun({ db: tx, bus }, id, lane);
      tx.afterCommit(() => log.warn({ run_id: id }, 'took back a run whose attempt had stopped'));
    }
  });
}

/** running → queued, for a locked run whose attempt was cut short. The next attempt goes on from what is stored. */
export async function requeueRun(
  { db, bus }: Outbox,
  id: string,
  lane: Lane,
  onFallback: boolean = false,
): Promise<Run> {
  const run = await one<Run>(
    db,
    sql`
    update runs set status = 'queued', interrupted = true, queued_at = now(), lane = ${lane},
      on_fallback = on_fallback or ${onFallback}
    where id = ${id} returning ${RUN}`,
  );
  db.afterCommit(() => {
    bus.publish('run', id);
    bus.publish('queue', lane);
  });
  return run;
}
