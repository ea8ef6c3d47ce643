import { type Db, type Sql, sql } from '../../platform/db/database.ts';
import { newId } from '../../platform/ids.ts';
import { type Actor, actorJson } from './actor.ts';

// A space's address says where a channel reaches it, such as `telegram:12345`.

/** The person at `address`, in their own space. Undefined for a stranger. */
export async function personAt(db: Db, address: string): Promise<Actor | undefined> {
  const [row] = await db.rows<{ actor: Actor }>(
    sql`select ${actorJson()} as actor from spaces s join users u on u.id = s.user_id where s.address = ${address}`,
  );
  return row?.actor;
}

/** `person` as they act in the group at `address`, whose space is made at its first message. Undefined for another tenant's group. */
export async function inGroupAt(db: Db, person: Actor, address: string): Promise<Actor | undefined> {
  const [space] = await db.rows<{ id: string; tenant_id: string }>(sql`
    with known as (
      select id, tenant_id from spaces where (address = ${address} or former_address = ${address}) and kind = 'group'
    ), added as (
      insert into spaces (id, tenant_id, kind, address)
      select ${newId()}, ${person.tenantId}, 'group', ${address} where not exists (table known)
      on conflict (address) do update set address = excluded.address returning id, tenant_id)
    table known union all table added`);
  return space?.tenant_id === person.tenantId ? { ...person, spaceId: space.id } : undefined;
}

/**
 * Gives a group a new address, and keeps the old one for messages that arrive late. If a message from the new address
 * has already made a second space, that one loses the address.
 */
export async function moveGroup(db: Db, from: string, to: string): Promise<void> {
  await db.transaction(async (tx) => {
    await tx.rows(sql`update spaces set address = null where address = ${to} and kind = 'group'
      and exists (select from spaces where address = ${from} and kind = 'group')`);
    await tx.rows(
      sql`update spaces set address = ${to}, former_address = address where address = ${from} and kind = 'group'`,
    );
  });
}

/** The ids of the tenant's people who can be reached in a chat. */
export async function reachablePeople(db: Db, tenantId: string): Promise<Set<string>> {
  const rows = await db.rows<{ id: string }>(
    sql`select id from users u where tenant_id = ${tenantId} and (select address from spaces where id = u.id) is not null`,
  );
  return new Set(rows.map(({ id }) => id));
}

/** The first admin, as long as no admin can be reached in a chat. */
export async function adminToInvite(db: Db): Promise<Actor | undefined> {
  const [row] = await db.rows<{ actor: Actor }>(sql`
    select ${actorJson()} as actor from users u
    where u.role = 'admin'
      and not exists (select from users a join spaces s on s.id = a.id where a.role = 'admin' and s.address is not null)
    order by u.created_at limit 1`);
  return row?.actor;
}

/** A sandbox and its session refer to each other, so this must be part of the statement that inserts the session. */
export function insertSandbox(actor: Actor, sessionId: string): Sql {
  return sql`insert into spaces (id, tenant_id, kind, session_id)
    values (${sessionId}, ${actor.tenantId}, 'sandbox', ${sessionId})`;
}
