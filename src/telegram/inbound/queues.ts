import { setMaxListeners } from 'node:events';
import { Alarm } from '../../platform/alarm.ts';
import type { Place } from '../addresses.ts';
import { type Arrival, isMessage, type MessageArrival } from './arrival.ts';
import { belongTogether, waitAfter } from './series.ts';

/** One arrival, or the messages that were sent as one. */
export type ArrivalBatch = [Arrival, ...MessageArrival[]];

/** Never rejects. `interrupted` aborts when a stop from the batch's sender is queued behind it, or the node stops. */
type BatchHandler = (batch: ArrivalBatch, interrupted: AbortSignal) => Promise<void>;

interface Queue {
  /** The first of them is being handled. */
  arrivals: Arrival[];
  grown: Alarm;
  grownAt: number;
  interruption: AbortController;
  done: Promise<void>;
}

/** While polling fails, the rest of an album may be waiting at Telegram. Its first items wait this long for it. */
const OUTAGE_WAIT_MS = 30_000;

/** Whether `later` is a stop from the sender of `earlier`. In a group, nobody stops another's message on its way in. */
function stops(later: Arrival, earlier: Arrival): boolean {
  const isStop = later.kind === 'stop' || (later.kind === 'command' && later.name === 'stop');
  return isStop && isMessage(earlier) && earlier.senderId === later.senderId;
}

/** Hands arrivals to `handle`, in order within each place; places do not wait for each other. */
export class Queues {
  readonly #queues = new Map<string, Queue>();
  /** By a group's new id, the end of the queue under its old id. The new id's messages wait for that. */
  readonly #moves = new Map<number, Promise<void>>();
  #stopped = false;

  constructor(
    private readonly handle: BatchHandler,
    /** The poller's `listeningSince`. */
    private readonly listeningSince: () => number | undefined,
  ) {}

  /** What has been read from the inbox and is not handled yet. */
  get held(): Arrival[] {
    return [...this.#queues.values()].flatMap(({ arrivals }) => arrivals);
  }

  add(arrivals: Arrival[]): void {
    for (const arrival of arrivals) {
      const queue = this.#queueAt(arrival.place);
      // A message that /stop interrupts is answered "Stopped". The command then acts as the stop button does, which
      // does not add that nothing is running.
      const overtakes = arrival.kind === 'command' && queue.arrivals.some((earlier) => stops(arrival, earlier));
      queue.arrivals.push(overtakes ? { ...arrival, kind: 'stop' } : arrival);
      queue.grownAt = performance.now();
      queue.grown.ring();
      if (stops(arrival, queue.arrivals[0] ?? arrival)) queue.interruption.abort();
      if (arrival.kind === 'moved') {
        this.#moves.set(arrival.to, queue.done);
        void queue.done.then(() => this.#moves.delete(arrival.to));
      }
    }
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    const queues = [...this.#queues.values()];
    for (const { grown, interruption } of queues) {
      grown.ring();
      interruption.abort();
    }
    await Promise.all(queues.map(({ done }) => done));
  }

  #queueAt({ chatId, threadId }: Place): Queue {
    const key = `${chatId} ${threadId}`;
    const queue = this.#queues.get(key) ?? {
      arrivals: [],
      grown: new Alarm(),
      grownAt: 0,
      interruption: new AbortController(),
      // The work begins after `add` has returned, so that it sees all that arrived together.
      done: Promise.resolve().then((): Promise<void> => this.#work(key, queue)),
    };
    this.#queues.set(key, queue);
    return queue;
  }

  async #work(key: string, queue: Queue): Promise<void> {
    const { arrivals } = queue;
    for (let head = arrivals[0]; head; head = arrivals[0]) {
      await this.#moves.get(head.place.chatId);
      // A message that cannot be read goes on alone, and `handle` reports it.
      const batch: ArrivalBatch = isMessage(head)
        ? await this.#gather(queue, head).catch((): ArrivalBatch => [head])
        : [head];
      if (this.#stopped) break;
      queue.interruption = new AbortController();
      setMaxListeners(0, queue.interruption.signal);
      if (arrivals.some((later) => stops(later, batch[0]))) queue.interruption.abort();
      await this.handle(batch, queue.interruption.signal);
      arrivals.splice(0, arrivals.length, ...arrivals.filter((arrival) => !batch.includes(arrival)));
    }
    this.#queues.delete(key);
  }

  /** Waits for the rest of the series that `head` starts. In a group, other people's messages may come in between. */
  async #gather(queue: Queue, head: MessageArrival): Promise<ArrivalBatch> {
    const batch: ArrivalBatch = [head];
    let last = head;
    for (let index = 1; !this.#stopped; ) {
      const next = queue.arrivals[index];
      if (!next) {
        const waitMs = waitAfter(last.message);
        const quietSince = Math.max(queue.grownAt, this.listeningSince() ?? Infinity);
        const leftMs = Math.min(quietSince + waitMs, queue.grownAt + OUTAGE_WAIT_MS) - performance.now();
        if (waitMs === 0 || leftMs <= 0) break;
        await queue.grown.wait(Math.min(leftMs, waitMs));
        continue;
      }
      index++;
      if (next.kind === 'moved') break;
      if (next.senderId !== head.senderId) continue;
      if (!isMessage(next) || !belongTogether(last.message, next.message)) break;
      batch.push(next);
      last = next;
    }
    return batch;
  }
}
