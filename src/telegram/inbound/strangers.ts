import type { User } from 'grammy/types';
import { LRUCache } from 'lru-cache';
import { joinByInvite } from '../../core/chat/joining.ts';
import { explain, wordsIn } from '../../core/words/index.ts';
import { type Db, throughOutage } from '../../platform/db/database.ts';
import { isPrivate, senderOf } from '../addresses.ts';
import type { BotContext } from '../bot.ts';
import type { Arrival, CommandArrival } from './arrival.ts';
import { markSeen } from './inbox.ts';

/** All strangers together get this many replies in the period, and none gets the same one twice. */
const MAX_REPLIES = 60;
const PERIOD_MS = 600_000;

/** Answers people who have no account. An invite is redeemed at once, so that its sender's next update is a member's. */
export class Strangers {
  readonly #replied = new LRUCache<string, true>({ max: MAX_REPLIES, ttl: PERIOD_MS, ttlAutopurge: true });

  constructor(private readonly context: BotContext) {}

  async receive(arrival: Arrival, user: User): Promise<void> {
    if (arrival.kind === 'command' && !isPrivate(arrival.place)) return;
    const isInvite = arrival.kind === 'command' && arrival.name === 'start' && arrival.argument;
    const text = isInvite ? await this.#join(arrival, user) : wordsIn(user.language_code).joining.stranger;
    const key = `${user.id} ${text}`;
    if (!text || this.#replied.has(key) || this.#replied.size >= MAX_REPLIES) return;
    this.#replied.set(key, true);
    // Not through the outbox: nothing is stored or tried again for a stranger.
    this.context.bot.sendDirectly(arrival.place, text, this.context.stopping).catch(() => {});
  }

  /** Resolves to the words of a refusal, or to undefined if they are in. */
  async #join(command: CommandArrival, user: User): Promise<string | undefined> {
    const { services, bot, stopping } = this.context;
    const profile = { name: user.first_name, language: user.language_code };
    const join = async (db: Db): Promise<boolean> => {
      const joined = await joinByInvite({ ...services, db }, senderOf(command), command.argument, profile);
      if (joined) await markSeen(db, bot.id, command.id);
      return joined;
    };
    try {
      const joined = await throughOutage(stopping, () => services.db.transaction(join));
      return joined ? undefined : wordsIn(profile.language).joining.badInvite;
    } catch (err) {
      if (stopping.aborted) throw err;
      services.log.error({ err }, 'an invite could not be redeemed');
      return explain(wordsIn(profile.language), 'internal_error');
    }
  }
}
