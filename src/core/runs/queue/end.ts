import { json, one, prepared, sql } from '../../../platform/db/database.ts';
import type { Failure } from '../../../platform/errors.ts';
import { truncate } from '../../../platform/text/text.ts';
import { deliver, type Outbox } from '../../outbox/outbox.ts';
import { addNote } from '../../sessions/notes.ts';
import { INFLUENCED } from '../../sessions/provenance.ts';
import { observeEnd, type Traced } from '../reports/run-telemetry.ts';
import { isDelivered, RUN, type Run, type RunKind, runSchema } from '../run.ts';

export type RunEnd =
  { status: 'succeeded' | 'cancelled'; stopReason: string } | { status: 'failed'; stopReason: string; error: Failure };

export function failedWith(error: Failure, stopReason: string = 'error'): RunEnd {
  return { status: 'failed', stopReason, error };
}

/** A run that has just ended, with what decides who is told of it. */
interface EndedRun extends Run, Traced {
  kind: RunKind;
  parentId: string | null;
  chatId: string | null;
  isInGroup: boolean;
  influenced: boolean;
  failureNotice: string | null;
  /** The output that was not sent earlier, ahead of a question. */
  unsent: string | null;
}

/** How much of an answer is repeated in a note to another session. */
const NOTED_CHARACTERS = 8000;

/**
 * The only way in which a run ends. `tx` is a transaction that has locked the run and found it unfinished. The answer
 * enters the outbox in that same transaction, so whatever crashes, the outbox gets it exactly once.
 */
export async function endRun(
  { db: tx, bus }: Outbox,
  id: string,
  end: RunEnd,
  /** An attempt records the trace itself, with the run's content. */
  { isTracedByCaller = false }: { isTracedByCaller?: boolean } = {},
): Promise<Run> {
  const run = await one<EndedRun>(
    tx,
    prepared(sql`
    update runs set status = ${end.status}, finished_at = now(), error = ${json(end.status === 'failed' ? end.error : null)},
      -- Whoever asked for a cancellation has stored the reason already.
      stop_reason = coalesce(case when ${end.status === 'cancelled'} then stop_reason end, ${end.stopReason})
    where id = ${id}
    returning ${RUN}, kind, origin, lane, session_id as "sessionId", created_by as "userId", parent_id as "parentId",
      chat_id as "chatId", space_id <> created_by as "isInGroup", influenced, failure_notice as "failureNotice",
      substr(output, output_delivered + 1) as unsent, trace_id as "traceId", parent_span_id as "parentSpanId"`),
  );
  if (isDelivered(run)) await deliverAnswer({ db: tx, bus }, run, end);
  tx.afterCommit(() => {
    if (!isTracedByCaller) observeEnd(run, run);
    bus.publish('run', id);
    bus.publish('queue', run.lane);
    if (run.parentId) bus.publish('waiting', run.parentId);
  });
  return runSchema.parse(run);
}

async function deliverAnswer(outbox: Outbox, run: EndedRun, { status }: RunEnd): Promise<void> {
  const { db } = outbox;
  const { id, userId, chatId, kind, stop_reason, error } = run;
  const { hasChat, chatSessionId, parentSessionId } = await one<{
    hasChat: boolean;
    chatSessionId: string | null;
    parentSessionId: string | null;
  }>(
    db,
    sql`
    select chats.id is not null as "hasChat", chats.session_id as "chatSessionId", sessions.parent_id as "parentSessionId"
    from sessions left join chats on chats.id = ${chatId} where sessions.id = ${run.sessionId}`,
  );
  const isAnswered = status === 'succeeded' && stop_reason !== 'refusal';
  const text = isAnswered ? null : run.failureNotice;
  // Someone who stopped the run by starting a new conversation need not be told, but a group must be.
  const isUnwanted = status === 'cancelled' && chatSessionId !== run.sessionId && !run.isInGroup && !text;
  if (!chatId || (hasChat && !isUnwanted))
    await deliver(
      outbox,
      { userId, chatId },
      { type: 'answer', kind, status, output: run.unsent, stop_reason, error, text },
      id,
    );

  if (!isAnswered || run.output === null) return;
  // The person will reply in the chat's session, or in the one that this run was moved out of. Those must know what was sent.
  const note = `Meanwhile, in another session, you sent this: ${JSON.stringify(truncate(run.output, NOTED_CHARACTERS))}`;
  for (const sessionId of new Set([chatSessionId, parentSessionId]))
    if (sessionId && sessionId !== run.sessionId)
      await addNote(db, sessionId, note, null, run.influenced ? INFLUENCED : {});
}

const RESTORED: Failure = {
  code: 'restored_from_backup',
  message: 'The server was restored from a backup made before this run had ended. Send it again if you still need it.',
};

/** A run that is unfinished in a backup may since have had its effects, so after a restore it fails and does not run again. */
export async function failRestoredRuns(outbox: Outbox): Promise<void> {
  const runs = await outbox.db.rows<{ id: string }>(
    sql`select id from runs where finished_at is null order by seq for update`,
  );
  for (const { id } of runs) await endRun(outbox, id, failedWith(RESTORED));
}
