import { type Sql, sql } from '../../platform/db/database.ts';
import { moveQueuedRuns } from '../runs/queue/waiting.ts';
import type { Services } from '../runs/services.ts';
import { insertChildSession } from '../sessions/sessions.ts';
import { moveChat } from './chats.ts';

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
