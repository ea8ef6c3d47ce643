import { sql } from '../../platform/db/database.ts';
import { HangoError } from '../../platform/errors.ts';
import { type Actor, requireAdmin } from '../accounts/actor.ts';
import { deleteUser, getUser, requireAnotherAdmin, type User } from '../accounts/users.ts';
import { deletePrivateAgents } from '../agents/agents.ts';
import type { Services } from '../runs/services.ts';
import { dropRuns } from './queue/cancel.ts';

/**
 * Deletes a person with their keys, sessions, private memory and private agents, and stops their runs. What they have
 * shared stays, as do usage and audit rows.
 */
export async function removePerson(services: Services, actor: Actor, id: string): Promise<User> {
  const { db, config } = services;
  requireAdmin(actor);
  const user = await getUser(db, actor, id);
  if (id === config.ownerId) {
    throw new HangoError(
      'subscription_owner',
      'This is the owner of the subscription. Turn that runtime off first.',
      409,
    );
  }
  await db.transaction(async (tx) => {
    await requireAnotherAdmin(tx, actor.tenantId, id);
    await erasePerson({ ...services, db: tx }, actor, id);
  });
  return user;
}

/** The removal itself, for a caller that has decided that it is allowed. Call it in a transaction. */
export async function erasePerson({ db, bus, hooks }: Services, actor: Actor, id: string): Promise<void> {
  await dropRuns({ db, bus }, sql`created_by = ${id}`);
  await deletePrivateAgents(db, id);
  for (const each of hooks) await each.onRemovePerson?.(db, id);
  await deleteUser(db, actor, id);
  db.afterCommit(() => bus.publish('deletion', id));
}
