import { type Db, sql } from '../../platform/db/database.ts';
import type { AskedQuestion, ChatText } from '../outbox/outbox.ts';
import type { Question } from '../runs/run.ts';
import type { Words } from '../words/index.ts';

export interface OpenQuestion {
  runId: string;
  sessionId: string;
  /** The person who was asked. */
  askedId: string;
  question: Question;
  /** It still waits in the outbox. */
  isUnsent: boolean;
  /** The channel's number for its message. Null once anything else has been sent to the chat after it. */
  messageNumber: number | null;
  /** A bare "yes" can mean only this question: nothing later has been sent, waits in the outbox or is being written. */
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

/** Plain text, so that the person sees exactly what they approve, with a button for each choice. */
export function questionText(question: AskedQuestion, words: Words): ChatText {
  return {
    text: question.approval ? `${words.answers.mayI}\n\n${question.text}` : question.text,
    buttons: choiceLabels(question, words).map((label, at) => ({ label, command: `answer ${question.id} ${at}` })),
  };
}

export function choiceLabels({ approval, choices }: AskedQuestion, words: Words): string[] {
  return approval ? [words.answers.allow, words.answers.deny, words.answers.always].slice(0, choices.length) : choices;
}
