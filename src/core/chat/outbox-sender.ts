import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { isOutage, reportTo } from '../../platform/db/database.ts';
import { startJob } from '../../platform/jobs.ts';
import { metrics } from '../../platform/telemetry/metrics.ts';
import { countFailedTry, type Delivery, nextDeliveries, saveProgress } from '../outbox/outbox.ts';
import type { Services } from '../runs/services.ts';
import { savePreview } from '../runs/stream/previews.ts';
import { finishDelivery } from './chats.ts';
import { dropUnreachable, setAside } from './undelivered.ts';

export interface SendResult {
  /**
   * `plain`: it was sent, but some of it without its formatting. `refused`: the channel took some of it in no form.
   * `unreachable`: the chat takes no messages. `moved`: the chat now has another address, so send it again.
   */
  outcome: 'sent' | 'plain' | 'refused' | 'unreachable' | 'moved';
  /** The channel's number for the last message that it sent, if it sent any. */
  lastMessageNumber?: number | undefined;
}

/**
 * Sends what is left of a delivery, and calls `save` between two of its messages. It waits out the channel's own
 * outages until `signal` aborts, so any other error that it throws counts against the delivery.
 */
export type Send = (
  delivery: Delivery,
  save: (progress: unknown) => Promise<void>,
  signal: AbortSignal,
) => Promise<SendResult>;

export interface OutboxSender {
  /** Goes on until nothing more can be sent, or `abort` is called. */
  finish(): Promise<void>;
  /** Starts no further message. Those that have left are still recorded. */
  abort(): void;
}

const SWEEP_MS = 1000;
/** After this many unexpected errors, a delivery is set aside so that its chat's next one can go. */
const MAX_TRIES = 3;
const RETRY_MS = 750;

type Sent = SendResult | { outcome: 'partial'; progress: unknown };

/**
 * By delivery id, what has been sent but is not in the database yet. It outlives a sender, because the outage that fails
 * the write also costs the node its lead, and the node's next sender must not send that message again.
 */
const unrecorded = new LRUCache<string, Sent>({ max: 10_000 });

/**
 * Sends the outbox to the chats whose address starts with `scheme`: each chat's in order, none waiting for another. A
 * delivery is deleted after it was sent, so a crash between the two sends its last message again, and loses nothing.
 */
export function startOutboxSender(services: Services, scheme: string, send: Send): OutboxSender {
  const { db, log } = services;
  const sendingByChat = new Map<string, Promise<void>>();
  const stopping = new AbortController();
  const { signal } = stopping;
  const report = reportTo(log, 'could not send from the outbox');
  const job = startJob(services, { name: 'reading the outbox', everyMs: SWEEP_MS, wakeOn: 'delivery', run: round });

  async function round(): Promise<void> {
    // Copied before the query, whose result may still hold a delivery that is finished while it runs.
    const busy = new Set(sendingByChat.keys());
    for (const delivery of await nextDeliveries(db, scheme)) {
      if (!busy.has(delivery.chatId) && !signal.aborted) sendingByChat.set(delivery.chatId, attempt(delivery));
    }
  }

  async function attempt(delivery: Delivery): Promise<void> {
    try {
      await record(delivery, unrecorded.get(delivery.id) ?? (await sendAndCount(delivery)));
      job.wake();
    } catch (error) {
      if (!signal.aborted) await countFailure(delivery, error).catch(report);
    } finally {
      sendingByChat.delete(delivery.chatId);
    }
  }

  async function sendAndCount(delivery: Delivery): Promise<SendResult> {
    const result = await send(delivery, (progress) => record(delivery, { outcome: 'partial', progress }), signal);
    if (result.outcome !== 'moved') countOutcome(delivery, result.outcome);
    return result;
  }

  async function record(delivery: Delivery, sent: Sent): Promise<void> {
    const { id, payload } = delivery;
    if (sent.outcome === 'moved') return;
    unrecorded.set(id, sent);
    // The run's preview has become the question, so what the run says after the answer needs a message of its own.
    if (payload.type === 'question' && sent.outcome !== 'partial') await savePreview(db, payload.run_id, null);
    if (sent.outcome === 'partial') await saveProgress(db, id, sent.progress);
    else if (sent.outcome === 'unreachable') await dropUnreachable(services, delivery);
    else if (sent.outcome === 'refused') await setAside(services, delivery);
    else await finishDelivery(db, delivery, sent.lastMessageNumber);
    if (unrecorded.get(id) === sent) unrecorded.delete(id);
  }

  async function countFailure(delivery: Delivery, error: unknown): Promise<void> {
    report(error);
    if (isOutage(error)) return;
    if ((await countFailedTry(db, delivery.id)) < MAX_TRIES) {
      await sleep(RETRY_MS, undefined, { signal }).catch(() => {});
    } else {
      await setAside(services, delivery);
      unrecorded.delete(delivery.id);
      countOutcome(delivery, 'failed');
    }
    job.wake();
  }

  function countOutcome({ id }: Delivery, outcome: SendResult['outcome'] | 'failed'): void {
    metrics.telegramDeliveries.add(1, { outcome });
    if (outcome !== 'sent' && outcome !== 'plain') log.warn({ delivery_id: id, outcome }, 'a message was not sent');
  }

  async function finish(): Promise<void> {
    await job.stop();
    do {
      await Promise.all(sendingByChat.values());
      await round().catch(report);
    } while (sendingByChat.size > 0);
  }

  return { finish, abort: () => stopping.abort() };
}
