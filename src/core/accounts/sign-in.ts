import { type Db, sql } from '../../platform/db/database.ts';
import { HangoError } from '../../platform/errors.ts';
import { newSecret, sha256 } from '../../platform/ids.ts';
import type { Actor } from './actor.ts';
import { issueKey } from './keys.ts';
import { findActor } from './users.ts';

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
    // Like the code, it belongs to whoever has the chat account, and so goes when an invite replaces that.
    const holder = { ...actor, keyKnownTo: actor.userId };
    return { ...(await issueKey(tx, holder, actor.userId, { name: 'console', expiresAt })), expires_at: expiresAt };
  });
}
