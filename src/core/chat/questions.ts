import { type Db, type Sql, sql } from '../../platform/db/database.ts';
import type { AskedQuestion, ChatText } from '../outbox/outbox.ts';
import { moveQueuedRuns } from '../runs/queue/waiting.ts';
import type { Question } from '../runs/run.ts';
import type { Services } from '../runs/services.ts';
import { insertChildSession } from '../sessions/sessions.ts';
import type { Words } from '../words/index.ts';
import { moveChat } from './chats.ts';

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

interface BlockingRun {
  id: string;
  sessionId: string;
  /** Set if the question was put in a group. */
  groupChatId: string | null;
}

/** The runs that wait for an answer while a wake-up, or another person's run, is queued in the same session. */
const BLOCKING_RUNS: Sql = sql`
  select r.id, r.session_id as "sessionId", case when r.space_id <> r.created_by then r.chat_id end as "groupChatId"
  from runs r
  where r.status = 'waiting' and r.question is not null and exists (
    select from runs queued where queued.session_id = r.session_id and queued.finished_at is null
      and queued.attempt = 0 and (queued.origin = 'wakeup' or queued.created_by <> r.created_by))`;

/**
 * A session executes one run at a time, and a run that has asked a question may wait for a day. Wake-ups and other
 * people must not wait with it, so this moves their runs to a copy of the session. The question stays open where it
 * is, and the answer of a run that ends outside its chat's session reaches that session as a note.
 */
export async function moveHeldUpRuns({ db, bus }: Services): Promise<void> {
  for (const { id } of await db.rows<BlockingRun>(BLOCKING_RUNS)) {
    await db.transaction(async (tx) => {
      const [run] = await tx.rows<BlockingRun>(sql`${BLOCKING_RUNS} and r.id = ${id} for no key update skip locked`);
      if (!run) return;
      // A group's whole conversation moves on. A person's own stays with their question, and only the wake-ups move.
      const { sessionId, groupChatId } = run;
      const target = groupChatId
        ? await moveChat(tx, groupChatId, sessionId)
        : await insertChildSession(tx, sessionId, 'inherited');
      await moveQueuedRuns({ db: tx, bus }, sessionId, target, groupChatId ? 'all' : 'wake-ups');
    });
  }
}
