import { type Db, sql } from '../../platform/db/database.ts';
import { HangoError } from '../../platform/errors.ts';
import { named } from '../../platform/text/text.ts';
import { type Actor, actorJson } from './actor.ts';
import { auditChange } from './audit.ts';
import { firstAdminId } from './tenants.ts';

/** For commands on the host, which act for anybody: by id, by name, or by default the first admin. */
export async function findPerson(db: Db, nameOrId?: string): Promise<Actor> {
  const rows = await db.rows<{ actor: Actor }>(sql`select ${actorJson()} as actor from users u order by id`);
  const people = rows.map(({ actor }) => actor);
  const wanted = nameOrId ?? (await firstAdminId(db));
  const byId = people.filter(({ userId }) => userId === wanted?.toLowerCase());
  const found = byId.length > 0 ? byId : named(people, wanted ?? '');
  if (found[0] && found.length === 1) return found[0];
  const missing = nameOrId === undefined ? 'The first admin is no longer an admin' : 'Nobody has that name or id';
  const choices = (found[0] ? found : people).map(({ userId, role, name }) => `\n  ${userId}  ${name} (${role})`);
  throw new HangoError(
    'unknown_person',
    `${found[0] ? 'Several people have that name' : missing}. Run \`hango recover ID\` with one of these:${choices.join('')}`,
  );
}

/** Also revokes invites and sign-in codes, which someone with a stolen key could have made. Returns the number of keys. */
export async function revokeAllKeys(tx: Db, person: Actor): Promise<number> {
  await tx.rows(sql`with invites as (delete from invites where user_id = ${person.userId})
    delete from sign_in_codes where user_id = ${person.userId}`);
  const keys = await tx.rows<{ id: string }>(sql`delete from api_keys where user_id = ${person.userId} returning id`);
  for (const { id } of keys) await auditChange(tx, person, 'key_revoked', id);
  return keys.length;
}
