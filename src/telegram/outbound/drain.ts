import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { moveGroup } from '../../core/accounts/spaces.ts';
import { finishDelivery } from '../../core/chat/chats.ts';
import { countFailedTry, type Delivery, nextDeliveries, saveProgress } from '../../core/outbox/outbox.ts';
import type { Services } from '../../core/runs/services.ts';
import { readPreview, savePreview } from '../../core/runs/stream/previews.ts';
import { type Db, isOutage, reportTo } from '../../platform/db/database.ts';
import { type RunningJob, startJob } from '../../platform/jobs.ts';
import { metrics } from '../../platform/telemetry/metrics.ts';
import { addressOf, isPrivate, placeOf, SCHEME } from '../addresses.ts';
import type { Messenger } from './messenger.ts';
import { type Outcome, type Sent, sendDelivery } from './send-delivery.ts';
import { previewIdIn } from './stream.ts';
import { isTrouble } from './trouble.ts';
import { giveUpOn, setAside } from './undelivered.ts';

type Write = () => Promise<void>;

const SWEEP_MS = 1000;
/** After this many unexpected errors, a delivery is set aside so that its chat's next can go. */
const MAX_TRIES = 3;
const RETRY_MS = 750;

/**
 * By delivery, what has been sent but not recorded yet. It outlives a drain, because the outage that fails the write
 * also costs the node its lead, and its next drain must not send that message again.
 */
const unrecordedIn = new WeakMap<Db, LRUCache<string, Write>>();

/** Sends the outbox: each chat's deliveries in order, and no chat waiting for another. */
export class Drain {
  readonly #busy = new Map<string, Promise<void>>();
  readonly #stopping = new AbortController();
  readonly #unrecorded: LRUCache<string, Write>;
  readonly #rounds: RunningJob;
  readonly #report: (error: unknown) => void;

  constructor(
    private readonly services: Services,
    private readonly messenger: Messenger,
    /** Resolves when no more previews of that run can appear. */
    private readonly endStream: (runId: string) => Promise<void>,
  ) {
    this.#unrecorded = unrecordedIn.get(services.db) ?? new LRUCache<string, Write>({ max: 10_000 });
    unrecordedIn.set(services.db, this.#unrecorded);
    this.#report = reportTo(services.log, 'could not send from the outbox');
    this.#rounds = startJob(services, { name: 'sending from the outbox', everyMs: SWEEP_MS, run: () => this.#round() });
  }

  readonly wake = (): void => this.#rounds.wake();

  /** Goes on until nothing more can be sent, or `abort` is called. */
  async finish(): Promise<void> {
    await this.#rounds.stop();
    do {
      await Promise.all(this.#busy.values());
      await this.#round().catch(this.#report);
    } while (this.#busy.size > 0);
  }

  /** No further message leaves. Those that have left are still recorded. */
  abort(): void {
    this.#stopping.abort();
  }

  async #round(): Promise<void> {
    // Taken before the read: a chat that is done meanwhile may still show the delivery that it has just sent.
    const busy = new Set(this.#busy.keys());
    for (const delivery of await nextDeliveries(this.services.db, SCHEME)) {
      const { chatId } = delivery;
      if (busy.has(chatId) || this.#stopping.signal.aborted) continue;
      this.#busy.set(chatId, this.#work(delivery));
    }
  }

  async #work(delivery: Delivery): Promise<void> {
    try {
      const write = this.#unrecorded.get(delivery.id);
      await (write ? this.#record(delivery.id, write) : this.#deliver(delivery));
      this.wake();
    } catch (error) {
      if (!this.#stopping.signal.aborted) await this.#countFailure(delivery, error).catch(this.#report);
    } finally {
      this.#busy.delete(delivery.chatId);
    }
  }

  /** An outage of Telegram never gets here, since the line waits it out. */
  async #countFailure(delivery: Delivery, error: unknown): Promise<void> {
    this.#report(error);
    if (isOutage(error)) return;
    if ((await countFailedTry(this.services.db, delivery.id)) < MAX_TRIES) {
      await sleep(RETRY_MS, undefined, { signal: this.#stopping.signal }).catch(() => {});
    } else {
      await setAside(this.services, delivery);
      this.#unrecorded.delete(delivery.id);
      this.#observe(delivery, 'failed');
    }
    this.wake();
  }

  async #deliver(delivery: Delivery): Promise<void> {
    const { db } = this.services;
    const { id, address, topic, payload } = delivery;
    let outcome: Outcome | 'unreachable';
    let lastMessageId: number | undefined;
    try {
      ({ outcome, lastMessageId } = await this.#send(delivery));
    } catch (error) {
      const movedTo = isTrouble(error, 'migrated') && error.newChatId ? addressOf(error.newChatId) : address;
      if (movedTo !== address && !isPrivate(placeOf(address, topic))) return moveGroup(db, address, movedTo);
      if (!isTrouble(error, 'unreachable', 'topic_gone')) throw error;
      outcome = 'unreachable';
    }
    this.#observe(delivery, outcome);
    await this.#record(id, async () => {
      // The preview has become the question, so what follows the answer needs a message of its own.
      if (payload.type === 'question') await savePreview(db, payload.run_id, null);
      if (outcome === 'unreachable') await giveUpOn(this.services, delivery);
      else if (outcome === 'refused') await setAside(this.services, delivery);
      else await finishDelivery(db, delivery, lastMessageId);
    });
  }

  #observe({ id }: Delivery, outcome: Outcome | 'unreachable' | 'failed'): void {
    metrics.telegramDeliveries.add(1, { outcome });
    if (outcome !== 'sent' && outcome !== 'plain')
      this.services.log.warn({ delivery_id: id, outcome }, 'Telegram did not take a message');
  }

  async #send(delivery: Delivery): Promise<Sent> {
    const { db } = this.services;
    const { id, payload } = delivery;
    const place = placeOf(delivery.address, delivery.topic);
    const runId = payload.type === 'question' ? payload.run_id : id;
    await this.endStream(runId);
    const mayHavePreview = payload.type !== 'text' && !isPrivate(place);
    return sendDelivery(delivery, {
      messenger: this.messenger,
      caller: { place, priority: 'message', signal: this.#stopping.signal },
      previewId: mayHavePreview ? previewIdIn(place, await readPreview(db, runId)) : undefined,
      save: (progress) => this.#record(id, () => saveProgress(db, id, progress)),
    });
  }

  async #record(id: string, write: Write): Promise<void> {
    this.#unrecorded.set(id, write);
    await write();
    if (this.#unrecorded.get(id) === write) this.#unrecorded.delete(id);
  }
}
