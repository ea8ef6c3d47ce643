import type { User } from 'grammy/types';
import { LRUCache } from 'lru-cache';
import { redeemInvite } from '../../core/accounts/codes.ts';
import { personAt } from '../../core/accounts/spaces.ts';
import { updateUser } from '../../core/accounts/users.ts';
import { openChat } from '../../core/chat/chats.ts';
import { welcome } from '../../core/chat/commands/index.ts';
import { deliver, forwardWaiting } from '../../core/outbox/outbox.ts';
import type { Services } from '../../core/runs/services.ts';
import { explain, wordsIn } from '../../core/words/index.ts';
import { type Db, throughOutage } from '../../platform/db/database.ts';
import { languageOf } from '../../platform/languages.ts';
import { addressOf, isPrivate, type Place, topicOf } from '../addresses.ts';
import { type Bot, forGrammy } from '../bot.ts';
import type { Arrival, Commanded } from './arrival.ts';
import { markSeen } from './inbox.ts';

const PLACEHOLDER_NAME = 'Admin';
/** All strangers together get this many replies in the period, and none gets the same one twice. */
const REPLIES = 60;
const PERIOD_MS = 600_000;

/** Where strangers arrive. An invite is redeemed on the spot, so that its sender's next update is a member's. */
export class Door {
  readonly #replied = new LRUCache<string, true>({ max: REPLIES, ttl: PERIOD_MS, ttlAutopurge: true });

  constructor(
    private readonly services: Services,
    private readonly bot: Bot,
    private readonly stopping: AbortSignal,
  ) {}

  async receive(arrival: Arrival, sender: User): Promise<void> {
    const { db, log } = this.services;
    const { place } = arrival;
    if (arrival.kind === 'command' && !isPrivate(place)) return;
    const words = wordsIn(sender.language_code);
    if (arrival.kind !== 'command' || arrival.name !== 'start' || !arrival.argument || !isPrivate(place))
      return this.#reply(place, sender, words.joining.stranger);
    try {
      const joined = await throughOutage(this.stopping, () => db.transaction((tx) => this.#join(tx, arrival, sender)));
      if (!joined) this.#reply(place, sender, words.joining.badInvite);
    } catch (err) {
      if (this.stopping.aborted) throw err;
      log.error({ err }, 'an invite could not be redeemed');
      this.#reply(place, sender, explain(words, 'internal_error'));
    }
  }

  async #join(db: Db, { id, place, argument }: Commanded, sender: User): Promise<boolean> {
    const address = addressOf(sender.id);
    const invited = await redeemInvite(db, argument, address);
    // An earlier try may have committed unheard.
    if (!invited) return (await personAt(db, address)) !== undefined;
    const profile = {
      name: invited.role === 'admin' && invited.name === PLACEHOLDER_NAME ? sender.first_name : invited.name,
      language: invited.language ?? languageOf(sender.language_code) ?? null,
    };
    await updateUser(db, invited, invited.userId, profile);
    const actor = { ...invited, ...profile };
    // Alerts go to the chat outside topics, so that one has to exist.
    await openChat(db, actor, '');
    const chat = await openChat(db, actor, topicOf(place));
    const text = welcome(actor, wordsIn(actor.language));
    await deliver({ ...this.services, db }, { userId: actor.userId, chatId: chat.id }, { type: 'text', text });
    await forwardWaiting(db, actor.userId, chat.id);
    await markSeen(db, this.bot.id, id);
    return true;
  }

  /** Not through the outbox: nothing is stored or tried again for a stranger. */
  #reply({ chatId, threadId }: Place, sender: User, text: string): void {
    const key = `${sender.id} ${text}`;
    if (this.#replied.has(key) || this.#replied.size >= REPLIES) return;
    this.#replied.set(key, true);
    this.bot.api.sendMessage(chatId, text, { message_thread_id: threadId }, forGrammy(this.stopping)).catch(() => {});
  }
}
