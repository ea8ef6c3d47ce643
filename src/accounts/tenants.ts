import { newId } from '../common/ids.ts';
import { type Db, sql } from '../db/database.ts';
import type { Actor } from './actor.ts';
import { issueKey } from './keys.ts';
import { insertUser } from './users.ts';

/** A household with its first admin, and that admin's key. */
export function createTenant(
  db: Db,
  name: string,
  first: { id?: string | undefined; key?: string | undefined },
): Promise<{ admin: Actor; key: string }> {
  const tenantId = newId();
  return db.transaction(async (tx) => {
    await tx.rows(sql`
      with tenant as (insert into tenants (id, name) values (${tenantId}, ${name}))
      insert into spaces (id, tenant_id, kind) values (${tenantId}, ${tenantId}, 'household')`);
    const user = await insertUser(tx, tenantId, { name: 'Admin', role: 'admin' }, first.id);
    const { id, role, timezone, language } = user;
    const admin: Actor = { tenantId, userId: id, spaceId: id, role, name: user.name, timezone, language };
    const { key } = await issueKey(tx, admin, id, { name: 'first key', key: first.key });
    return { admin, key };
  });
}

/** Call it in a transaction: it holds off other nodes that start on the same empty database. */
export async function hasTenants(tx: Db): Promise<boolean> {
  await tx.rows(sql`select pg_advisory_xact_lock(hashtext('hango first start'))`);
  return (await tx.rows(sql`select from tenants order by id limit 1`)).length > 0;
}
