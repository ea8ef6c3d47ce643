import type { Message } from 'grammy/types';
import { type Db, json, sql } from '../../platform/db/database.ts';
import { isPrivate } from '../addresses.ts';
import type { MessageArrival } from './arrival.ts';

// An album, a long paste or a set of forwards comes as a series of messages, and nothing marks the last.

const LONGEST_MESSAGE = 4096;
/** Telegram's apps cut a paste at a break anywhere in the second half of a full message. */
const SHORTEST_PIECE = 2000;
const SECONDS_APART = 2;
const ALBUM_WAIT_MS = 2000;
const WAIT_MS = 1000;

function mayBeCut({ text = '' }: Message): boolean {
  return text.length >= SHORTEST_PIECE;
}

function isSoonAfter(previous: Message, next: Message): boolean {
  return next.from?.id === previous.from?.id && next.date - previous.date <= SECONDS_APART;
}

export function continuesPaste(previous: Message, next: Message): boolean {
  return mayBeCut(previous) && next.text !== undefined && isSoonAfter(previous, next);
}

/** Whether two messages that follow each other in a chat were sent as one. */
export function belongTogether(previous: Message, next: Message): boolean {
  if (next.media_group_id && next.media_group_id === previous.media_group_id) return true;
  // More than ten photos come as several albums.
  const related = previous.forward_origin ?? next.forward_origin ?? (previous.media_group_id && next.media_group_id);
  return (Boolean(related) && isSoonAfter(previous, next)) || continuesPaste(previous, next);
}

/** How long to wait for more after `message`. An ordinary one waits for nothing. */
export function waitAfter(message: Message): number {
  if (message.media_group_id) return ALBUM_WAIT_MS;
  return message.forward_origin || mayBeCut(message) ? WAIT_MS : 0;
}

/** What joins `message` to the next. Nothing does if it has the full length, since it was then cut within a line. */
export function separatorAfter({ text = '' }: Message): string {
  return text.length >= LONGEST_MESSAGE ? '' : '\n';
}

/** Someone's latest series in one place. It is stored, so that a restart in the middle of it loses nothing. */
interface Series {
  userId: string;
  last: MessageArrival;
  /** Whether any of its messages addresses the bot. */
  addressed: boolean;
  /** Its messages that are kept out of the inbox until a later one addresses the bot. */
  withheld: MessageArrival[];
}

/** Whether later messages may belong to the series. Ordinary talk in a group does not count, so it is never stored. */
export function mayContinue({ last, addressed }: Series): boolean {
  return waitAfter(last.message) > 0 || (addressed && !isPrivate(last.place));
}

/** The key names the place and the sender. */
export type SeriesByKey = Map<string, Series>;

export async function loadSeries(db: Db, botId: number): Promise<SeriesByKey> {
  const rows = await db.rows<{ key: string; series: Series }>(
    sql`select key, series from telegram_series where bot_id = ${botId}`,
  );
  return new Map(rows.map(({ key, series }) => [key, series]));
}

/** Writes what has changed since `stored` was loaded. Only a series that may continue is kept. */
export async function saveSeries(db: Db, botId: number, latest: SeriesByKey, stored: SeriesByKey): Promise<void> {
  for (const [key, series] of latest) {
    if (series === stored.get(key)) continue;
    if (mayContinue(series)) {
      await db.rows(sql`
        insert into telegram_series (bot_id, key, user_id, series) values (${botId}, ${key}, ${series.userId}, ${json(series)})
        on conflict (bot_id, key) do update set user_id = excluded.user_id, series = excluded.series, updated_at = now()`);
    } else if (stored.has(key))
      await db.rows(sql`delete from telegram_series where bot_id = ${botId} and key = ${key}`);
  }
}

/** Deletes and returns the series that have not grown for `ms`, also those of a bot that hango used before. */
export async function expireSeries(db: Db, ms: number): Promise<Series[]> {
  const rows = await db.rows<{ series: Series }>(
    sql`delete from telegram_series where updated_at < now() - make_interval(secs => ${ms / 1000}) returning series`,
  );
  return rows.map(({ series }) => series);
}
