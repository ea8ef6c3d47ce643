// A restore brings back content, not access. These steps apply to the restored data what the data that it replaced
// knew about access. That data may also be the older of the two, so being absent from it proves nothing: the audit
// logs tell which side has the later change.

import { type Db, json, sql } from '../../platform/db/database.ts';
import { type AccessRecord, type RecordedKey, type RecordedPerson, readAccess } from './access-record.ts';
import { insertUser } from './users.ts';

export interface Carried {
  /** Those in the backup who had been removed since. The caller must remove them again. */
  removed: { id: string; name: string; removerId: string }[];
  /** The ids of the people who stay and can be reached in a chat. */
  reachable: string[];
  /** The names of those who are not in the backup, and so have no account any more. */
  lost: string[];
}

interface Sides {
  restored: AccessRecord;
  replaced: AccessRecord;
}

type Action = AccessRecord['changes'][number]['action'];

/** Call it in a transaction, on migrated data. Returns undefined if `record` is of another household. */
export async function carryAccess(db: Db, record: AccessRecord): Promise<Carried | undefined> {
  const restored = await readAccess(db);
  const tenantIds = new Set(restored.people.map(({ tenant_id }) => tenant_id));
  const isOurs = ({ tenant_id }: { tenant_id: string }): boolean => tenantIds.has(tenant_id);
  const replaced = { ...record, people: record.people.filter(isOurs), changes: record.changes.filter(isOurs) };
  if (replaced.people.length === 0) return undefined;
  const sides = { restored, replaced };

  const removed = restored.people.filter(({ id }) => lastChange(replaced, 'user_removed', id));
  const staying = restored.people.filter((person) => !removed.includes(person));
  const people = withAnAdmin(
    staying.map((person) => withLaterChanges(person, sides)),
    replaced,
  );
  for (const person of people)
    if (!personIn(restored, person.id)) await insertUser(db, person.tenant_id, person, person.id);
  await saveAccounts(db, people);
  await carryKeys(db, people, sides);
  await dropVoidCodes(db, people, replaced);
  // The next restore needs these entries too.
  await db.rows(sql`
    insert into audit_log (id, tenant_id, user_id, action, target, status, created_at)
    select id, tenant_id, user_id, action, target, status, created_at
    from json_populate_recordset(null::audit_log, ${json(replaced.changes)}) on conflict do nothing`);

  const lost = replaced.people.filter(
    ({ id }) => !personIn({ people }, id) && !lastChange(restored, 'user_removed', id),
  );
  return {
    removed: removed.map((person) => ({
      id: person.id,
      name: person.name,
      removerId: removerOf(person, people, replaced),
    })),
    reachable: people.filter(({ address }) => address).map(({ id }) => id),
    lost: lost.map(({ name }) => name),
  };
}

function personIn({ people }: Pick<AccessRecord, 'people'>, id: string): RecordedPerson | undefined {
  return people.find((person) => person.id === id);
}

function lastChange(record: AccessRecord, action: Action, target: string): AccessRecord['changes'][number] | undefined {
  return record.changes.findLast((change) => change.action === action && change.target === target);
}

function hasChangedSince({ restored, replaced }: Sides, action: Action, target: string): boolean {
  return (lastChange(replaced, action, target)?.id ?? '') > (lastChange(restored, action, target)?.id ?? '');
}

/**
 * An earlier restore may have dropped the person from the replaced data and kept only the audit entries. Their new
 * role or address is then unknown, so they get the least access.
 */
function withLaterChanges(person: RecordedPerson, sides: Sides): RecordedPerson {
  const later = personIn(sides.replaced, person.id);
  const changed = { ...person, first_used_at: person.first_used_at ?? later?.first_used_at ?? null };
  if (hasChangedSince(sides, 'user_updated', person.id) && (person.role === 'admin' || later?.role === 'admin'))
    changed.role = later?.role === 'admin' ? 'admin' : 'member';
  if (hasChangedSince(sides, 'invite_redeemed', person.id)) {
    changed.address = later?.address ?? null;
    changed.first_used_at ??= new Date().toISOString();
  }
  return changed;
}

/** Where none of the backup's people is still an admin, the admins of the replaced data keep their accounts. */
function withAnAdmin(people: RecordedPerson[], replaced: AccessRecord): RecordedPerson[] {
  const administered = new Set(people.filter(({ role }) => role === 'admin').map(({ tenant_id }) => tenant_id));
  const kept = replaced.people.filter(({ role, tenant_id }) => role === 'admin' && !administered.has(tenant_id));
  return [...people.filter(({ id }) => !personIn({ people: kept }, id)), ...kept];
}

async function saveAccounts(db: Db, people: RecordedPerson[]): Promise<void> {
  for (const { id, role, first_used_at, address } of people) {
    await db.rows(sql`update users set role = ${role}, first_used_at = ${first_used_at} where id = ${id}`);
    // An address is unique, and may have passed from one person to another.
    await db.rows(sql`update spaces set address = null where address = ${address} and id <> ${id}`);
    await db.rows(sql`update spaces set address = ${address} where id = ${id}`);
  }
}

/** Keys issued since the backup are kept, or whoever has replaced a key would be left with none. */
async function carryKeys(db: Db, people: RecordedPerson[], sides: Sides): Promise<void> {
  const { restored, replaced } = sides;
  const isRevoked = ({ id, user_id, known_to }: RecordedKey): boolean =>
    lastChange(replaced, 'key_revoked', id) !== undefined ||
    // Redeeming an invite revokes the keys that others may have, with no audit entry for each.
    (known_to !== null && hasChangedSince(sides, 'invite_redeemed', user_id));
  const held = new Set(replaced.keys.map(({ id }) => id));
  const revoked = restored.keys.filter((key) => !held.has(key.id) && isRevoked(key));
  await db.rows(sql`delete from api_keys where id = any(${revoked.map(({ id }) => id)})`);

  const issued = replaced.keys.filter(
    ({ id, user_id }) =>
      personIn({ people }, user_id) && !(personIn(restored, user_id) && lastChange(restored, 'key_issued', id)),
  );
  await db.rows(sql`
    insert into api_keys (id, user_id, issued_by, known_to, name, hash, expires_at, created_at)
    select id, user_id, issued_by, known_to, name, hash, expires_at, created_at
    from json_populate_recordset(null::api_keys, ${json(issued)}) on conflict do nothing`);
}

/** An invite or a sign-in code works once and is easily made again, so it stays only if both sides have it. */
async function dropVoidCodes(db: Db, people: RecordedPerson[], { invites, codes }: AccessRecord): Promise<void> {
  const ids = people.map(({ id }) => id);
  await db.rows(sql`delete from invites
    where user_id = any(${ids}) and hash <> all(${invites.map(({ hash }) => hash)}::text[]::bytea[])`);
  await db.rows(sql`delete from sign_in_codes
    where user_id = any(${ids}) and hash <> all(${codes.map(({ hash }) => hash)}::text[]::bytea[])`);
}

/** The admin who removed the person, or another if that one has gone. */
function removerOf({ id, tenant_id }: RecordedPerson, people: RecordedPerson[], replaced: AccessRecord): string {
  const admins = people.filter((person) => person.role === 'admin' && person.tenant_id === tenant_id);
  const removerId = lastChange(replaced, 'user_removed', id)?.user_id;
  return (admins.find((person) => person.id === removerId) ?? admins[0])?.id ?? id;
}
