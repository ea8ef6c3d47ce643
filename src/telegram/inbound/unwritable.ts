// While PostgreSQL cannot write, the outbox cannot be used. Updates then wait, at Telegram or in the inbox, and their
// senders are told directly.

import type { Update } from 'grammy/types';
import type { Services } from '../../core/runs/services.ts';
import { explain, wordsIn } from '../../core/words/index.ts';
import { type Database, isOutage } from '../../platform/db/database.ts';
import { type RunningJob, startJob } from '../../platform/jobs.ts';
import { type Bot, forGrammy } from '../bot.ts';
import { type Arrival, type Identity, isAddressed, isSaid, readUpdate, senderOf } from './arrival.ts';

const LOOK_MS = 2000;

type Waiting = Arrival & { language: string | undefined };

interface Backlog {
  /** Whether this node is the one to poll and has no poll open. Telegram allows only one at a time. */
  isStalled(): boolean;
  held(): Arrival[];
}

/** Tells each chat once that its messages have to wait. */
export function startUnwritableNotices(
  { db, bus, log }: Services & { db: Database },
  bot: Bot,
  stopping: AbortSignal,
  backlog: Backlog,
): RunningJob {
  /** The waiting updates whose chats have been told. */
  let told = new Set<number>();

  async function look(): Promise<void> {
    if ((!backlog.isStalled() && backlog.held().length === 0) || !(await isUnwritable(db))) return;
    const me = { id: bot.id, username: await bot.username() };
    // Without an offset, this acknowledges nothing.
    const updates = backlog.isStalled() ? await bot.api.getUpdates({ timeout: 0 }, forGrammy(stopping)) : [];
    const waiting = [...backlog.held().map(withLanguage), ...requestsIn(updates, me)].filter(
      ({ kind }) => kind === 'message' || kind === 'command',
    );
    const toldChats = new Set(waiting.filter(({ id }) => told.has(id)).map(({ place }) => place.chatId));
    told = new Set(waiting.map(({ id }) => id));
    for (const { place, language } of waiting) {
      if (toldChats.has(place.chatId)) continue;
      toldChats.add(place.chatId);
      const text = explain(wordsIn(language), 'database_unwritable');
      await bot.api
        .sendMessage(place.chatId, text, { message_thread_id: place.threadId }, forGrammy(stopping))
        .catch(report);
    }
  }

  const report = (err: unknown): void => log.debug({ err }, 'could not tell a Telegram chat that it has to wait');
  return startJob({ bus, log }, { name: 'telling chats to wait', everyMs: LOOK_MS, run: () => look().catch(report) });
}

function isUnwritable(db: Database): Promise<boolean> {
  return db.checkWritable().then(
    () => false,
    (error: unknown) => isOutage(error) && (error.reason === 'full' || error.reason === 'read_only'),
  );
}

function withLanguage(arrival: Arrival): Waiting {
  return { ...arrival, language: isSaid(arrival) ? arrival.message.from?.language_code : undefined };
}

function requestsIn(updates: Update[], me: Identity): Waiting[] {
  return updates.flatMap((update) => {
    const arrival = readUpdate(update, me);
    if (!arrival || (isSaid(arrival) && !isAddressed(arrival, me))) return [];
    return { ...arrival, language: senderOf(update)?.language_code };
  });
}
