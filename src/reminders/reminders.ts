import { z } from 'zod';
import { type Actor, isInPrivate } from '../accounts/actor.ts';
import { updateUser } from '../accounts/users.ts';
import { usableAgents } from '../agents/agents.ts';
import { HangoError, notFound } from '../common/errors.ts';
import { newId } from '../common/ids.ts';
import { type Db, raw, type Sql, sql } from '../db/database.ts';
import { type Page, type PageRequest, paged, toPage } from '../db/page.ts';
import { chatFor } from '../deliveries/tell.ts';
import { getSession } from '../sessions/sessions.ts';
import { scheduleOf, when } from './schedule.ts';

const MOST_REMINDERS = 200;

export const reminderRequest = z.object({
  text: z.string().trim().min(1).max(2000).describe('What the person is told, or for a wake-up what you are to do.'),
  ...when.shape,
  wake_up: z.boolean().default(false).describe('Wake you to act on the text, at a cost; not for a plain reminder.'),
});

export interface Reminder {
  id: string;
  text: string;
  wake_up: boolean;
  due_at: Date;
  cron: string | null;
  timezone: string | null;
}

/** Where it was made, which is where it fires. */
export interface Source {
  chatId: string | null;
  sessionId: string | null;
  /** Of that session, for a wake-up that outlives it. */
  agentId: string | null;
  /** The least time ahead. */
  leadMs?: number;
}

const COLUMNS = raw('id, text, wake_up, due_at, cron, timezone');

/** For a reminder made outside any run. Its agent is fixed now, so that a wake-up never moves to another payer. */
export async function sourceFor(db: Db, ownerId: string | null, actor: Actor, sessionId?: string): Promise<Source> {
  if (sessionId) return { chatId: null, sessionId, agentId: (await getSession(db, actor, sessionId)).agent_id };
  const [chat, [agent]] = await Promise.all([chatFor(db, actor, null), usableAgents(db, ownerId, actor)]);
  return { chatId: chat?.id ?? null, sessionId: null, agentId: agent?.id ?? null };
}

/** A person who had no time zone keeps the one that they name. */
export async function createReminder(
  db: Db,
  actor: Actor,
  request: z.infer<typeof reminderRequest>,
  source: Source,
): Promise<Reminder> {
  const { dueAt, cron, timezone } = scheduleOf(request, actor.timezone, new Date());
  const earliest = new Date(Date.now() + (source.leadMs ?? 0));
  const [reminder] = await db.rows<Reminder>(sql`
    insert into reminders (id, space_id, user_id, chat_id, session_id, agent_id, text, wake_up, due_at, cron, timezone)
    select ${newId()}, ${actor.spaceId}, ${actor.userId}, ${source.chatId}, ${source.sessionId}, ${source.agentId},
      ${request.text},
      ${request.wake_up}, ${source.leadMs && dueAt < earliest ? earliest : dueAt}, ${cron}, ${timezone}
    where (select count(*) from reminders where space_id = ${actor.spaceId}) < ${MOST_REMINDERS}
    returning ${COLUMNS}`);
  if (!reminder)
    throw new HangoError(
      'too_many_reminders',
      `There are ${MOST_REMINDERS} reminders already. Cancel some first.`,
      429,
    );
  if (timezone && !actor.timezone && isInPrivate(actor)) await updateUser(db, actor, actor.userId, { timezone });
  return reminder;
}

/** In private also those that the person has set in groups, where they may no longer be able to reach the bot. */
function ownedBy(actor: Actor): Sql {
  const setBy = isInPrivate(actor) ? actor.userId : null;
  return sql`(space_id = ${actor.spaceId} or (user_id = ${setBy} and chat_id is not null))`;
}

export async function listReminders(db: Db, actor: Actor, page: PageRequest): Promise<Page<Reminder>> {
  const query = sql`select ${COLUMNS} from reminders where ${ownedBy(actor)} ${paged(page, 'oldest')}`;
  return toPage(await db.rows<Reminder>(query), page);
}

/** All of them, the next first. */
export async function upcomingReminders(db: Db, actor: Actor): Promise<Reminder[]> {
  const { data } = await listReminders(db, actor, { limit: MOST_REMINDERS });
  return data.sort((a, b) => a.due_at.getTime() - b.due_at.getTime());
}

export async function cancelReminder(db: Db, actor: Actor, id: string): Promise<void> {
  const cancelled = await db.rows(sql`delete from reminders where id = ${id} and ${ownedBy(actor)} returning id`);
  if (cancelled.length === 0) throw notFound('reminder');
}
