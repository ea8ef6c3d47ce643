import type { Update } from 'grammy/types';
import { LRUCache } from 'lru-cache';
import { personAt } from '../../core/accounts/spaces.ts';
import { openChat } from '../../core/chat/chats.ts';
import { deliver } from '../../core/outbox/outbox.ts';
import type { Services } from '../../core/runs/services.ts';
import { explain, wordsIn } from '../../core/words/index.ts';
import { type Db, reportTo, throughOutage } from '../../platform/db/database.ts';
import { addressOf, isPrivate, type Place, topicOf } from '../addresses.ts';
import { type Bot, forGrammy } from '../bot.ts';
import { type Arrival, type Identity, isAddressed, isSaid, readUpdate, type Said, senderOf } from './arrival.ts';
import { Door } from './door.ts';
import { belongTogether, continuesPaste, patienceAfter } from './fragments.ts';
import { markSeen, storeArrivals } from './inbox.ts';
import { actorAt } from './sender.ts';
import { deleteSeries, expireSeries, loadSeries, type Series, saveSeries } from './series.ts';

/** How long a series is kept after its last message, counting only time in which more could have arrived. */
const REMEMBER_MS = 10_000;

/** Whether later messages may belong to it. Ordinary talk in a group does not count, so it is never stored. */
function mayContinue({ last, addressed }: Series): boolean {
  return patienceAfter(last.message) > 0 || (addressed && !isPrivate(last.place));
}

/** Decides which updates enter the inbox: what known people say to the bot, and nothing else. */
export class Intake {
  /** Whether the database may hold a series, which `forgetOld` has yet to delete. */
  hasSeries = true;
  /** For an item that comes very late: whether its album addressed the bot, by the album's id. */
  readonly #endedAlbums = new LRUCache<string, boolean>({ max: 1000 });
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
    try {
      await this.#store(updates, me);
    } catch (error) {
      if (this.stopping.aborted) throw error;
      // Telegram would send the same updates again for a day, and nothing that came after them.
      for (const update of updates) await this.#store([update], me).catch((err) => this.#giveUp(update, me, err));
    }
  }

  /** Deletes the series that are over. Telegram has had nothing more for the `listeningMs` up to now. Never rejects. */
  async forgetOld(listeningMs: number): Promise<void> {
    const { db, log } = this.services;
    if (!this.hasSeries) return;
    try {
      if (listeningMs >= REMEMBER_MS) for (const series of await expireSeries(db, REMEMBER_MS)) this.#end(series);
      this.hasSeries = (await loadSeries(db, this.bot.id)).size > 0;
    } catch (error) {
      reportTo(log, 'could not delete old Telegram messages')(error);
    }
  }

  /** Storing the same updates again changes nothing, so a crash between the writes is harmless. */
  async #store(updates: Update[], me: Identity): Promise<void> {
    const stored = await this.#query((db) => loadSeries(db, me.id));
    const latest = new Map(stored);
    const kept: Arrival[] = [];
    for (const update of updates) kept.push(...(await this.#sift(update, me, latest)));
    if (kept.length > 0) await this.#query((db) => storeArrivals(db, me.id, kept));

    this.hasSeries ||= stored.size > 0;
    for (const [key, series] of latest) {
      if (series === stored.get(key)) continue;
      if (mayContinue(series)) {
        this.hasSeries = true;
        await this.#query((db) => saveSeries(db, me.id, key, series));
      } else if (stored.has(key)) await this.#query((db) => deleteSeries(db, me.id, key));
    }
    for (const said of kept.filter(isSaid)) await this.#tellIfIncomplete(said);
  }

  async #sift(update: Update, me: Identity, latest: Map<string, Series>): Promise<Arrival[]> {
    const arrival = readUpdate(update, me);
    if (!arrival) return [];
    if (arrival.kind === 'moved') return [arrival];
    const person = await this.#query((db) => personAt(db, addressOf(arrival.senderId)));
    if (!person) {
      const sender = senderOf(update);
      if (sender && (arrival.kind !== 'message' || isAddressed(arrival, me))) await this.#door.receive(arrival, sender);
      return [];
    }
    const { message, callback_query: press } = update;
    // This only ends the button's spinner.
    if (press) this.bot.api.answerCallbackQuery(press.id, {}, forGrammy(this.stopping)).catch(() => {});

    const { id, place, senderId } = arrival;
    const key = `${place.chatId} ${place.threadId} ${senderId}`;
    const previous = latest.get(key);
    // A piece of a paste may happen to start with a slash.
    const isPiece =
      previous && /\s/.test(message?.text ?? '') && message && continuesPaste(previous.last.message, message);
    const said: Arrival = isPiece ? { kind: 'message', id, place, senderId, message } : arrival;
    if (!isSaid(said)) return [arrival];

    // In a group, any part of a series addresses the whole of it.
    const series = previous && belongTogether(previous.last.message, said.message) ? previous : undefined;
    if (previous && !series) this.#end(previous);
    const addressed = series?.addressed || isAddressed(said, me) || this.#wasAddressed(said) === true;
    // After a crash, Telegram repeats the updates that it had not been told of.
    const parts = [...(series?.withheld.filter((part) => part.id !== id) ?? []), said];
    latest.set(key, { userId: person.userId, last: said, addressed, withheld: addressed ? [] : parts });
    return addressed ? parts : [];
  }

  #end({ last, addressed }: Pick<Series, 'last' | 'addressed'>): void {
    const album = last.message.media_group_id;
    if (album) this.#endedAlbums.set(album, addressed);
  }

  /** Undefined unless `said` is an item of an album that was taken to be over. */
  #wasAddressed({ message }: Said): boolean | undefined {
    return this.#endedAlbums.get(message.media_group_id ?? '');
  }

  async #tellIfIncomplete(said: Said): Promise<void> {
    if (this.#wasAddressed(said) !== false) return;
    this.#end({ last: said, addressed: true });
    await this.#tellSender(said, 'album_incomplete');
  }

  async #giveUp(update: Update, me: Identity, err: unknown): Promise<void> {
    if (this.stopping.aborted) throw err;
    // If this fails too, the fault is the database's, and the update stays with Telegram.
    await this.#query((db) => markSeen(db, me.id, update.update_id));
    const { log } = this.services;
    log.error({ err, update_id: update.update_id }, 'gave up on a Telegram update');
    try {
      const arrival = readUpdate(update, me);
      if (arrival && arrival.kind !== 'moved' && (!isSaid(arrival) || isAddressed(arrival, me)))
        await this.#tellSender(arrival, 'internal_error');
    } catch (error) {
      log.warn({ err: error, update_id: update.update_id }, 'could not tell the sender of a Telegram update');
    }
  }

  /** `code` names one of the catalog's failures. */
  #tellSender({ senderId, place }: { senderId: number; place: Place }, code: string): Promise<void> {
    return this.#query(async (db) => {
      const actor = await actorAt(db, senderId, place);
      if (!actor) return;
      const { id: chatId } = await openChat(db, actor, topicOf(place));
      const text = explain(wordsIn(actor.language), code);
      await deliver(this.services, { userId: actor.userId, chatId }, { type: 'text', text });
    });
  }

  #query<T>(work: (db: Db) => Promise<T>): Promise<T> {
    return throughOutage(this.stopping, () => work(this.services.db));
  }
}
