import type { Update } from 'grammy/types';
import { LRUCache } from 'lru-cache';
import { personAt } from '../../core/accounts/spaces.ts';
import { actInChat } from '../../core/chat/incoming.ts';
import { explain } from '../../core/words/index.ts';
import { type Db, reportTo, throughOutage } from '../../platform/db/database.ts';
import { addressOf, type Place, senderOf } from '../addresses.ts';
import { type BotContext, type BotIdentity, forGrammy } from '../bot.ts';
import { type Arrival, isAddressed, isMessage, type MessageArrival, readUpdate } from './arrival.ts';
import { markSeen, storeArrivals } from './inbox.ts';
import {
  belongTogether,
  continuesPaste,
  expireSeries,
  loadSeries,
  mayContinue,
  type SeriesByKey,
  saveSeries,
} from './series.ts';
import { Strangers } from './strangers.ts';

/** How long a series is kept after its last message, counting only time in which more could have arrived. */
const REMEMBER_MS = 10_000;

/** Decides which updates enter the inbox: what known people say to the bot, and nothing else. */
export class Intake {
  /** Whether the database may hold a series, which `forgetOld` has yet to delete. */
  hasSeries = true;
  /** By album id, whether an album whose series is over addressed the bot. An item may still come very late. */
  readonly #endedAlbums = new LRUCache<string, boolean>({ max: 1000 });
  readonly #strangers: Strangers;

  constructor(private readonly context: BotContext) {
    this.#strangers = new Strangers(context);
  }

  /** Once this resolves, the updates may be acknowledged. */
  async take(updates: Update[]): Promise<void> {
    const me = await this.context.bot.identity();
    try {
      await this.#store(updates, me);
    } catch (error) {
      if (this.context.stopping.aborted) throw error;
      // Find the update that fails, and skip it. Otherwise Telegram would repeat these for a day, and send nothing newer.
      for (const update of updates) await this.#store([update], me).catch((err) => this.#giveUp(update, me, err));
    }
  }

  /** Deletes the series that are over. `listeningMs` is how long polling has worked without a break. Never rejects. */
  async forgetOld(listeningMs: number): Promise<void> {
    const { db, log } = this.context.services;
    if (!this.hasSeries) return;
    try {
      const expired = listeningMs >= REMEMBER_MS ? await expireSeries(db, REMEMBER_MS) : [];
      for (const { last, addressed } of expired) this.#rememberAlbum(last, addressed);
      this.hasSeries = (await loadSeries(db, this.context.bot.id)).size > 0;
    } catch (error) {
      reportTo(log, 'could not delete old Telegram messages')(error);
    }
  }

  /** Storing the same updates again changes nothing, so a crash between the writes is harmless. */
  async #store(updates: Update[], me: BotIdentity): Promise<void> {
    const stored = await this.#query((db) => loadSeries(db, me.id));
    const latest = new Map(stored);
    const kept: Arrival[] = [];
    for (const update of updates) kept.push(...(await this.#admit(update, me, latest)));
    if (kept.length > 0) await this.#query((db) => storeArrivals(db, me.id, kept));
    this.hasSeries ||= [...latest.values()].some(mayContinue);
    await this.#query((db) => saveSeries(db, me.id, latest, stored));
    for (const item of kept.filter(isMessage)) {
      if (this.#wasAddressed(item) !== false) continue;
      // This item addresses the bot, but came so late that the earlier items of its album have been deleted.
      this.#rememberAlbum(item, true);
      await this.#tell(item, 'album_incomplete');
    }
  }

  /** What `update` adds to the inbox. `latest` holds each sender's series, and is brought up to date. */
  async #admit(update: Update, me: BotIdentity, latest: SeriesByKey): Promise<Arrival[]> {
    const arrival = readUpdate(update, me);
    if (!arrival) return [];
    if (arrival.kind === 'moved') return [arrival];
    const person = await this.#query((db) => personAt(db, addressOf(arrival.senderId)));
    if (!person) {
      if (arrival.from && isAddressed(arrival, me)) await this.#strangers.receive(arrival, arrival.from);
      return [];
    }
    const { message, callback_query: press } = update;
    // Answering a press only ends the button's spinner.
    if (press) this.context.bot.api.answerCallbackQuery(press.id, {}, forGrammy(this.context.stopping)).catch(() => {});

    const { id, place, senderId, from } = arrival;
    const key = `${place.chatId} ${place.threadId} ${senderId}`;
    const previous = latest.get(key);
    // A piece of a long paste may happen to start with a slash, and is then no command.
    const isPiece =
      previous && /\s/.test(message?.text ?? '') && message && continuesPaste(previous.last.message, message);
    const current: Arrival = isPiece ? { kind: 'message', id, place, senderId, from, message } : arrival;
    if (!isMessage(current)) return [arrival];

    // In a group, a whole series is meant for the bot if any of its messages is.
    const series = previous && belongTogether(previous.last.message, current.message) ? previous : undefined;
    if (previous && !series) this.#rememberAlbum(previous.last, previous.addressed);
    const addressed = series?.addressed || isAddressed(current, me) || this.#wasAddressed(current) === true;
    // After a crash, Telegram repeats unacknowledged updates, so this one may be among the withheld already.
    const parts = [...(series?.withheld.filter((part) => part.id !== id) ?? []), current];
    latest.set(key, { userId: person.userId, last: current, addressed, withheld: addressed ? [] : parts });
    return addressed ? parts : [];
  }

  #rememberAlbum({ message }: MessageArrival, addressed: boolean): void {
    if (message.media_group_id) this.#endedAlbums.set(message.media_group_id, addressed);
  }

  /** Whether the album of a late item addressed the bot. Undefined unless its series has been deleted already. */
  #wasAddressed({ message }: MessageArrival): boolean | undefined {
    return this.#endedAlbums.get(message.media_group_id ?? '');
  }

  /** Skips an update that cannot be stored, and tells its sender. */
  async #giveUp(update: Update, me: BotIdentity, err: unknown): Promise<void> {
    const { services, stopping } = this.context;
    if (stopping.aborted) throw err;
    // If this fails too, the fault is the database's, and the update stays with Telegram.
    await this.#query((db) => markSeen(db, me.id, update.update_id));
    services.log.error({ err, update_id: update.update_id }, 'gave up on a Telegram update');
    try {
      const arrival = readUpdate(update, me);
      if (arrival && arrival.kind !== 'moved' && isAddressed(arrival, me)) await this.#tell(arrival, 'internal_error');
    } catch (error) {
      services.log.warn({ err: error, update_id: update.update_id }, 'could not tell the sender of a Telegram update');
    }
  }

  #tell(arrival: { senderId: number; place: Place }, failureCode: string): Promise<void> {
    const { services } = this.context;
    return this.#query(() => actInChat(services, senderOf(arrival), async ({ words }) => explain(words, failureCode)));
  }

  #query<T>(work: (db: Db) => Promise<T>): Promise<T> {
    return throughOutage(this.context.stopping, () => work(this.context.services.db));
  }
}
