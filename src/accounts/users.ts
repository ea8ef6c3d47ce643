import { HangoError, notFound } from '../common/errors.ts';
import { newId } from '../common/ids.ts';
import { type Db, json, one, raw, sql } from '../db/database.ts';
import { type Page, type PageRequest, paged, toPage } from '../db/page.ts';
import { type Actor, actorJson, type Role, requireAdmin } from './actor.ts';
import { auditChange } from './audit.ts';

export interface UserFields {
  name: string;
  role: Role;
  timezone: string | null;
  language: string | null;
  monthly_budget_usd: number | null;
}

export interface User extends UserFields {
  id: string;
  tenant_id: string;
  first_used_at: Date | null;
  created_at: Date;
}

const COLUMNS = raw('id, tenant_id, name, role, timezone, language, monthly_budget_usd, first_used_at, created_at');

export type NewUser = Partial<UserFields> & { name: string };

export function insertUser(db: Db, tenantId: string, fields: NewUser, id: string = newId()): Promise<User> {
  return one<User>(
    db,
    sql`
    with space as (insert into spaces (id, tenant_id, kind, user_id) values (${id}, ${tenantId}, 'person', ${id}))
    insert into users (id, tenant_id, name, role, timezone, language, monthly_budget_usd)
    select ${id}, ${tenantId}, name, coalesce(role, 'member'), timezone, language, monthly_budget_usd
    from json_populate_record(null::users, ${json(fields)})
    returning ${COLUMNS}`,
  );
}

export async function createUser(db: Db, actor: Actor, fields: NewUser): Promise<User> {
  requireAdmin(actor);
  return db.transaction(async (tx) => {
    const user = await insertUser(tx, actor.tenantId, fields);
    await auditChange(tx, actor, 'user_created', user.id);
    return user;
  });
}

/** A member finds only themselves. */
export async function getUser(db: Db, actor: Actor, id: string): Promise<User> {
  const [user] = await db.rows<User>(
    sql`select ${COLUMNS} from users where id = ${id} and tenant_id = ${actor.tenantId}`,
  );
  if (!user || (actor.role !== 'admin' && user.id !== actor.userId)) throw notFound('user');
  return user;
}

export async function findActor(db: Db, userId: string): Promise<Actor | undefined> {
  const [row] = await db.rows<{ actor: Actor }>(sql`select ${actorJson()} as actor from users u where id = ${userId}`);
  return row?.actor;
}

export async function listUsers(db: Db, actor: Actor, page: PageRequest): Promise<Page<User>> {
  requireAdmin(actor);
  const query = sql`select ${COLUMNS} from users where tenant_id = ${actor.tenantId} ${paged(page, 'oldest')}`;
  return toPage(await db.rows<User>(query), page);
}

/** People change their own name, time zone and language; roles and budgets are for an admin. */
export async function updateUser(db: Db, actor: Actor, id: string, changes: Partial<UserFields>): Promise<User> {
  await getUser(db, actor, id);
  if (changes.role !== undefined || changes.monthly_budget_usd !== undefined) requireAdmin(actor);
  if (changes.name !== undefined && actor.role !== 'admin') await requireOwnName(db, actor, changes.name);
  return db.transaction(async (tx) => {
    if (changes.role === 'member') await requireAnotherAdmin(tx, actor.tenantId, id);
    const [user] = await tx.rows<User>(sql`
      update users u set (name, role, timezone, language, monthly_budget_usd) =
        (select name, role, timezone, language, monthly_budget_usd from json_populate_record(u, ${json(changes)}))
      where id = ${id} returning ${COLUMNS}`);
    if (!user) throw notFound('user');
    await auditChange(tx, actor, 'user_updated', id);
    return user;
  });
}

/** Messages go out under a person's name. */
async function requireOwnName(db: Db, actor: Actor, name: string): Promise<void> {
  const looks = (text: string): string =>
    text
      .normalize('NFKC')
      .toLowerCase()
      .replace(/[\p{C}\p{P}\p{Z}]/gu, '');
  if (looks(name) === looks(actor.name)) return;
  const people = await db.rows<{ name: string }>(sql`select name from users where tenant_id = ${actor.tenantId}`);
  if (people.some((person) => looks(person.name) === looks(name)))
    throw new HangoError('name_taken', 'Someone else in the household has that name. Choose another.', 409);
}

/** Locks the tenant's admins until the transaction ends, so that two cannot step down at once. */
export async function requireAnotherAdmin(tx: Db, tenantId: string, leavingId: string): Promise<void> {
  const admins = await tx.rows<{ id: string }>(
    sql`select id from users where tenant_id = ${tenantId} and role = 'admin' order by id for no key update`,
  );
  if (admins.every(({ id }) => id === leavingId)) {
    throw new HangoError('last_admin', 'This is the only admin. Make someone else an admin first.', 409);
  }
}
