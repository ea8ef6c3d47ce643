import { z } from 'zod';
import { type Actor, isInPrivate } from '../../core/accounts/actor.ts';
import { usableAgents } from '../../core/agents/agents.ts';
import { chatFor } from '../../core/chat/tell.ts';
import { deliver, type Outbox } from '../../core/outbox/outbox.ts';
import type { Marks } from '../../core/sessions/message.ts';
import { OTHER_PERSON } from '../../core/sessions/provenance.ts';
import { getSession } from '../../core/sessions/sessions.ts';
import { type Db, json, raw, type Sql, sql } from '../../platform/db/database.ts';
import { type Page, type PageRequest, paged, toPage } from '../../platform/db/page.ts';
import { HangoError, notFound } from '../../platform/errors.ts';
import { newId } from '../../platform/ids.ts';
import { requireWakeUpInterval, scheduleOf, when } from './schedule.ts';
import { wordsIn } from './words.ts';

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
  /** Who set it. */
  userId: string;
  /** Where its text came from. */
  marks: Marks;
}

/** Where it was made, which is where it fires. */
export interface Source {
  chatId: string | null;
  sessionId: string | null;
  /** Of that session, for a wake-up that outlives it. */
  agentId: string | null;
}

const COLUMNS = raw('id, text, wake_up, due_at, cron, timezone, user_id as "userId", marks');

/** For a reminder made outside any run. Its agent is fixed now, so that a wake-up never moves to another payer. */
export async function sourceFor(db: Db, ownerId: string | null, actor: Actor, sessionId?: string): Promise<Source> {
  if (sessionId) return { chatId: null, sessionId, agentId: (await getSession(db, actor, sessionId)).agent_id };
  const [chat, [agent]] = await Promise.all([chatFor(db, actor, null), usableAgents(db, ownerId, actor)]);
  return { chatId: chat?.id ?? null, sessionId: null, agentId: agent?.id ?? null };
}

/** It is put off until `notBefore`, if it would be due sooner. */
export async function createReminder(
  db: Db,
  actor: Actor,
  request: z.infer<typeof reminderRequest>,
  source: Source & { marks?: Marks; notBefore?: Date | undefined },
): Promise<Reminder> {
  const { dueAt, cron, timezone } = scheduleOf(request, actor.timezone, new Date());
  if (request.wake_up && cron) requireWakeUpInterval(dueAt, cron, timezone ?? 'UTC');
  const { notBefore = dueAt, marks = {} } = source;
  const [reminder] = await db.rows<Reminder>(sql`
    insert into reminders (id, space_id, user_id, chat_id, session_id, agent_id, text, wake_up, due_at, cron, timezone, marks)
    select ${newId()}, ${actor.spaceId}, ${actor.userId}, ${source.chatId}, ${source.sessionId}, ${source.agentId},
      ${request.text}, ${request.wake_up}, ${dueAt < notBefore ? notBefore : dueAt}, ${cron}, ${timezone}, ${json(marks)}
    where (select count(*) from reminders where space_id = ${actor.spaceId}) < ${MOST_REMINDERS}
    returning ${COLUMNS}`);
  if (!reminder)
    throw new HangoError(
      'too_many_reminders',
      `There are ${MOST_REMINDERS} reminders already. Cancel some first.`,
      429,
    );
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

/** In a group, another person's reminder is only for an admin to cancel, and the group is told. */
export function cancelReminder({ db, bus }: Outbox, actor: Actor, id: string): Promise<void> {
  return db.transaction(async (tx) => {
    const [reminder] = await tx.rows<Pick<Reminder, 'text' | 'userId'> & { name: string; chatId: string | null }>(sql`
      select text, user_id as "userId", (select name from users where id = user_id), chat_id as "chatId"
      from reminders where id = ${id} and ${ownedBy(actor)} for update`);
    if (!reminder) throw notFound('reminder');
    const { text, userId, name, chatId } = reminder;
    if (userId !== actor.userId) {
      if (actor.role !== 'admin')
        throw new HangoError('not_yours', 'Someone else set that reminder. Ask them, or an admin, to cancel it.', 403);
      const notice = wordsIn(actor.language).cancelledBy(actor.name, name, text);
      await deliver({ db: tx, bus }, { userId, chatId }, { type: 'text', text: notice });
    }
    await tx.rows(sql`delete from reminders where id = ${id}`);
  });
}

/**
 * Each reminder that the person set in a group passes to whoever else last spoke to hango there, if anyone has. A
 * wake-up becomes a plain reminder, so that nobody pays for what they did not ask for.
 */
export async function passOnGroupReminders(tx: Db, userId: string): Promise<void> {
  await tx.rows(sql`
    update reminders r set wake_up = false, marks = ${json(OTHER_PERSON)}, user_id = coalesce((
      select runs.created_by from runs join users on users.id = runs.created_by
      where runs.space_id = r.space_id and runs.created_by <> ${userId} order by runs.id desc limit 1), r.user_id)
    where r.user_id = ${userId} and r.space_id <> ${userId}`);
}

/** A wake-up that is due in a restored backup may have run since, so it will fire as a plain reminder. */
export async function markDueAsRestored(db: Db): Promise<void> {
  await db.rows(sql`update reminders set restored = true where due_at <= now()`);
}
