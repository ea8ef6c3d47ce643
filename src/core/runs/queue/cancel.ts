import { type Actor, actorJson, inSpaceOf } from '../../accounts/actor.ts';
import { HangoError } from '../../../platform/errors.ts';
import { sql } from '../../../platform/db/database.ts';
import type { Chat } from '../../chat/chats.ts';
import { getRun, type Lane, RUN, type Run } from '../run.ts';
import { ENDED, type Ended, observeEnd } from '../reports/run-telemetry.ts';
import type { Services } from '../services.ts';

/** queued or waiting → cancelled. A running run is told to stop and ends itself; a finished one stays as it is. */
export async function cancelRun(
  { db, bus }: Services,
  actor: Actor,
  id: string,
  reason: 'cancelled' | 'steered' = 'cancelled',
): Promise<Run> {
  const [changed] = await db.rows<Run & { lane: Lane; ended: Ended | null }>(sql`
    update runs set cancel_requested = true,
      status = case when status = 'running' then status else 'cancelled' end,
      stop_reason = ${reason},
      finished_at = case when status <> 'running' then now() end
    where id = ${id} and ${inSpaceOf(actor, 'runs')} and finished_at is null
    returning ${RUN}, lane, ${ENDED}`);
  if (!changed) return getRun(db, actor, id);
  const { lane, ended, ...run } = changed;
  db.afterCommit(() => {
    if (ended) observeEnd(ended);
    bus.publish(run.status === 'running' ? 'cancel' : 'run', id);
    bus.publish('queue', lane);
  });
  return run;
}

/**
 * Cancels what a chat and its session are busy with, or all that is unfinished there. Returns how many runs that was.
 * In a group, the `current` run is one of the actor's own, unless they are an admin.
 */
export async function cancelInChat(
  services: Services,
  actor: Actor,
  chat: Chat,
  which: 'current' | 'all',
): Promise<number> {
  const runs = await services.db.rows<{ id: string; mayStop: boolean }>(sql`
    select id, created_by = ${actor.userId} or ${which === 'all' || actor.role === 'admin'} as "mayStop"
    from runs where finished_at is null and (session_id = ${chat.sessionId} or chat_id = ${chat.id})
    order by "mayStop" desc, status <> 'running', created_by <> ${actor.userId}, attempt = 0, seq
    limit ${which === 'current' ? 1 : null}`);
  if (runs.some(({ mayStop }) => !mayStop)) throw notYours();
  // The last goes first, so that none starts meanwhile.
  for (const { id } of runs.reverse()) await cancelRun(services, actor, id);
  return runs.length;
}

/** For a run whose question cannot reach its person. */
export async function cancelUnaskable(services: Services, id: string): Promise<void> {
  const [run] = await services.db.rows<{ actor: Actor }>(sql`
    select ${actorJson(sql`r.space_id`)} as actor from runs r join users u on u.id = r.created_by where r.id = ${id}`);
  if (run) await cancelRun(services, run.actor, id);
}

/**
 * Ends the session's turn in progress, keeping what it has done. A run that has not started is left to be answered.
 * In a group, another person's answer is not the actor's to interrupt, and their question holds nobody up.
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
