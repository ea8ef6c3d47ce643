import { type Db, json, sql } from '../../platform/db/database.ts';
import type { Said } from './arrival.ts';

/** Someone's latest messages in one place, which were sent as one: an album, a long paste or forwards. */
export interface Series {
  userId: string;
  last: Said;
  /** Whether any of them addresses the bot. */
  addressed: boolean;
  /** Those that are not in the inbox, but go there if a later one addresses the bot. */
  withheld: Said[];
}

/** By a key that names the place and the sender. */
export async function loadSeries(db: Db, botId: number): Promise<Map<string, Series>> {
  const rows = await db.rows<{ key: string; series: Series }>(
    sql`select key, series from telegram_series where bot_id = ${botId}`,
  );
  return new Map(rows.map(({ key, series }) => [key, series]));
}

export async function saveSeries(db: Db, botId: number, key: string, series: Series): Promise<void> {
  await db.rows(sql`
    insert into telegram_series (bot_id, key, user_id, series) values (${botId}, ${key}, ${series.userId}, ${json(series)})
    on conflict (bot_id, key) do update set user_id = excluded.user_id, series = excluded.series, updated_at = now()`);
}

export async function deleteSeries(db: Db, botId: number, key: string): Promise<void> {
  await db.rows(sql`delete from telegram_series where bot_id = ${botId} and key = ${key}`);
}

/** Deletes and returns those that have not grown for `ms`, under this token or an earlier one. */
export async function expireSeries(db: Db, ms: number): Promise<Series[]> {
  const rows = await db.rows<{ series: Series }>(
    sql`delete from telegram_series where updated_at < now() - make_interval(secs => ${ms / 1000}) returning series`,
  );
  return rows.map(({ series }) => series);
}
