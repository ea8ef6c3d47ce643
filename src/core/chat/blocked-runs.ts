import { type Sql, sql } from '../../platform/db/database.ts';
import { moveQueuedRuns } from '../runs/queue/waiting.ts';
import type { Services } from '../runs/services.ts';
import { insertChildSession } from '../sessions/sessions.ts';
import { moveChat } from './chats.ts';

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
export async function moveBlockedRuns({ db, bus }: Services): Promise<void> {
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
