import { setTimeout as sleep } from 'node:timers/promises';
import { GrammyError, HttpError } from 'grammy';
import { LRUCache } from 'lru-cache';
import type { Log } from '../../platform/telemetry/log.ts';
import { isPrivate, type Place } from '../addresses.ts';
import { forGrammy, type GrammySignal } from '../bot.ts';
import { BotApiError, isApiError } from './errors.ts';

/** A message waits in the outbox. A preview, or a chat action such as the typing indicator, may be skipped. */
export type Priority = 'message' | 'preview' | 'action';

/** A call waits while there have been `calls` in the last `ms`, counting those `of` the kinds listed. */
interface Limit {
  calls: number;
  ms: number;
  of: Priority[];
}

type Limits = Record<Priority, Limit[]>;

/** A preview is a message in a group, and a draft in a private chat. */
const MESSAGES: Priority[] = ['message', 'preview'];
const DRAFTS: Priority[] = ['preview', 'action'];
const DRAFT_LIMITS: Limit[] = [
  { calls: 6, ms: 3000, of: DRAFTS },
  { calls: 40, ms: 30_500, of: DRAFTS },
];

/**
 * Telegram allows about one message a second in a chat, 20 a minute in a group and 30 a second in all. A chat's drafts
 * and actions share 20 calls in 5 s and 40 in 30 s. Each window is a little longer here, for calls that arrive closer
 * together than they left. Previews stop short of the limits on messages, which keeps room for the answer.
 */
export const LIMITS = {
  private: { message: [{ calls: 3, ms: 3100, of: ['message'] }], preview: DRAFT_LIMITS, action: DRAFT_LIMITS },
  group: {
    message: [
      { calls: 3, ms: 3100, of: MESSAGES },
      { calls: 20, ms: 61_000, of: MESSAGES },
    ],
    preview: [
      { calls: 2, ms: 3100, of: MESSAGES },
      { calls: 17, ms: 61_000, of: MESSAGES },
    ],
    action: [
      { calls: 20, ms: 5500, of: ['action'] },
      { calls: 40, ms: 30_500, of: ['action'] },
    ],
  },
  overall: {
    message: [{ calls: 30, ms: 1100, of: MESSAGES }],
    preview: [{ calls: 20, ms: 1100, of: MESSAGES }],
    action: [],
  },
} satisfies Record<string, Limits>;

const REMEMBERED_MS = 61_000;

/** Counts recent calls against a set of limits, and says when the next may leave. */
export class Pacer {
  #recent: { at: number; priority: Priority }[] = [];
  readonly #heldUntil: Record<Priority, number> = { message: 0, preview: 0, action: 0 };

  constructor(private readonly limits: Limits) {}

