import { setTimeout as sleep } from 'node:timers/promises';
import { isOutage, reportTo, sql, throughOutage } from '../../../platform/db/database.ts';
import { type RunningJob, startJob } from '../../../platform/jobs.ts';
import { type Claim, loadRuns, takeRuns } from '../queue/claim.ts';
import type { Fence } from '../queue/fence.ts';
import { forfeitRun, LEASE_MS, RENEW_MS, reclaimRuns, renewLeases, SUSPECT_CRASHES } from '../queue/leases.ts';
import { resumeReadyRuns } from '../queue/waiting.ts';
import { Alerts } from '../reports/alerts.ts';
import { LANES, type Lane } from '../run.ts';
import type { Services } from '../services.ts';
import { Attempt, type WorkerDependencies } from './attempt.ts';

/** A hint can be lost, so each lane is also looked at this often. */
const LOOK_MS = 1000;
const RECLAIM_MS = 500;
/** How long interrupted attempts get to hand their runs back. A runtime's child process may take five seconds to end. */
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
  readonly #claiming = new Map<string, RunningJob>();
  /** By lane, the runs that have been taken and are being loaded. Their leases are kept like any other. */
  readonly #loading = new Map<Lane, Fence[]>();
  /** The attempts that have not started because they may be suspects, each with the function that starts it. */
  readonly #heldBack = new Map<Attempt, () => void>();
  readonly #renewing: RunningJob;
  readonly #reclaiming: RunningJob;
  readonly #resuming: RunningJob;
  readonly #alerts: Alerts;
  readonly #report: (error: unknown) => void;
  #atStart = true;
  #wasCutOff = false;
  #noReclaimUntil = 0;

  constructor(
    private readonly services: Services,
    private readonly dependencies: WorkerDependencies,
  ) {
    const { bus, live } = services;
    this.#alerts = new Alerts(services);
    this.#report = reportTo(services.log, 'scheduling failed');
    for (const lane of LANES) {
      const cap = dependencies.lanes[lane]?.maxConcurrent;
      if (cap)
        this.#claiming.set(
          lane,
          startJob(services, { name: 'claiming runs', everyMs: LOOK_MS, run: () => this.#claim(lane, cap) }),
        );
    }
    this.#renewing = startJob(services, { name: 'renewing leases', everyMs: RENEW_MS, run: () => this.#renew() });
    this.#reclaiming = startJob(services, { name: 'reclaiming runs', everyMs: RECLAIM_MS, run: () => this.#reclaim() });
    this.#resuming = startJob(services, {
      name: 'resuming runs',
      everyMs: LOOK_MS,
      wakeOn: 'waiting',
      run: () => resumeReadyRuns(services),
    });

    bus.on('queue', (lane) => this.#claiming.get(lane)?.wake());
    bus.on('run', (id) => live.emit(id));
    bus.on('cancel', (id) => this.#attempts.find(({ claim }) => claim.id === id)?.interrupt('cancel'));
  }

  /** Claims no more, lets short runs finish, and puts the rest back in the queue. */
  async drain(): Promise<void> {
    await Promise.all([...this.#claiming.values()].map((lane) => lane.stop()));
    await this.#idleWithin(this.services.config.runs.drainMs);
    for (const attempt of this.#attempts) attempt.interrupt('drain');
    for (const start of this.#heldBack.values()) start();
    await this.#idleWithin(HAND_BACK_MS);
    for (const attempt of this.#attempts) attempt.abandon();
    await Promise.all([this.#renewing.stop(), this.#reclaiming.stop(), this.#resuming.stop()]);
  }

  get #attempts(): Attempt[] {
    return [...this.#working.values()].map(({ attempt }) => attempt);
  }

  get #held(): Fence[] {
    const executing = this.#attempts.map(({ claim: { id, attempt } }) => ({ id, attempt }));
    return executing.concat(...this.#loading.values());
  }

  /** Runs that cannot be loaded in time are let go. Their leases expire, and they are claimed again. */
  async #claim(lane: Lane, cap: number): Promise<void> {
    const taken = await takeRuns(this.services, lane, cap);
    if (taken.length === 0) return;
    this.#loading.set(lane, taken);
    try {
      const claims = await throughOutage(AbortSignal.timeout(LEASE_MS), () => loadRuns(this.services, taken));
      for (const claim of claims) this.#start(claim);
    } finally {
      this.#loading.delete(lane);
    }
  }

  #start(claim: Claim): void {
    const batchMs = (): number => Math.max(BATCH_MS, this.#working.size * BATCH_MS_PER_RUN);
    const attempt = new Attempt(claim, this.services, this.dependencies, batchMs);
    // The session could be claimed, so an attempt at it that is still here has either just ended or lost its run.
    const earlier = this.#working.get(claim.sessionId);
    earlier?.attempt.abandon();
    if (earlier) this.#heldBack.get(earlier.attempt)?.();
    this.#working.set(claim.sessionId, { attempt, done: this.#execute(attempt, earlier?.done) });
  }

  async #execute(attempt: Attempt, earlierDone: Promise<void> | undefined): Promise<void> {
    const { claim } = attempt;
    await Promise.all([earlierDone, claim.attempt > SUSPECT_CRASHES && this.#waitForOtherSuspects(attempt)]);
    const run = await attempt.execute();
    if (!run) await forfeitRun(this.services, claim).catch(this.#report);
    if (this.#heldBack.size > 0) this.#renewing.wake();
    if (this.#working.get(claim.sessionId)?.attempt === attempt) this.#working.delete(claim.sessionId);
    // A slot is free now. For a run that has ended, `endRun` has said so already.
    if (!run?.finished_at) this.services.bus.publish('queue', claim.lane);
    if (run) await this.#alerts.after(claim, run).catch(this.#report);
  }

  /**
   * Only a run with several attempts behind it can be a suspect (see `SUSPECT_CRASHES`). Each renewal of the leases tells
   * whether it must still wait for another. A cancelled one starts at once, since it will only store its end.
   */
  async #waitForOtherSuspects(attempt: Attempt): Promise<void> {
    this.#renewing.wake();
    await new Promise<void>((start) => this.#heldBack.set(attempt, start));
    this.#heldBack.delete(attempt);
  }

  async #renew(): Promise<void> {
    const attempts = this.#attempts;
    if (attempts.length + this.#loading.size === 0) return;
    const kept = new Map((await renewLeases(this.services.db, this.#held)).map((run) => [run.id, run]));
    for (const attempt of attempts) {
      const run = kept.get(attempt.claim.id);
      if (!run) attempt.abandon();
      else if (run.cancelRequested) attempt.interrupt('cancel');
      if (!run?.isBehindASuspect || run.cancelRequested) this.#heldBack.get(attempt)?.();
    }
  }

  async #reclaim(): Promise<void> {
    if (performance.now() < this.#noReclaimUntil) return;
    try {
      if (this.#wasCutOff) {
        // Other nodes may have been cut off too. Once the database answers again, they get one lease's time to renew.
        await this.services.db.rows(sql`select`);
        this.#noReclaimUntil = performance.now() + LEASE_MS;
        this.#wasCutOff = false;
        return;
      }
      await reclaimRuns(this.services, () => this.#held, this.#atStart);
      this.#atStart = false;
    } catch (error) {
      this.#wasCutOff = isOutage(error);
      throw error;
    }
  }

  async #idleWithin(timeoutMs: number): Promise<void> {
    const idle = new AbortController();
    void Promise.all([...this.#working.values()].map(({ done }) => done)).then(() => idle.abort());
    await sleep(timeoutMs, undefined, { signal: idle.signal }).catch(() => {});
  }
}
