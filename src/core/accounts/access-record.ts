import { type Db, one, sql } from '../../platform/db/database.ts';
import type { UserFields } from './users.ts';

export interface RecordedPerson extends UserFields {
  id: string;
  tenant_id: string;
  first_used_at: string | null;
  address: string | null;
}

export interface RecordedKey {
  id: string;
  user_id: string;
  known_to: string | null;
  expires_at: string | null;
}

/** An invite or a sign-in code. */
interface RecordedCode {
  user_id: string;
  hash: string;
  expires_at: string;
}

/** An entry of the audit log. `user_id` made the change, and `target` is a person's or a key's id. */
interface RecordedChange {
  id: string;
  tenant_id: string;
  user_id: string;
  action: (typeof ACTIONS)[number];
  target: string;
}

/** Who can get into a database, and the changes that led there, oldest first. It holds hashes, and no secret. */
export interface AccessRecord {
  people: RecordedPerson[];
  keys: RecordedKey[];
  invites: RecordedCode[];
  codes: RecordedCode[];
  changes: RecordedChange[];
}

const ACTIONS = ['user_removed', 'user_updated', 'invite_redeemed', 'key_issued', 'key_revoked'] as const;

/** A restore also reads the data that it replaces, which is not migrated, so this query has to suit every schema version. */
export function readAccess(db: Db): Promise<AccessRecord> {
  return one<AccessRecord>(
    db,
    sql`select
      array(select to_jsonb(u) || jsonb_build_object('address', s.address)
        from users u join spaces s on s.id = u.id order by u.created_at) as people,
      array(select to_jsonb(k) from api_keys k) as keys,
      array(select to_jsonb(i) from invites i) as invites,
      array(select to_jsonb(c) from sign_in_codes c) as codes,
      array(select to_jsonb(a) from audit_log a where a.action = any(${ACTIONS}) order by a.id) as changes`,
  );
}

/** What lets the person in today, such as `2 keys` and `Telegram`. */
export function waysIn({ keys, invites }: AccessRecord, { id, address }: RecordedPerson): string[] {
  const isValid = ({ user_id, expires_at }: RecordedKey | RecordedCode): boolean =>
    user_id === id && (expires_at === null || new Date(expires_at) > new Date());
  const counted = (count: number, noun: string): string[] =>
    count > 0 ? [`${count} ${noun}${count > 1 ? 's' : ''}`] : [];
  return [
    ...counted(keys.filter(isValid).length, 'key'),
    ...(address ? ['Telegram'] : []),
    ...counted(invites.filter(isValid).length, 'open invite'),
  ];
}
