import { LRUCache } from 'lru-cache';
import type { Outcome, Runtime, Turn } from '../../core/runs/runtime.ts';
import { compact } from '../../core/runs/worker/compaction.ts';
import type { Failure } from '../../platform/errors.ts';
import { faultOf } from '../provider-errors.ts';
import { needsCompaction, sizeOf } from './context-size.ts';

/** A try costs a call with the whole history, so after a failure the next waits for this much growth. */
const GROWTH = 1.25;

/** Decides when the loop summarises a history unasked. */
export class Compactor {
  /** By session. */
  readonly #raisedLimits = new LRUCache<string, number>({ max: 1000 });

  constructor(private readonly limit: number) {}

  /**
   * Without a summary a run only costs more, so it goes on. Returns a failure only if it is the set-up's or the
   * account's fault, which the run's own call would meet too.
   */
  async ifCostly(turn: Turn, runtime: Runtime): Promise<Failure | undefined> {
    const outcome = await this.#past(this.#raisedLimits.get(turn.sessionId) ?? this.limit, turn, runtime);
    if (outcome?.status !== 'failed') return undefined;
    const fault = faultOf(outcome.error.code);
    return fault === 'setup' || fault === 'account' ? outcome.error : undefined;
  }

  /**
   * For a history that the model has refused with `tooLong`. Returns the failure to end the run with, or nothing if
   * the history is shorter now. When something else prevented the summary, the message is not blamed.
   */
  async toFit(turn: Turn, runtime: Runtime, tooLong: Failure): Promise<Failure | undefined> {
    const outcome = await this.#past(sizeOf(turn.history) - 1, turn, runtime);
    if (outcome && isSummarised(turn)) return undefined;
    if (outcome?.status !== 'failed') return tooLong;
    const { error } = outcome;
    return error.code === 'compaction_failed' || faultOf(error.code) === 'message' ? tooLong : error;
  }

  /** Undefined when no summary was tried. */
  async #past(limit: number, turn: Turn, runtime: Runtime): Promise<Outcome | undefined> {
    const { sessionId, history, recorder } = turn;
    if (!turn.mayCompact || !needsCompaction(turn, limit)) return undefined;
    recorder.notice('compacting', 'Summarising the earlier conversation.');
    const outcome = await compact(turn, runtime);
    this.#raisedLimits.set(sessionId, isSummarised(turn) ? undefined : Math.max(this.limit, sizeOf(history) * GROWTH));
    return outcome;
  }
}

function isSummarised({ history }: Turn): boolean {
  return history.at(-1)?.summary === true;
}
