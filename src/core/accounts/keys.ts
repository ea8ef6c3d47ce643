import { type Db, prepared, sql } from '../../platform/db/database.ts';
import { type Page, type PageRequest, paged, toPage } from '../../platform/db/page.ts';
import { HangoError, notFound } from '../../platform/errors.ts';
import { newId, newSecret, sha256 } from '../../platform/ids.ts';
import { type Actor, actorJson } from './actor.ts';
import { auditChange } from './audit.ts';
import { getUser, keepingAnAdminIn } from './users.ts';

export interface KeyInfo {
  id: string;
  name: string;
  issued_by: string;
  expires_at: Date | null;
  created_at: Date;
}

interface NewKey {
  name?: string | undefined;
  key?: string | undefined;
  expiresAt?: Date;
}

/** Keys are long and random, so a fast hash protects them as well as a slow one would. */
export async function authenticate(db: Db, key: string): Promise<Actor | undefined> {
  const [found] = await db.rows<{ actor: Actor; unused: boolean; known_to: string | null }>(
    prepared(sql`
    select ${actorJson()} as actor, u.first_used_at is null as unused, k.known_to
    from api_keys k join users u on u.id = k.user_id
    where k.hash = ${sha256(key)} and (k.expires_at is null or k.expires_at > now())`),
  );
  if (found?.unused) await markUsed(db, found.actor.userId);
  return found && { ...found.actor, keyKnownTo: found.known_to };
}

export async function markUsed(db: Db, userId: string): Promise<void> {
  await db.rows(sql`update users set first_used_at = coalesce(first_used_at, now()) where id = ${userId}`);
}

/**
 * People issue keys and invites for themselves. An admin may for someone else only until that account is first used,
 * or they could read its conversations. Call it in the transaction that issues.
 */
export async function requireMayIssue(tx: Db, actor: Actor, userId: string): Promise<void> {
  await tx.rows(sql`select from users where id = ${userId} for share`);
  const user = await getUser(tx, actor, userId);
  if (user.id !== actor.userId && user.first_used_at) {
    throw new HangoError('account_in_use', 'This account is in use, so only its owner can add a way into it.', 403);
  }
}

/** The key itself is returned here and nowhere else. */
export function issueKey(
  db: Db,
  actor: Actor,
  userId: string,
  { name = '', key = `hango_${newSecret()}`, expiresAt }: NewKey,
): Promise<{ id: string; key: string }> {
  const id = newId();
  const knownTo = userId === actor.userId ? (actor.keyKnownTo ?? null) : actor.userId;
  return db.transaction(async (tx) => {
    await requireMayIssue(tx, actor, userId);
    await tx.rows(sql`insert into api_keys (id, user_id, issued_by, known_to, name, hash, expires_at)
      values (${id}, ${userId}, ${actor.userId}, ${knownTo}, ${name}, ${sha256(key)}, ${expiresAt ?? null})`);
    // With a key of their own, the person has taken the account over: nobody else's invite may lead into it.
    if (userId === actor.userId)
      await tx.rows(sql`delete from invites where user_id = ${userId} and issued_by <> user_id`);
    await auditChange(tx, actor, 'key_issued', id);
    return { id, key };
  });
}

export async function listKeys(db: Db, actor: Actor, userId: string, page: PageRequest): Promise<Page<KeyInfo>> {
  await getUser(db, actor, userId);
  const query = sql`select id, name, issued_by, expires_at, created_at from api_keys
    where user_id = ${userId} ${paged(page, 'oldest')}`;
  return toPage(await db.rows<KeyInfo>(query), page);
}

export async function revokeKey(db: Db, actor: Actor, userId: string, keyId: string): Promise<void> {
  await getUser(db, actor, userId);
  await db.transaction(async (tx) => {
    await keepingAnAdminIn(tx, actor.tenantId, async () => {
      const revoked = await tx.rows(sql`delete from api_keys where id = ${keyId} and user_id = ${userId} returning id`);
      if (revoked.length === 0) throw notFound('key');
    });
    await auditChange(tx, actor, 'key_revoked', keyId);
  });
}
