import { type Db, type Sql, sql } from '../../platform/db/database.ts';
import { moveChat } from './chats.ts';
import { insertChildSession } from '../sessions/sessions.ts';
import type { Lane } from '../runs/run.ts';
import type { Services } from '../runs/services.ts';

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

/** Moves the runs that an unanswered question holds up, and that are not the asked person's own messages, out of its way. */
export async function makeWay({ db, bus }: Services): Promise<void> {
  for (const { id } of await db.rows<Asking>(ASKING)) {
    await db.transaction(async (tx) => {
      const [asking] = await tx.rows<Asking>(sql`${ASKING} and id = ${id} for no key update skip locked`);
      for (const { lane } of asking ? await moveQueued(tx, asking) : [])
        tx.afterCommit(() => bus.publish('queue', lane));
    });
  }
}

/** A group's whole conversation moves on. A person's own stays with their question, and only the wake-ups move. */
async function moveQueued(tx: Db, { sessionId, groupChatId }: Asking): Promise<{ lane: Lane }[]> {
  const target = groupChatId
    ? await moveChat(tx, groupChatId, sessionId)
    : await insertChildSession(tx, sessionId, 'inherited');
  return tx.rows(sql`
    update runs set session_id = ${target}
    where session_id = ${sessionId} and finished_at is null and attempt = 0 and (${groupChatId !== null} or origin = 'wakeup')
    returning lane`);
}
