import { type Actor, requireAdmin } from './accounts/actor.ts';
import { auditChange } from './accounts/audit.ts';
import { getUser, requireAnotherAdmin, type User } from './accounts/users.ts';
import { HangoError } from '../platform/errors.ts';
import { type Db, json, type Sql, sql } from '../platform/db/database.ts';
import { wordsIn } from './words/index.ts';
import { deliver } from './outbox/outbox.ts';
import { bequeath } from './sessions/history.ts';
import { OTHER_PERSON } from './sessions/provenance.ts';
import { getSession, sandboxForks } from './sessions/sessions.ts';
import type { Services } from './runs/services.ts';

/**
 * Deletes a person with their keys, sessions, private memory and private agents, and stops their runs. What they have
 * shared stays, as do usage and audit rows.
 */
export async function removePerson({ db, bus, config }: Services, actor: Actor, id: string): Promise<User> {
  requireAdmin(actor);
  const user = await getUser(db, actor, id);
  if (id === config.claudeCli.ownerId) {
    throw new HangoError(
      'subscription_owner',
      'This is the owner of the subscription. Turn that runtime off first.',
      409,
    );
  }
  await db.transaction(async (tx) => {
    await requireAnotherAdmin(tx, actor.tenantId, id);
    await dropRuns({ db: tx, bus }, sql`created_by = ${id}`, id);
    await tx.rows(
      sql`update agents set deleted_at = now(), name = '', system_prompt = '' where created_by = ${id} and visibility = 'private'`,
    );
    await passOnGroupReminders(tx, id);
    await tx.rows(sql`delete from users where id = ${id}`);
    await auditChange(tx, actor, 'user_removed', id);
  });
  return user;
}

/**
 * Each reminder that the person set in a group passes to whoever else last spoke to hango there, if anyone has. A
 * wake-up becomes a plain reminder, so that nobody pays for what they did not ask for.
 */
async function passOnGroupReminders(tx: Db, userId: string): Promise<void> {
  await tx.rows(sql`
    update reminders r set wake_up = false, marks = ${json(OTHER_PERSON)}, user_id = coalesce((
      select runs.created_by from runs join users on users.id = runs.created_by
      where runs.space_id = r.space_id and runs.created_by <> ${userId} order by runs.id desc limit 1), r.user_id)
    where r.user_id = ${userId} and r.space_id <> ${userId}`);
}

/** Deletes a session with its messages, files and runs, and stops what is running in it. */
export async function deleteSession(services: Services, actor: Actor, id: string): Promise<void> {
  const { db, bus } = services;
  const { sandbox } = await getSession(db, actor, id);
  if (sandbox) for (const fork of await sandboxForks(db, id)) await deleteSession(services, actor, fork);
  await db.transaction(async (tx) => {
    const tell = (chatId: string | null, text: string): Promise<void> =>
      deliver({ db: tx, bus }, { userId: actor.userId, chatId }, { type: 'text', text });
    // A wake-up that went past a question runs in a child session, which is deleted with this one.
    const which = sql`session_id = any(array(select id from sessions where id = ${id} or parent_id = ${id}))
      and (session_id = ${id} or origin = 'wakeup')`;
    const dropped = await dropRuns({ db: tx, bus }, which, id);
    for (const chatId of new Set(dropped.flatMap(({ chatId }) => chatId ?? [])))
      await tell(chatId, wordsIn(actor.language).answers.stopped);
    for (const { chatId, reminder } of dropped) if (reminder) await tell(chatId, `⏰ ${reminder}`);
    await getSession(tx, actor, id, sql`for update`);
    await bequeath(tx, id);
    await tx.rows(sql`delete from sessions where id = ${id}`);
    await auditChange(tx, actor, 'session_deleted', id);
  });
}

interface DroppedRun {
  id: string;
  /** The chat that awaited its answer. */
  chatId: string | null;
  /** For a wake-up, its text. */
  reminder: string | null;
}

/** Unfinished runs are deleted first, since a commit too locks its run before its session. */
async function dropRuns(
  { db, bus }: Pick<Services, 'db' | 'bus'>,
  which: Sql,
  deletedId: string,
): Promise<DroppedRun[]> {
  const runs = await db.rows<DroppedRun>(sql`
    delete from runs where ${which} and finished_at is null
    returning id, (select id from chats where id = chat_id) as "chatId", reminder`);
  db.afterCommit(() => {
    for (const { id } of runs) for (const topic of ['cancel', 'run'] as const) bus.publish(topic, id);
    bus.publish('deletion', deletedId);
  });
  return runs;
}
