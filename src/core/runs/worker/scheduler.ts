import { setTimeout as sleep } from 'node:timers/promises';
import { type Repeater, repeat } from '../../../platform/jobs.ts';
import { isOutage, reportTo, sql } from '../../../platform/db/database.ts';
import { Alerts } from '../reports/alerts.ts';
import { Attempt, type Workshop } from './attempt.ts';
import { wakeParents } from '../queue/children.ts';
import { type Claim, claimRuns } from '../queue/claim.ts';
import {
  type Fence,
  forfeitRun,
  LEASE_MS,
  RENEW_MS,
  type Reclaimed,
  reclaimRuns,
  renewLeases,
  SUSPECT_CRASHES,
} from '../queue/leases.ts';
import { makeWay } from '../../chat/held-up.ts';
import type { Lane } from '../run.ts';
import { observeEnd } from '../reports/run-telemetry.ts';
import type { Services } from '../services.ts';

/** The sweep behind the hints. */
const SWEEP_MS = 1000;
const RECLAIM_MS = 500;
/** How long interrupted attempts get to hand their runs back; a CLI has five seconds to die. */
const HAND_BACK_MS = 7000;
/** Text is stored this often, and less often when many runs stream, so a node makes at most 250 such commits a second. */
const BATCH_MS = 100;
const BATCH_MS_PER_RUN = 4;

interface Working {
  attempt: Attempt;
  done: Promise<void>;
}

/** Claims runs for this node, keeps their leases, and takes over those whose node has died. */
export class Scheduler {
  /** By session, since a session has one run at a time. */
  readonly #working = new Map<string, Working>();
  readonly #lanes = new Map<string, Repeater>();
  /** Attempts that may be suspects, each with what lets it begin. */
  readonly #unadmitted = new Map<Attempt, () => void>();
  readonly #renewing: Repeater;
  readonly #reclaiming: Repeater;
  readonly #waking: Repeater;
  readonly #alerts: Alerts;
  readonly #report: (error: unknown) => void;
  #atStart = true;
  #cutOff = false;
  #patientUntil = 0;

  constructor(
    private readonly services: Services,
    private readonly workshop: Workshop,
  ) {
    const { bus, config, live } = services;
    this.#alerts = new Alerts(services);
    this.#report = reportTo(services.log, 'scheduling failed');
    const caps = new Map<Lane, number>([['main', config.runs.maxConcurrent]]);
    if (config.claudeCli.serve) caps.set('claude_cli', config.claudeCli.maxConcurrent);
    for (const [lane, cap] of caps)
      this.#lanes.set(
        lane,
        this.#repeat(SWEEP_MS, () => this.#claim(lane, cap)),
      );

    this.#renewing = this.#repeat(RENEW_MS, () => this.#renew());
    this.#waking = this.#repeat(SWEEP_MS, () => wakeParents(services).then(() => makeWay(services)));
    this.#reclaiming = this.#repeat(RECLAIM_MS, () => this.#reclaim());