  nextAt(priority: Priority): number {
    const openings = this.limits[priority].map(({ calls, ms, of }) => {
      const counted = this.#recent.filter((call) => of.includes(call.priority));
      return (counted.at(-calls)?.at ?? -Infinity) + ms;
    });
    return Math.max(...openings, this.#heldUntil.message, this.#heldUntil[priority]);
  }

  count(priority: Priority, now: number): void {
    this.#recent = [...this.#recent.filter(({ at }) => at > now - REMEMBERED_MS), { at: now, priority }];
  }

  /** Pauses calls of this priority. A pause on messages applies to every other call too, but not the other way round. */
  hold(priority: Priority, until: number): void {
    this.#heldUntil[priority] = Math.max(this.#heldUntil[priority], until);
  }
}

/** `signal` ends the wait for a turn. It never aborts a call that has left, whose outcome would then be unknown. */
export interface CallOptions {
  place: Place;
  priority: Priority;
  signal: AbortSignal;
  /** In place of the usual limit on one try. */
  timeoutMs?: number;
}

export type ApiRequest<T> = (signal: GrammySignal) => Promise<T>;

/** A preview's timeout is short because the run's answer waits for its last preview. */
const TIMEOUT_MS: Record<Priority, number> = { message: 30_000, preview: 3000, action: 3000 };
const FIRST_BACKOFF_MS = 250;
const LONGEST_BACKOFF_MS = 15_000;
/** A message counts as refused once it has failed for this long, and this often while its chat took other calls. */
const GIVE_UP = { afterMs: 600_000, failures: 3 };

/** Makes calls within Telegram's flood limits, with one pacer for each chat. */
export class RateLimiter {
  readonly #overall = new Pacer(LIMITS.overall);
  readonly #chats = new LRUCache<number, Pacer>({
    max: 10_000,
    memoMethod: (chatId) => new Pacer(isPrivate({ chatId }) ? LIMITS.private : LIMITS.group),
  });
  readonly #inFlight = new Set<AbortController>();

  constructor(private readonly log: Log) {}

  isReady(call: CallOptions): boolean {
    return this.#delay(call) <= 0;
  }

  /** Resolves when a call would leave at once. */
  async ready(call: CallOptions): Promise<void> {
    while (!this.isReady(call))
      await sleep(Math.max(0, Math.ceil(this.#delay(call))), undefined, { signal: call.signal });
  }

  /**
   * Throws a `BotApiError`. A message is tried again through flood control and outages; a preview would be stale by then.
   * `isChatUp` tells an outage from a message that Telegram always fails on, which would block its chat for good.
   */
  async paced<T>(call: CallOptions, request: ApiRequest<T>, isChatUp?: () => Promise<boolean>): Promise<T> {
    const { place, priority, signal } = call;
    const startedAt = performance.now();
    let failuresAlone = 0;
    for (let backoffMs = FIRST_BACKOFF_MS; ; backoffMs = Math.min(backoffMs * 2, LONGEST_BACKOFF_MS)) {
      // Another call may take the turn before this one resumes, hence the loop.
      while (!this.isReady(call)) await this.ready(call);
      signal.throwIfAborted();
      for (const pacer of [this.#overall, this.#chats.memo(place.chatId)]) pacer.count(priority, performance.now());
      try {
        return await this.unpaced(priority, request, call.timeoutMs);
      } catch (error) {
        if (!isApiError(error, 'throttled', 'unavailable')) throw error;
        this.#chats.memo(place.chatId).hold(priority, performance.now() + (error.retryAfterMs ?? backoffMs));
        if (priority !== 'message') throw error;
        if (backoffMs === FIRST_BACKOFF_MS) this.log.warn({ reason: error.message }, 'a Telegram message is delayed');
        const isSuspect = error.kind === 'unavailable' && performance.now() - startedAt > GIVE_UP.afterMs;
        failuresAlone = isSuspect && (await isChatUp?.()) ? failuresAlone + 1 : 0;
        if (failuresAlone < GIVE_UP.failures) continue;
        error.kind = 'refused';
        throw error;
      }
    }
  }

  /** One try that does not wait for a turn. Throws a `BotApiError`. */
  async unpaced<T>(priority: Priority, request: ApiRequest<T>, timeoutMs: number = TIMEOUT_MS[priority]): Promise<T> {
    const controller = new AbortController();
    const timer = setTimeout(() => controller.abort(), timeoutMs);
    this.#inFlight.add(controller);
    try {
      return await request(forGrammy(controller.signal));
    } catch (error) {
      // Any other error is hango's own, and waiting would not end it.
      throw error instanceof GrammyError || error instanceof HttpError ? new BotApiError(error) : error;
    } finally {
      clearTimeout(timer);
      this.#inFlight.delete(controller);
    }
  }

  abortCalls(): void {
    for (const controller of this.#inFlight) controller.abort();
  }

  #delay({ place, priority }: CallOptions): number {
    return (
      Math.max(this.#overall.nextAt(priority), this.#chats.memo(place.chatId).nextAt(priority)) - performance.now()
    );
  }
}
