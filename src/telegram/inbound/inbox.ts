import { type Db, json, sql } from '../../platform/db/database.ts';
import type { Arrival } from './arrival.ts';
import { expireSeries } from './series.ts';

const DAY_MS = 86_400_000;

/** Stores the arrivals that have not been seen before, in their order. */
export async function storeArrivals(db: Db, botId: number, arrivals: Arrival[]): Promise<void> {
  await db.rows(sql`
    insert into telegram_inbox (bot_id, update_id, arrival)
    select ${botId}, (arrival ->> 'id')::bigint, arrival from json_array_elements(${json(arrivals)}) arrival
    on conflict do nothing`);
}

/** Notes an update that was handled without being stored. */
export async function markSeen(db: Db, botId: number, id: number): Promise<void> {
  await db.rows(sql`insert into telegram_inbox (bot_id, update_id) values (${botId}, ${id}) on conflict do nothing`);
}

export async function unhandled(db: Db, botId: number, except: Arrival[]): Promise<Arrival[]> {
  const rows = await db.rows<{ arrival: Arrival }>(sql`
    select arrival from telegram_inbox
    where arrival is not null and bot_id = ${botId} and update_id <> all(${except.map(({ id }) => id)}) order by seq`);
  return rows.map(({ arrival }) => arrival);
}

/** Erases the content of the whole batch. If any of it has been handled already, erases nothing and returns false. */
export async function markHandled(tx: Db, botId: number, batch: Arrival[]): Promise<boolean> {
  const ids = batch.map(({ id }) => id);
  const these = sql`bot_id = ${botId} and update_id = any(${ids})`;
  const marked = await tx.rows(sql`
    update telegram_inbox set arrival = null where ${these} and ${ids.length} = (
      select count(*) from (select from telegram_inbox where ${these} and arrival is not null order by seq for update) open)
    returning update_id`);
  return marked.length > 0;
}

/** Telegram repeats an update for one day at most, and may use its id again after seven. */
export async function pruneInbox(db: Db): Promise<void> {
  await db.rows(sql`delete from telegram_inbox where arrival is null and received_at < now() - interval '2 days'`);
  // A series is kept while Telegram is out of reach, in case more of it waits there. After a day, nothing does.
  await expireSeries(db, DAY_MS);
}
