import { type Sql, sql } from '../../../platform/db/database.ts';
import { HangoError } from '../../../platform/errors.ts';
import { type Actor, actorJson, inSpaceOf } from '../../accounts/actor.ts';
import type { Outbox } from '../../outbox/outbox.ts';
import { getRun, RUN, type Run } from '../run.ts';
import type { Services } from '../services.ts';
import { endRun } from './end.ts';

/** queued or waiting → cancelled. A running run is told to stop and ends itself; a finished one stays as it is. */
export function cancelRun(
  { db, bus }: Outbox,
  actor: Actor,
  id: string,
  reason: 'cancelled' | 'steered' = 'cancelled',
): Promise<Run> {
  return db.transaction(async (tx) => {
    const [run] = await tx.rows<Run>(sql`
      update runs set cancel_requested = true, stop_reason = ${reason}
      where id = ${id} and ${inSpaceOf(actor, 'runs')} and finished_at is null returning ${RUN}`);
    if (!run) return getRun(tx, actor, id);
    if (run.status !== 'running') return endRun({ db: tx, bus }, id, { status: 'cancelled', stopReason: reason });
    tx.afterCommit(() => bus.publish('cancel', id));
    return run;
  });
}

/**
 * Cancels what a chat and its session are busy with, or all that is unfinished there. Returns how many runs that was.
 * In a group, the `current` run is one of the actor's own, unless they are an admin.
 */
export async function cancelInChat(
  services: Services,
  actor: Actor,
  chat: { id: string; sessionId: string | null },
  which: 'current' | 'all',
): Promise<number> {
  const runs = await services.db.rows<{ id: string; mayStop: boolean }>(sql`
    select id, created_by = ${actor.userId} or ${which === 'all' || actor.role === 'admin'} as "mayStop"
    from runs where finished_at is null and (session_id = ${chat.sessionId} or chat_id = ${chat.id})
    order by "mayStop" desc, status <> 'running', created_by <> ${actor.userId}, attempt = 0, seq
    limit ${which === 'current' ? 1 : null}`);
  if (runs.some(({ mayStop }) => !mayStop)) throw notYours();
  // Later runs are cancelled first, or one could start when the run ahead of it ends.
  for (const { id } of runs.reverse()) await cancelRun(services, actor, id);
  return runs.length;
}

/** Cancels a run whose question cannot be delivered, since it could only expire. */
export async function cancelUnaskable(services: Services, id: string): Promise<void> {
  const [run] = await services.db.rows<{ actor: Actor }>(sql`
    select ${actorJson(sql`r.space_id`)} as actor from runs r join users u on u.id = r.created_by where r.id = ${id}`);
  if (run) await cancelRun(services, run.actor, id);
}

/**
 * Ends the session's turn in progress, keeping what it has done. A run that has not started is left to be answered.
 * In a group, another person's turn may not be interrupted. If it only waits for their answer, it is in nobody's way.
 */
export async function interruptTurn(services: Services, actor: Actor, sessionId: string): Promise<void> {
  const [run] = await services.db.rows<{ id: string; isOwn: boolean; asks: boolean }>(sql`
    select id, created_by = ${actor.userId} as "isOwn", status = 'waiting' and question is not null as asks
    from runs where session_id = ${sessionId} and finished_at is null and attempt > 0`);
  if (run?.isOwn) await cancelRun(services, actor, run.id, 'steered');
  else if (run && !run.asks) throw notYours();
}

function notYours(): HangoError {
  return new HangoError('not_yours', "That answer is someone else's. Wait for it to end.", 403);
}

interface DroppedRun {
  id: string;
  /** The chat that was waiting for its answer. */
  chatId: string | null;
  failureNotice: string | null;
}

/**
 * Deletes the unfinished runs that match `which`, and stops their attempts. Call it before deleting their session or
 * person: a commit locks its run and then its session, and the opposite order could deadlock with it.
 */
export async function dropRuns({ db, bus }: Outbox, which: Sql): Promise<DroppedRun[]> {
  const runs = await db.rows<DroppedRun>(sql`
    delete from runs where ${which} and finished_at is null
    returning id, (select chats.id from chats where chats.id = runs.chat_id) as "chatId", failure_notice as "failureNotice"`);
  db.afterCommit(() => {
    for (const { id } of runs) for (const topic of ['cancel', 'run'] as const) bus.publish(topic, id);
  });
  return runs;
}
