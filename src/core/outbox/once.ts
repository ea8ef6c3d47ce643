import { type Db, type Sql, sql } from '../../platform/db/database.ts';
import type { Actor } from '../accounts/actor.ts';
import { type Words, wordsIn } from '../words/index.ts';
import { deliver, type Outbox } from './outbox.ts';

type Reader = Pick<Actor, 'language' | 'timezone'>;
type Wording = (words: Words, reader: Reader) => string;
/** With several names, a matter is told again only after all of them have been settled. */
type Matter = string | readonly [string, ...string[]];

/** Tells each of a tenant's admins, unless they have been told of `matter` since it was last settled. */
export function tellAdminsOnce(outbox: Outbox, tenantId: string, matter: Matter, text: Wording): Promise<void> {
  return tellEachOnce(outbox, sql`tenant_id = ${tenantId} and role = 'admin'`, matter, text);
}

export function tellOnce(outbox: Outbox, userId: string, matter: Matter, text: Wording): Promise<void> {
  return tellEachOnce(outbox, sql`id = ${userId}`, matter, text);
}

function tellEachOnce(outbox: Outbox, who: Sql, matter: Matter, text: Wording): Promise<void> {
  const [name, ...otherNames] = typeof matter === 'string' ? [matter] : matter;
  return outbox.db.transaction(async (db) => {
    const people = await db.rows<Reader & { id: string }>(sql`
      with untold as (
        insert into told (user_id, matter) select id, ${name} from users
        where ${who} and not exists (select from told where user_id = users.id and matter = any(${otherNames}::text[]))
        on conflict do nothing returning user_id
      ), other_names as (
        insert into told (user_id, matter) select user_id, unnest(${otherNames}::text[]) from untold on conflict do nothing)
      select id, language, timezone from users join untold on user_id = id`);
    for (const { id, ...reader } of people)
      await deliver({ ...outbox, db }, { userId: id }, { type: 'text', text: text(wordsIn(reader.language), reader) });
  });
}

export async function resolveAlerts(db: Db, matters: readonly string[]): Promise<void> {
  await db.rows(sql`delete from told where matter = any(${matters})`);
}
