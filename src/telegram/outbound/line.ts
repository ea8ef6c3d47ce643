import { setTimeout as sleep } from 'node:timers/promises';
import { type Api, GrammyError, HttpError } from 'grammy';
import { LRUCache } from 'lru-cache';
import type { Log } from '../../platform/telemetry/log.ts';
import { isPrivate, type Place } from '../addresses.ts';
import { LIMITS, Pacer, type Priority } from './pacer.ts';
import { isTrouble, Trouble } from './trouble.ts';

/** grammY declares its signals with the types of a polyfill. */
export type Signal = Parameters<Api['getMe']>[0];

/** Who calls. `signal` ends the wait for a turn, never a call that has left: its outcome would be unknown. */
export interface Caller {
  place: Place;
  priority: Priority;
  signal: AbortSignal;
}

/** An answer waits for its run's last preview, so that has little time. */
const TIMEOUT_MS: Record<Priority, number> = { message: 30_000, preview: 3000, action: 3000 };
const FIRST_BACKOFF_MS = 250;
const LONGEST_BACKOFF_MS = 15_000;
/** After this long, a message that fails this many times in a row while its chat takes other calls is itself at fault. */
const SUSPICION = { afterMs: 600_000, failures: 3 };

/** Makes calls within Telegram's flood limits, with one pacer for each chat. */
export class Line {
  readonly #overall = new Pacer(LIMITS.overall);
  readonly #chats = new LRUCache<number, Pacer>({ max: 10_000 });
  readonly #inFlight = new Set<AbortController>();

  constructor(private readonly log: Log) {}

  isReady(caller: Caller): boolean {
    return this.#delay(caller) <= 0;
  }

  /** Resolves when a call would leave at once. */
  async ready(caller: Caller): Promise<void> {
    while (this.#delay(caller) > 0) await this.#wait(caller);
  }

  /**
   * Throws a `Trouble`. A message is tried again through flood control and outages; a preview would be stale by then.
   * `isChatUp` tells an outage from a message that Telegram always fails on, which would block its chat for good.
   */
  async call<T>(
    caller: Caller,
    request: (signal: Signal) => Promise<T>,
    isChatUp?: () => Promise<boolean>,
  ): Promise<T> {
    const { place, priority, signal } = caller;
    const startedAt = performance.now();
    let failuresAlone = 0;
    for (let backoffMs = FIRST_BACKOFF_MS; ; backoffMs = Math.min(backoffMs * 2, LONGEST_BACKOFF_MS)) {
      while (this.#delay(caller) > 0) await this.#wait(caller);
      signal.throwIfAborted();
      for (const pacer of [this.#overall, this.#pacerOf(place)]) pacer.count(priority, performance.now());
      try {
        return await this.unpaced(priority, request);
      } catch (error) {
        if (!isTrouble(error, 'throttled', 'unavailable')) throw error;
        this.#pacerOf(place).hold(priority, performance.now() + (error.retryAfterMs ?? backoffMs));
        if (priority !== 'message') throw error;
        if (backoffMs === FIRST_BACKOFF_MS) this.log.warn({ reason: error.message }, 'a Telegram message is delayed');
        const isSuspect = error.kind === 'unavailable' && performance.now() - startedAt > SUSPICION.afterMs;
        failuresAlone = isSuspect && (await isChatUp?.()) ? failuresAlone + 1 : 0;
        if (failuresAlone < SUSPICION.failures) continue;
        error.kind = 'refused';
        throw error;
      }
    }
  }

  /** One try of a call that is not a message. Throws a `Trouble`. */
  async unpaced<T>(priority: Priority, request: (signal: Signal) => Promise<T>): Promise<T> {
    const call = new AbortController();
    const timer = setTimeout(() => call.abort(), TIMEOUT_MS[priority]);
    this.#inFlight.add(call);
    try {
      return await request(call.signal as Signal);
    } catch (error) {
      // Any other error is hango's own, and waiting would not end it.
      throw error instanceof GrammyError || error instanceof HttpError ? new Trouble(error) : error;
    } finally {
      clearTimeout(timer);
      this.#inFlight.delete(call);
    }
  }

  hangUp(): void {
    for (const call of this.#inFlight) call.abort();
  }

  #wait(caller: Caller): Promise<void> {
    return sleep(Math.ceil(Math.max(0, this.#delay(caller))), undefined, { signal: caller.signal });
  }

  #delay({ place, priority }: Caller): number {
    return Math.max(this.#overall.nextAt(priority), this.#pacerOf(place).nextAt(priority)) - performance.now();
  }

  #pacerOf(place: Place): Pacer {
    const pacer = this.#chats.get(place.chatId) ?? new Pacer(isPrivate(place) ? LIMITS.private : LIMITS.group);
    this.#chats.set(place.chatId, pacer);
    return pacer;
  }
}
