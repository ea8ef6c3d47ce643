import { type Actor, requireAdmin } from '../accounts/actor.ts';
import { auditChange } from '../accounts/audit.ts';
import { getUser, requireAnotherAdmin, type User } from '../accounts/users.ts';
import { HangoError } from '../common/errors.ts';
import { type Sql, sql } from '../db/database.ts';
import { wordsIn } from '../deliveries/catalog/index.ts';
import { deliver } from '../deliveries/outbox.ts';
import { bequeath } from '../sessions/history.ts';
import { getSession, sandboxForks } from '../sessions/sessions.ts';
import type { Services } from './services.ts';

/** Deletes a person with their keys, sessions, memory and private agents, and stops their runs. Usage and audit rows stay. */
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
    await tx.rows(sql`delete from users where id = ${id}`);
    await auditChange(tx, actor, 'user_removed', id);
  });
  return user;
}

/** Deletes a session with its messages, files and runs, and stops what is running in it. */
export async function deleteSession(services: Services, actor: Actor, id: string): Promise<void> {
  const { db, bus } = services;
  const { sandbox } = await getSession(db, actor, id);
  if (sandbox) for (const fork of await sandboxForks(db, id)) await deleteSession(services, actor, fork);
  await db.transaction(async (tx) => {
    const text = wordsIn(actor.language).answers.stopped;
    for (const chatId of await dropRuns({ db: tx, bus }, sql`session_id = ${id}`, id))
      await deliver({ db: tx, bus }, { userId: actor.userId, chatId }, { type: 'text', text });
    await getSession(tx, actor, id, sql`for update`);
    await bequeath(tx, id);
    await tx.rows(sql`delete from sessions where id = ${id}`);
    await auditChange(tx, actor, 'session_deleted', id);
  });
}

/** Unfinished runs go first, since a commit too locks its run before its session. Returns the chats that awaited them. */
async function dropRuns(
  { db, bus }: Pick<Services, 'db' | 'bus'>,
  which: Sql,
  deletedId: string,
): Promise<Set<string>> {
  const runs = await db.rows<{ id: string; chatId: string | null }>(sql`
    delete from runs where ${which} and finished_at is null returning id, (select id from chats where id = chat_id) as "chatId"`);
  db.afterCommit(() => {
    for (const { id } of runs) for (const topic of ['cancel', 'run'] as const) bus.publish(topic, id);
    bus.publish('deletion', deletedId);
  });
  return new Set(runs.flatMap(({ chatId }) => chatId ?? []));
}
