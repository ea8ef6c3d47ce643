import { reportTo, throughOutage } from '../../../platform/db/database.ts';
import type { Claim } from '../queue/claim.ts';
import type { Run } from '../run.ts';
import type { Services } from '../services.ts';
import type { Report } from '../stream/events.ts';
import type { Feed } from '../stream/live.ts';
import { type Batch, billDeleted, commitBatch, type Ending, type Progress } from './commit.ts';

type Rows = Pick<Batch, 'messages' | 'usage' | 'audit'>;

export interface JournalOwner {
  progress(ending: Ending | undefined): Progress;
  /** How long text may stay unstored. */
  batchMs(): number;
  /** A commit has failed for good: the attempt can write nothing more. */
  lost(error: unknown): void;
  /** Ends the wait for an absent database. */
  abandoned: AbortSignal;
}

/**
 * Gathers an attempt's writes, commits them one batch after another, and releases its reports to followers.
 * Followers get text before it is stored, since a `text-reset` takes it back after a crash. A tool call or a question
 * cannot be taken back, so it and all later reports wait for their commit.
 */
export class Journal {
  readonly #feed: Feed;
  #rows: Rows = { messages: [], usage: [], audit: [] };
  // Reports are numbered from 1. These are the last that is in a batch, that must wait for its commit, and that is stored.
  #batchedSeq = 0;
  #awaitedSeq = 0;
  #storedSeq = 0;
  #writing: Promise<Run | undefined> = Promise.resolve(undefined);
  #timer: NodeJS.Timeout | undefined;
  #announcing = false;
  #ended = false;

  constructor(
    private readonly services: Services,
    private readonly claim: Claim,
    private readonly owner: JournalOwner,
  ) {
    this.#feed = services.live.open(claim.id, claim.attempt);
  }

  add<Table extends keyof Rows>(table: Table, row: Rows[Table][number]): void {
    const rows: Rows[Table][number][] = this.#rows[table];
    // One statement cannot write a row twice, so a later version replaces the one that is still waiting.
    const waiting = rows.findIndex(({ id }) => id === row.id);
    rows[waiting < 0 ? rows.length : waiting] = row;
    this.#commitWithin();
  }

  report(report: Report): void {
    if (this.#ended) return;
    this.#feed.reports.push(report);
    this.#release();
    this.#commitWithin();
  }

  reportOnceStored(report: Report): void {
    this.#awaitedSeq = this.#feed.reports.length + 1;
    this.report(report);
    setImmediate(() => this.#commitInBackground());
  }

  /** Cancels the timed commit. What is waiting is stored with the next commit instead. */
  cancelTimer(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  /** Resolves when everything so far is stored. */
  async commit(): Promise<void> {
    await this.#enqueue(undefined);
  }

  /** The last commit. Resolves to the run as it was left, or to null if the attempt has lost it. */
  async end(ending: Ending | null): Promise<Run | null> {
    const written = ending && this.#enqueue(ending).catch(() => undefined);
    this.#ended = true;
    this.cancelTimer();
    const run = (await written) ?? null;
    if (!run) await this.#billIfDeleted();
    this.services.live.close(this.claim.id, this.#feed, run);
    return run;
  }

  async #billIfDeleted(): Promise<void> {
    const { db, log } = this.services;
    const { usage } = this.#rows;
    if (usage.length > 0) await billDeleted(db, this.claim, usage).catch(reportTo(log, 'could not store usage'));
  }

  #commitWithin(): void {
    this.#timer ??= setTimeout(() => this.#commitInBackground(), this.owner.batchMs());
  }

  #commitInBackground(): void {
    // `#write` has already passed any failure to `owner.lost`.
    this.commit().catch(() => {});
  }

  #enqueue(ending: Ending | undefined): Promise<Run | undefined> {
    if (!this.#ended) this.#writing = this.#writing.then(() => this.#write(ending));
    return this.#writing;
  }

  async #write(ending: Ending | undefined): Promise<Run | undefined> {
    // Once the attempt is ending, what is left goes into its last commit.
    if (this.#ended && !ending) return undefined;
    this.cancelTimer();
    const rows = this.#rows;
    const reports = this.#feed.reports.slice(this.#batchedSeq);
    const progressed = ending !== undefined || Object.values(rows).some((added) => added.length > 0);
    if (!progressed && reports.length === 0) return undefined;
    this.#rows = { messages: [], usage: [], audit: [] };
    this.#batchedSeq += reports.length;
    const progress = progressed ? this.owner.progress(ending) : null;
    const batch: Batch = { ...rows, reports, lastSeq: this.#batchedSeq, progress, ending };
    try {
      const run = await throughOutage(this.owner.abandoned, () => commitBatch(this.services, this.claim, batch));
      this.#storedSeq = batch.lastSeq;
      this.#release();
      this.services.bus.publish('run', this.claim.id);
      return run;
    } catch (error) {
      this.#rows.usage.push(...rows.usage);
      this.owner.lost(error);
      throw error;
    }
  }

  #release(): void {
    const feed = this.#feed;
    const first = feed.released === 0;
    feed.released = this.#awaitedSeq > this.#storedSeq ? Math.max(feed.released, this.#storedSeq) : feed.reports.length;
    // The first report leaves at once. Later ones that arrive together leave together, in one write to a socket.
    if (first) this.services.live.emit(this.claim.id);
    else if (!this.#announcing) {
      this.#announcing = true;
      setImmediate(() => {
        this.#announcing = false;
        this.services.live.emit(this.claim.id);
      });
    }
  }
}
