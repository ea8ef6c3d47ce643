import { type Actor, requireAdmin } from '../accounts/actor.ts';
import { auditChange } from '../accounts/audit.ts';
import { getUser, requireAnotherAdmin, type User } from '../accounts/users.ts';
import { HangoError } from '../common/errors.ts';
import { sql } from '../db/database.ts';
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
    // Also those in groups. Runs are locked before their sessions, as a commit does.
    const stopped = await tx.rows<{ id: string }>(
      sql`delete from runs where created_by = ${id} and finished_at is null returning id`,
    );
    await tx.rows(
      sql`update agents set deleted_at = now(), name = '', system_prompt = '' where created_by = ${id} and visibility = 'private'`,
    );
    await tx.rows(sql`delete from users where id = ${id}`);
    await auditChange(tx, actor, 'user_removed', id);
    tx.afterCommit(() => {
      for (const run of stopped) bus.publish('cancel', run.id);
    });
  });
  return user;
}
