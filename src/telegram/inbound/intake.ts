import type { Update } from 'grammy/types';
import { LRUCache } from 'lru-cache';
import { personAt } from '../../accounts/spaces.ts';
import { throughOutage } from '../../db/database.ts';
import type { Services } from '../../runs/services.ts';
import { addressOf } from '../place.ts';
import { type Arrival, type Identity, isAddressed, readUpdate, type Said, senderOf } from './arrival.ts';
import { type Bot, forGrammy } from './bot.ts';
import { Door } from './door.ts';
import { belongTogether, continuesPaste } from './fragments.ts';
import { storeArrivals } from './inbox.ts';

const REMEMBER_MS = 10_000;

/** Someone's latest messages in one place, which were sent as one. */
interface Series {
  last: Said;
  addressed: boolean;
  /** Kept in memory only, in case a later part addresses the bot. */
  withheld: Said[];
}

/** Decides which updates are stored: what known people say to the bot, and nothing else. */
export class Intake {
  readonly #series = new LRUCache<string, Series>({ max: 1000, ttl: REMEMBER_MS, ttlAutopurge: true });
  readonly #door: Door;

  constructor(
    private readonly services: Services,
    private readonly bot: Bot,
    private readonly stopping: AbortSignal,
  ) {
    this.#door = new Door(services, bot, stopping);
  }

  /** Once this resolves, the updates may be acknowledged. */
  async take(updates: Update[]): Promise<void> {
    const me = { id: this.bot.id, username: await this.bot.username() };
    const kept: Arrival[] = [];
    for (const update of updates) kept.push(...(await this.#sift(update, me)));
    if (kept.length > 0) await throughOutage(this.stopping, () => storeArrivals(this.services.db, me.id, kept));
  }

  async #sift(update: Update, me: Identity): Promise<Arrival[]> {
    const arrival = readUpdate(update, me);
    if (!arrival) return [];
    if (arrival.kind === 'moved') return [arrival];
    const address = addressOf(arrival.senderId);
    if (!(await throughOutage(this.stopping, () => personAt(this.services.db, address)))) {
      const sender = senderOf(update);
      if (sender && (arrival.kind !== 'message' || isAddressed(arrival, me))) await this.#door.receive(arrival, sender);
      return [];
    }
    const { message, callback_query: press } = update;
    // This only ends the button's spinner.
    if (press) this.bot.api.answerCallbackQuery(press.id, {}, forGrammy(this.stopping)).catch(() => {});

    const { id, place, senderId } = arrival;
    const key = `${place.chatId} ${place.threadId} ${senderId}`;
    if (arrival.kind === 'message') return this.#follow(key, arrival, me);
    // A piece of a paste may happen to start with a slash.
    const previous = this.#series.get(key)?.last.message;
    if (previous && message && /\s/.test(message.text ?? '') && continuesPaste(previous, message))
      return this.#follow(key, { kind: 'message', id, place, senderId, message }, me);
    return [arrival];
  }

  /** In a group, any part of a series addresses the whole of it. */
  #follow(key: string, said: Said, me: Identity): Said[] {
    const latest = this.#series.get(key);
    const series = latest && belongTogether(latest.last.message, said.message) ? latest : undefined;
    const addressed = series?.addressed || isAddressed(said, me);
    const parts = [...(series?.withheld ?? []), said];
    this.#series.set(key, { last: said, addressed, withheld: addressed ? [] : parts });
    return addressed ? parts : [];
  }
}
