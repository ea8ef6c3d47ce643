import { type Db, type Sql, sql } from '../../platform/db/database.ts';
import type { Actor } from '../accounts/actor.ts';
import { type Words, wordsIn } from '../words/index.ts';
import { deliver, type Outbox } from './outbox.ts';

type Reader = Pick<Actor, 'language' | 'timezone'>;
type Wording = (words: Words, reader: Reader) => string;
/** Names what an alert is about. An alert with several keys is sent again only after all of them are resolved. */
type AlertKey = string | readonly [string, ...string[]];

/** Alerts each of a tenant's admins, unless they have had the alert `key` since it was last resolved. */
export function tellAdminsOnce(outbox: Outbox, tenantId: string, key: AlertKey, text: Wording): Promise<void> {
  return tellEachOnce(outbox, sql`u.tenant_id = ${tenantId} and u.role = 'admin'`, key, text);
}

export function tellOnce(outbox: Outbox, userId: string, key: AlertKey, text: Wording): Promise<void> {
  return tellEachOnce(outbox, sql`u.id = ${userId}`, key, text);
}

/** The table `told` has a row for each alert that a person has had, with its key in the column `matter`. */
function tellEachOnce(outbox: Outbox, who: Sql, key: AlertKey, text: Wording): Promise<void> {
  const [firstKey, ...otherKeys] = typeof key === 'string' ? [key] : key;
  return outbox.db.transaction(async (db) => {
    const people = await db.rows<Reader & { id: string }>(sql`
      with untold as (
        insert into told (user_id, matter) select u.id, ${firstKey} from users u
        where ${who} and not exists (select from told t where t.user_id = u.id and t.matter = any(${otherKeys}::text[]))
        on conflict do nothing returning user_id
      ), other_keys as (
        insert into told (user_id, matter) select user_id, unnest(${otherKeys}::text[]) from untold on conflict do nothing)
      select u.id, u.language, u.timezone from users u join untold on untold.user_id = u.id`);
    for (const { id, ...reader } of people)
      await deliver({ ...outbox, db }, { userId: id }, { type: 'text', text: text(wordsIn(reader.language), reader) });
  });
}

/** The cause of these alerts is gone, so they will be sent again if it comes back. */
export async function resolveAlerts(db: Db, keys: readonly string[]): Promise<void> {
  await db.rows(sql`delete from told where matter = any(${keys})`);
}
