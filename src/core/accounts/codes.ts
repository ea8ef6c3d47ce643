import { type Db, one, sql } from '../../platform/db/database.ts';
import { HangoError } from '../../platform/errors.ts';
import { newSecret, sha256 } from '../../platform/ids.ts';
import type { Actor } from './actor.ts';
import { auditChange } from './audit.ts';
import { issueKey, markUsed, requireMayIssue } from './keys.ts';
import { findActor } from './users.ts';

export const INVITE_DAYS = 3;

/** A code that lets one chat account into `userId`, once. It replaces any that someone else has issued for them. */
export function issueInvite(db: Db, actor: Actor, userId: string): Promise<{ code: string; expires_at: Date }> {
  const code = newSecret();
  return db.transaction(async (tx) => {
    await requireMayIssue(tx, actor, userId);
    const { expires_at } = await one<{ expires_at: Date }>(
      tx,
      sql`with replaced as (
          delete from invites where user_id = ${userId} and (expires_at < now() or issued_by <> user_id))
        insert into invites (user_id, issued_by, hash, expires_at)
        values (${userId}, ${actor.userId}, ${sha256(code)}, now() + make_interval(days => ${INVITE_DAYS}))
        returning expires_at`,
    );
    await auditChange(tx, actor, 'invite_issued', userId);
    return { code, expires_at };
  });
}

/** Gives the invited person the chat account `address`, and revokes every way in that others may have. Undefined for a bad code. */
export function redeemInvite(db: Db, code: string, address: string): Promise<Actor | undefined> {
  return db.transaction(async (tx) => {
    const [invite] = await tx.rows<{ user_id: string }>(
      sql`delete from invites where hash = ${sha256(code)} and expires_at > now() returning user_id`,
    );
    const actor = invite && (await findActor(tx, invite.user_id));
    if (!actor) return undefined;
    const { userId } = actor;
    await markUsed(tx, userId);
    await tx.rows(sql`
      with keys as (delete from api_keys where user_id = ${userId} and known_to is not null),
        invites as (delete from invites where user_id = ${userId}),
        codes as (delete from sign_in_codes where user_id = ${userId})
      update spaces set address = ${address} where id = ${userId}`);
    await auditChange(tx, actor, 'invite_redeemed', userId);
    return actor;
  });
}

export const SIGN_IN_MINUTES = 10;
const KEY_LIFE_MS = 7 * 86_400_000;

/** A code that lets the actor into the console, once. It replaces their last one. */
export async function issueSignInCode(db: Db, { userId }: Actor): Promise<string> {
  const code = newSecret();
  await db.rows(sql`
    insert into sign_in_codes (user_id, hash, expires_at)
    values (${userId}, ${sha256(code)}, now() + make_interval(mins => ${SIGN_IN_MINUTES}))
    on conflict (user_id) do update set hash = excluded.hash, expires_at = excluded.expires_at`);
  return code;
}

/** Trades a code for an expiring key of the person's own. */
export function redeemSignInCode(db: Db, code: string): Promise<{ id: string; key: string; expires_at: Date }> {
  return db.transaction(async (tx) => {
    const [found] = await tx.rows<{ user_id: string }>(
      sql`delete from sign_in_codes where hash = ${sha256(code)} and expires_at > now() returning user_id`,
    );
    const actor = found && (await findActor(tx, found.user_id));
    if (!actor) {
      const message = 'This link has been used or has expired. Send /console to the bot for a new one.';
      throw new HangoError('invalid_code', message, 401);
    }
    await tx.rows(sql`delete from api_keys where user_id = ${actor.userId} and expires_at < now()`);
    const expiresAt = new Date(Date.now() + KEY_LIFE_MS);
    // Whoever has the person's chat account got this key, so it is revoked when an invite replaces that account.
    const holder = { ...actor, keyKnownTo: actor.userId };
    return { ...(await issueKey(tx, holder, actor.userId, { name: 'console', expiresAt })), expires_at: expiresAt };
  });
}
