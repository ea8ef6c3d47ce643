import { LRUCache } from 'lru-cache';
import { compact } from '../../runs/compaction.ts';
import type { Runtime, Turn } from '../../runs/runtime.ts';
import { needsCompaction, sizeOf } from './context-size.ts';

/** A try costs a call with the whole history, so after a failure the next waits for this much growth. */
const GROWTH = 1.25;

/** Decides when the loop summarises a history unasked. Without a summary a run only costs more, so it goes on. */
export class Compactor {
  /** By session. */
  readonly #raisedLimits = new LRUCache<string, number>({ max: 1000 });

  constructor(private readonly limit: number) {}

  async ifCostly(turn: Turn, runtime: Runtime): Promise<void> {
    await this.#past(this.#raisedLimits.get(turn.sessionId) ?? this.limit, turn, runtime);
  }

  /** For a history that the model has refused as too long. Returns whether it is shorter now. */
  toFit(turn: Turn, runtime: Runtime): Promise<boolean> {
    return this.#past(sizeOf(turn.history) - 1, turn, runtime);
  }

  async #past(limit: number, turn: Turn, runtime: Runtime): Promise<boolean> {
    const { sessionId, history, recorder } = turn;
    if (!turn.mayCompact || !needsCompaction(turn, limit)) return false;
    recorder.notice('compacting', 'Summarising the earlier conversation.');
    await compact(turn, runtime);
    const isSummarised = history.at(-1)?.summary === true;
    this.#raisedLimits.set(sessionId, isSummarised ? undefined : Math.max(this.limit, sizeOf(history) * GROWTH));
    return isSummarised;
  }
}
