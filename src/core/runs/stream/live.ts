import { EventEmitter } from 'node:events';
import type { Run } from '../run.ts';
import type { Report } from './events.ts';

/** The reports of an attempt on this node, from which its followers read without the database. */
export interface Feed {
  attempt: number;
  reports: Report[];
  /** How many of them followers may have. */
  released: number;
  /** Set when the attempt is over: the run as it was stored, or null if another attempt has taken it over. */
  lastRun?: Run | null;
}

/** How long a feed stays after its attempt. A follower that is further behind reads the rest from the database. */
const LINGER_MS = 500;

/** Emits a run's id when there may be more to read of it. */
export class LiveRuns extends EventEmitter<Record<string, []>> {
  readonly #feeds = new Map<string, Feed>();

  constructor() {
    super();
    this.setMaxListeners(0);
  }

  feedOf(runId: string): Feed | undefined {
    return this.#feeds.get(runId);
  }

  open(runId: string, attempt: number): Feed {
    const feed: Feed = { attempt, reports: [], released: 0 };
    this.#feeds.set(runId, feed);
    return feed;
  }

  close(runId: string, feed: Feed, lastRun: Run | null): void {
    feed.lastRun = lastRun;
    this.emit(runId);
    setTimeout(() => this.#feeds.get(runId) === feed && this.#feeds.delete(runId), LINGER_MS).unref();
  }
}
