import { type Db, type Sql, sql } from '../../platform/db/database.ts';
import type { AskedQuestion } from '../outbox/outbox.ts';
import { moveQueuedRuns } from '../runs/queue/waiting.ts';
import type { Question } from '../runs/run.ts';
import type { Services } from '../runs/services.ts';
import { insertChildSession } from '../sessions/sessions.ts';
import type { Words } from '../words/index.ts';
import { moveChat } from './chats.ts';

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

export function choiceLabels({ approval, choices }: AskedQuestion, words: Words): string[] {
  return approval ? [words.answers.allow, words.answers.deny, words.answers.always].slice(0, choices.length) : choices;
}

// A session runs one run at a time, and one that has asked a question may wait for a day. Wake-ups and other people
// must not wait with it, so they go on in a copy of the session, and the question stays open where it is. The answer
// of a run outside its chat's session reaches that session as a note.

interface Asking {
  id: string;
  sessionId: string;
  /** Set if the question was put in a group. */
  groupChatId: string | null;
}

const ASKING: Sql = sql`
  select id, session_id as "sessionId", case when space_id <> created_by then chat_id end as "groupChatId"
  from runs asking
  where status = 'waiting' and question is not null and exists (
    select from runs queued where queued.session_id = asking.session_id and queued.finished_at is null
      and queued.attempt = 0 and (queued.origin = 'wakeup' or queued.created_by <> asking.created_by))`;

/** Moves the runs that another person's question holds up, and wake-ups behind any question, to a session of their own. */
export async function moveHeldUpRuns({ db, bus }: Services): Promise<void> {
  for (const { id } of await db.rows<Asking>(ASKING)) {
    await db.transaction(async (tx) => {
      const [asking] = await tx.rows<Asking>(sql`${ASKING} and id = ${id} for no key update skip locked`);
      if (!asking) return;
      // A group's whole conversation moves on. A person's own stays with their question, and only the wake-ups move.
      const { sessionId, groupChatId } = asking;
      const target = groupChatId
        ? await moveChat(tx, groupChatId, sessionId)
        : await insertChildSession(tx, sessionId, 'inherited');
      await moveQueuedRuns({ db: tx, bus }, sessionId, target, groupChatId ? 'all' : 'wake-ups');
    });
  }
}