    bus.on('queue', (lane) => this.#lanes.get(lane)?.wake());
    bus.on('run', (id) => live.emit(id));
    bus.on('cancel', (id) => this.#attempts.find(({ claim }) => claim.id === id)?.interrupt('cancel'));
  }

  /** Claims no more, lets short runs finish, and puts the rest back in the queue. */
  async drain(): Promise<void> {
    await Promise.all([...this.#lanes.values()].map((lane) => lane.stop()));
    await this.#idleWithin(this.services.config.runs.drainMs);
    for (const attempt of this.#attempts) attempt.interrupt('drain');
    for (const admit of this.#unadmitted.values()) admit();
    await this.#idleWithin(HAND_BACK_MS);
    for (const attempt of this.#attempts) attempt.abandon();
    await Promise.all([this.#renewing.stop(), this.#reclaiming.stop(), this.#waking.stop()]);
  }

  get #attempts(): Attempt[] {
    return [...this.#working.values()].map(({ attempt }) => attempt);
  }

  get #held(): Fence[] {
    return this.#attempts.map(({ claim: { id, attempt } }) => ({ id, attempt }));
  }

  async #claim(lane: Lane, cap: number): Promise<void> {
    for (const claim of await claimRuns(this.services, lane, cap)) this.#start(claim);
  }

  #start(claim: Claim): void {
    const batchMs = (): number => Math.max(BATCH_MS, this.#working.size * BATCH_MS_PER_RUN);
    const attempt = new Attempt(claim, this.services, this.workshop, batchMs);
    // The session is claimable, so an attempt at it that is still here has either just ended or lost its run.
    const earlier = this.#working.get(claim.sessionId);
    earlier?.attempt.abandon();
    if (earlier) this.#unadmitted.get(earlier.attempt)?.();
    const ready =
      claim.attempt > SUSPECT_CRASHES ? Promise.all([earlier?.done, this.#admission(attempt)]) : earlier?.done;
    const done = (ready?.then(() => attempt.play()) ?? attempt.play()).then(async (run) => {
      if (!run) await forfeitRun(this.services.db, claim).then((runs) => this.#announce(runs), this.#report);
      if (claim.parentId || run?.status === 'waiting') this.#waking.wake();
      if (this.#unadmitted.size > 0) this.#renewing.wake();
      if (this.#working.get(claim.sessionId)?.attempt === attempt) this.#working.delete(claim.sessionId);
      this.services.bus.publish('queue', claim.lane);
      if (run) await this.#alerts.after(claim, run).catch(this.#report);
    });
    this.#working.set(claim.sessionId, { attempt, done });
  }

  /** Resolves once a renewal finds no suspect ahead of the attempt, or it has only its end to write. */
  async #admission(attempt: Attempt): Promise<void> {
    this.#renewing.wake();
    await new Promise<void>((admit) => this.#unadmitted.set(attempt, admit));
    this.#unadmitted.delete(attempt);
  }

  async #renew(): Promise<void> {
    const attempts = this.#attempts;
    if (attempts.length === 0) return;
    const kept = new Map((await renewLeases(this.services.db, this.#held)).map((run) => [run.id, run]));
    for (const attempt of attempts) {
      const run = kept.get(attempt.claim.id);
      if (!run) attempt.abandon();
      else if (run.cancelRequested) attempt.interrupt('cancel');
      if (!run?.awaitsTurn || run.cancelRequested) this.#unadmitted.get(attempt)?.();
    }
  }

  async #reclaim(): Promise<void> {
    if (performance.now() < this.#patientUntil) return;
    const { db } = this.services;
    try {
      // Other nodes may have shared the outage, so they get one lease's time from its end.
      if (this.#cutOff) {
        await db.rows(sql`select`);
        this.#patientUntil = performance.now() + LEASE_MS;
        this.#cutOff = false;
        return;
      }
      this.#announce(await reclaimRuns(db, this.#held, this.#atStart));
      this.#atStart = false;
    } catch (error) {
      this.#cutOff = isOutage(error);
      throw error;
    }
  }

  #announce(runs: Reclaimed[]): void {
    const { bus, log } = this.services;
    for (const { id, lane, ended } of runs) {
      if (ended) observeEnd(ended);
      log.warn({ run_id: id }, 'took over a run whose node had stopped');
      bus.publish('run', id);
      bus.publish('queue', lane);
    }
  }

  async #idleWithin(timeoutMs: number): Promise<void> {
    const idle = new AbortController();
    void Promise.all([...this.#working.values()].map(({ done }) => done)).then(() => idle.abort());
    await sleep(timeoutMs, undefined, { signal: idle.signal }).catch(() => {});
  }

  #repeat(everyMs: number, work: () => Promise<void>): Repeater {
    return repeat(everyMs, work, this.#report);
  }
}
