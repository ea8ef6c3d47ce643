import { type Db, json, one, raw, sql } from '../../platform/db/database.ts';
import { type Page, type PageRequest, paged, toPage } from '../../platform/db/page.ts';
import { HangoError, notFound } from '../../platform/errors.ts';
import { newId } from '../../platform/ids.ts';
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

/** Messages go out under a person's name, so a member may not take one that looks like someone else's. */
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

/** Refuses to let an admin step down or be removed unless another admin can get in. Call it in that transaction. */
export async function requireAnotherAdmin(tx: Db, tenantId: string, leavingId: string): Promise<void> {
  const admins = await lockAdmins(tx, tenantId);
  if (admins.some(({ id }) => id === leavingId) && !admins.some(({ id, canGetIn }) => canGetIn && id !== leavingId)) {
    const message =
      'No other admin can sign in. First make someone an admin, and have them join on Telegram or use an API key that does not expire.';
    throw new HangoError('last_admin', message, 409);
  }
}

/** Runs `revoke` in the transaction, and throws if that takes away the last way in that any admin had. */
export async function keepingAnAdminIn(tx: Db, tenantId: string, revoke: () => Promise<void>): Promise<void> {
  const anyCanGetIn = async (): Promise<boolean> => (await lockAdmins(tx, tenantId)).some(({ canGetIn }) => canGetIn);
  const couldGetIn = await anyCanGetIn();
  await revoke();
  if (couldGetIn && !(await anyCanGetIn())) {
    const message = 'Without this key no admin could sign in. Create another key first, then revoke this one.';
    throw new HangoError('last_admin', message, 409);
  }
}

/**
 * Locks the tenant's admins until the transaction ends, so that two cannot give up their access at once. An admin can
 * get in if they have used their account, which shows that a key or invite reached them, and still have a chat account
 * or a key that does not expire.
 */
async function lockAdmins(tx: Db, tenantId: string): Promise<{ id: string; canGetIn: boolean }[]> {
  await tx.rows(sql`select from users where tenant_id = ${tenantId} and role = 'admin' order by id for no key update`);
  // A second statement, because the first does not see keys that were revoked while it waited for the lock.
  return tx.rows(sql`
    select u.id, u.first_used_at is not null and (
      exists (select from spaces s where s.id = u.id and s.address is not null)
      or exists (select from api_keys k where k.user_id = u.id and k.expires_at is null)) as "canGetIn"
    from users u where u.tenant_id = ${tenantId} and u.role = 'admin'`);
}

/** Everything that is the person's alone goes with the row, through foreign keys. */
export async function deleteUser(db: Db, actor: Actor, id: string): Promise<void> {
  await db.rows(sql`delete from users where id = ${id}`);
  await auditChange(db, actor, 'user_removed', id);
}
