import type { Services } from '../../core/runs/services.ts';
import { explain, wordsIn } from '../../core/words/index.ts';
import { type Database, isOutage } from '../../platform/db/database.ts';
import type { Job } from '../../platform/jobs.ts';
import { type Bot, forGrammy } from '../bot.ts';
import { type Arrival, isAddressed, readUpdate } from './arrival.ts';

const CHECK_MS = 2000;

interface Backlog {
  /** Whether this node is the one to poll and has no poll open. Telegram allows only one at a time. */
  isStalled: boolean;
  /** What is in the inbox and has not been handled. */
  held: Arrival[];
}

/**
 * While PostgreSQL cannot write, updates wait at Telegram or in the inbox. This job tells each chat so, once. It sends
 * directly, because the outbox cannot be written either.
 */
export function unwritableNotices({ db, log }: Services & { db: Database }, bot: Bot, backlog: () => Backlog): Job {
  /** The waiting updates whose chats have been told. */
  let told = new Set<number>();
  const report = (err: unknown): void => log.debug({ err }, 'could not tell a Telegram chat that it has to wait');

  async function notify(stopping: AbortSignal): Promise<void> {
    if ((!backlog().isStalled && backlog().held.length === 0) || !(await isUnwritable(db))) return;
    const me = await bot.identity();
    // Without an offset, this acknowledges nothing.
    const updates = backlog().isStalled ? await bot.api.getUpdates({ timeout: 0 }, forGrammy(stopping)) : [];
    const unstored = updates.flatMap((update) => readUpdate(update, me) ?? []).filter((each) => isAddressed(each, me));
    const waiting = [...backlog().held, ...unstored].filter(({ kind }) => kind === 'message' || kind === 'command');
    const toldChats = new Set(waiting.filter(({ id }) => told.has(id)).map(({ place }) => place.chatId));
    told = new Set(waiting.map(({ id }) => id));
    for (const { place, from } of waiting) {
      if (toldChats.has(place.chatId)) continue;
      toldChats.add(place.chatId);
      const text = explain(wordsIn(from?.language_code), 'database_unwritable');
      await bot.sendDirectly(place, text, stopping).catch(report);
    }
  }

  return { name: 'telling chats to wait', everyMs: CHECK_MS, run: (stopping) => notify(stopping).catch(report) };
}

function isUnwritable(db: Database): Promise<boolean> {
  return db.checkWritable().then(
    () => false,
    (error: unknown) => isOutage(error) && (error.reason === 'full' || error.reason === 'read_only'),
  );
}
