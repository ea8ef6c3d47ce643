import { type Db, sql } from '../../platform/db/database.ts';
import { newId } from '../../platform/ids.ts';
import type { Actor } from './actor.ts';
import { issueKey } from './keys.ts';
import { insertUser } from './users.ts';

/** Stands until the first admin joins a chat, which tells their real name. */
export const FIRST_ADMIN_NAME = 'Admin';

/** A household with its first admin, and that admin's key. */
export function createTenant(
  db: Db,
  name: string,
  first: { id?: string | undefined; key?: string | undefined },
): Promise<{ admin: Actor; key: string }> {
  const [tenantId, adminId] = [newId(), first.id ?? newId()];
  return db.transaction(async (tx) => {
    await tx.rows(sql`
      with tenant as (insert into tenants (id, name, first_admin_id) values (${tenantId}, ${name}, ${adminId}))
      insert into spaces (id, tenant_id, kind) values (${tenantId}, ${tenantId}, 'household')`);
    const user = await insertUser(tx, tenantId, { name: FIRST_ADMIN_NAME, role: 'admin' }, adminId);
    const { id, role, timezone, language } = user;
    const admin: Actor = { tenantId, userId: id, spaceId: id, role, name: user.name, timezone, language };
    const { key } = await issueKey(tx, admin, id, { name: 'first key', key: first.key });
    return { admin, key };
  });
}

/** Call it in a transaction: it holds off other nodes that start on the same empty database. */
export async function hasTenants(tx: Db): Promise<boolean> {
  await tx.rows(sql`select pg_advisory_xact_lock(hashtext('hango first start'))`);
  return (await tenantIds(tx)).length > 0;
}

export async function tenantIds(db: Db): Promise<string[]> {
  return (await db.rows<{ id: string }>(sql`select id from tenants order by id`)).map(({ id }) => id);
}

/** The person that the first start made. Nobody takes their place if they are removed or step down. */
export async function firstAdminId(db: Db): Promise<string | undefined> {
  const [admin] = await db.rows<{ id: string }>(sql`
    select id from users where role = 'admin' and id = (select first_admin_id from tenants order by id limit 1)`);
  return admin?.id;
}
