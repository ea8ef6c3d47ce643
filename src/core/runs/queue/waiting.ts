import { json, one, sql } from '../../../platform/db/database.ts';
import { type Failure, HangoError } from '../../../platform/errors.ts';
import { type Actor, inSpaceOf } from '../../accounts/actor.ts';
import { deliver, type Outbox } from '../../outbox/outbox.ts';
import { getRun, type Lane, type Question, RUN, type Run } from '../run.ts';
import type { Services } from '../services.ts';
import { endRun, failedWith } from './end.ts';
import { MUST_STOP } from './leases.ts';

// A run whose tool has suspended gives up its slot and waits for a named thing: the answer to a question, or the end
// of other runs. When that has come, the run is queued again, and its next attempt makes the same call.

/** The person's latest answer to a question of the run's. It holds for one call, with exactly these arguments. */
export interface QuestionAnswer {
  callId: string;
  fingerprint: string;
  /** The question's text. */
  asked: string;
  text: string;
  /** The person wrote it, and did not pick one of the model's choices. */
  typed?: boolean;
}

/** A question as it is stored: with the fingerprint of the call that asked it. */
export type PendingQuestion = Question & { fingerprint: string };

const EXPIRED: Failure = {
  code: 'question_expired',
  message: 'The question was not answered in time, so the run has ended. Send a new message to go on.',
};

export type Wait = { question: PendingQuestion } | { runIds: string[] };

/** running → waiting, for a locked run. A question goes to the run's chat, with what the run has said up to it. */
export async function suspendRun(
  { db, bus }: Outbox,
  run: { id: string; chatId: string | null; actor: Actor },
  wait: Wait,
): Promise<Run> {
  const { id, chatId, actor } = run;
  const question = 'question' in wait ? wait.question : null;
  // A cancellation that came too late for this attempt is left to the next one, or the run would wait for ever.
  const left = await one<Run>(
    db,
    sql`
    update runs set status = case when cancel_requested then 'queued' else 'waiting' end,
      question = ${json(question)}, awaited_runs = ${'runIds' in wait ? wait.runIds : null}
    where id = ${id} returning ${RUN}`,
  );
  db.afterCommit(() => bus.publish('waiting', id));
  if (!left.question) return left;
  const [unsent] = await db.rows<{ output: string | null }>(sql`
    update runs set output_delivered = coalesce(length(runs.output), 0)
    from runs before join chats on chats.id = before.chat_id where runs.id = ${id} and before.id = runs.id
    returning substr(runs.output, before.output_delivered + 1) as output`);
  if (unsent) {
    const payload = { type: 'question', run_id: id, output: unsent.output, question: left.question } as const;
    await deliver({ db, bus }, { userId: actor.userId, chatId }, payload, left.question.id);
  }
  return left;
}

/**
 * waiting → queued, for runs whose awaited runs have all ended, and for tasks that must stop. It asks the table each
 * time, so no order of commits can lose a wake-up.
 */
export async function resumeReadyRuns({ db, bus }: Services): Promise<void> {
  const resumed = await db.rows<{ lane: Lane }>(sql`
    update runs set status = 'queued', queued_at = now()
    where status = 'waiting' and id = any(array(
      select runs.id from runs where runs.status = 'waiting' and runs.question is null and (${MUST_STOP} or not exists (
        select from runs awaited where awaited.id = any(runs.awaited_runs) and awaited.finished_at is null))
      for no key update skip locked))
    returning lane`);
  for (const { lane } of resumed) bus.publish('queue', lane);
}

/** waiting → queued. Only the person asked can answer. With `questionId`, an answer to an earlier question is refused. */
export async function answerQuestion(
  { db, bus }: Services,
  actor: Actor,
  runId: string,
  text: string,
  questionId?: string,
): Promise<Run> {
  const [answered] = await db.rows<Run & { lane: Lane }>(sql`
    update runs set status = 'queued', queued_at = now(), question = null,
      answer = jsonb_build_object('callId', question -> 'call_id', 'fingerprint', question -> 'fingerprint',
        'asked', question -> 'text', 'text', ${text}::text, 'typed', not question -> 'choices' ? ${text}::text)
    where id = ${runId} and ${inSpaceOf(actor, 'runs')} and created_by = ${actor.userId} and status = 'waiting'
      and question ->> 'id' = coalesce(${questionId ?? null}, question ->> 'id')
    returning ${RUN}, lane`);
  if (answered) {
    const { lane, ...run } = answered;
    db.afterCommit(() => bus.publish('queue', lane));
    return run;
  }
  const { question } = await getRun(db, actor, runId);
  if (question && question.id === (questionId ?? question.id)) {
    throw new HangoError('not_your_question', 'Only the person who was asked can answer this question.', 403);
  }
  throw new HangoError('no_question', 'The run is not waiting for that answer: it has had one, or has ended.', 409);
}

/** waiting → failed */
export function expireQuestions({ db, bus }: Services): Promise<void> {
  return db.transaction(async (tx) => {
    const expired = await tx.rows<{ id: string }>(sql`
      select id from runs where status = 'waiting' and (question ->> 'expires_at')::timestamptz < now()
      for no key update skip locked`);
    for (const { id } of expired) await endRun({ db: tx, bus }, id, failedWith(EXPIRED));
  });
}

/** Moves the session's runs that have not started, or only the wake-ups among them, to session `toId`. */
export async function moveQueuedRuns(
  { db, bus }: Outbox,
  fromId: string,
  toId: string,
  which: 'all' | 'wake-ups',
): Promise<void> {
  const moved = await db.rows<{ lane: Lane }>(sql`
    update runs set session_id = ${toId}
    where session_id = ${fromId} and finished_at is null and attempt = 0 and (${which === 'all'} or origin = 'wakeup')
    returning lane`);
  for (const { lane } of moved) db.afterCommit(() => bus.publish('queue', lane));
}
