import { type Actor, inSpaceOf } from '../../accounts/actor.ts';
import { type Failure, HangoError } from '../../../platform/errors.ts';
import { type Db, json, sql } from '../../../platform/db/database.ts';
import { getRun, type Lane, type Question, RUN, type Run } from '../run.ts';
import { ENDED, type Ended, observeEnd } from '../reports/run-telemetry.ts';
import type { Services } from '../services.ts';

/** The latest answer that a run got. It holds for one call, with exactly these arguments. */
export interface Answer {
  callId: string;
  fingerprint: string;
  /** The question's text. */
  asked: string;
  text: string;
  /** The person wrote it, and did not pick one of the model's choices. */
  typed?: boolean;
}

/** A question as it is stored. */
export type PendingQuestion = Question & { fingerprint: string };

const EXPIRED: Failure = {
  code: 'question_expired',
  message: 'The question was not answered in time, so the run has ended. Send a new message to go on.',
};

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

export interface OpenQuestion {
  runId: string;
  sessionId: string;
  askedId: string;
  question: Question;
  /** It still waits in the outbox. */
  isUnsent: boolean;
  /** If it is the last thing that the chat was sent: the number of its message there. */
  messageNumber: number | null;
  /** Nothing that a "yes" could reply to has been sent to the chat since, waits in the outbox, or is being written. */
  isLatest: boolean;
}

/** The questions that were put in a chat, or that hold up its session, and have no answer yet. */
export function openQuestions(db: Db, chatId: string): Promise<OpenQuestion[]> {
  return db.rows<OpenQuestion>(sql`
    select r.id as "runId", r.session_id as "sessionId", r.created_by as "askedId", r.question,
      exists (select from deliveries d where d.id = (r.question ->> 'id')::uuid) as "isUnsent",
      case when c.last_delivery_id = (r.question ->> 'id')::uuid then c.last_message_number end as "messageNumber",
      coalesce((select d.id from deliveries d where d.chat_id = c.id order by d.seq desc limit 1), c.last_delivery_id)
        is not distinct from (r.question ->> 'id')::uuid and not exists (
          select from runs writing
          where writing.chat_id = c.id and writing.finished_at is null and writing.attempt > 0 and writing.question is null
        ) as "isLatest"
    from chats c join runs r on r.chat_id = c.id or r.session_id = c.session_id
    where c.id = ${chatId} and r.status = 'waiting' and r.question is not null`);
}

/** waiting → failed */
export async function expireQuestions({ db, bus }: Services): Promise<void> {
  const expired = await db.rows<{ ended: Ended }>(sql`
    update runs set status = 'failed', stop_reason = 'error', error = ${json(EXPIRED)}, finished_at = now()
    where status = 'waiting' and (question ->> 'expires_at')::timestamptz < now() returning ${ENDED}`);
  for (const { ended } of expired) {
    observeEnd(ended);
    bus.publish('run', ended.id);
    bus.publish('queue', ended.lane);
  }
}
