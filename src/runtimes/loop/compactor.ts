import { LRUCache } from 'lru-cache';
import type { Outcome, Runtime, Turn } from '../../core/runs/runtime.ts';
import { compact, currentRequest } from '../../core/runs/worker/compaction.ts';
import type { Message } from '../../core/sessions/message.ts';
import { faultOf } from '../provider-errors.ts';
import { estimateTokens, type FailedCall } from './provider.ts';

/** Asking for a summary sends the whole history. After a failed try, the history must grow by this factor first. */
const GROWTH = 1.25;

/** Decides when the loop summarises a history without being asked to. */
export class Compactor {
  /** The higher limits of the sessions whose last summary failed. */
  readonly #raisedLimits = new LRUCache<string, number>({ max: 1000 });

  constructor(
    private readonly limit: number,
    private readonly runtime: Runtime,
  ) {}

  /**
   * If this summary fails, the run only costs more, so it goes on. A failure is returned only if the set-up or the
   * account is at fault, because the run's own model call would then fail too.
   */
  async compactIfLarge(turn: Turn): Promise<FailedCall | undefined> {
    const outcome = await this.#compactAbove(this.#raisedLimits.get(turn.sessionId) ?? this.limit, turn);
    if (outcome?.status !== 'failed') return undefined;
    const fault = faultOf(outcome.error.code);
    return fault === 'setup' || fault === 'account' ? { failure: outcome.error } : undefined;
  }

  /**
   * For a history that the model has refused as too long. Returns nothing if it is shorter now, and otherwise the
   * failure that ends the run. If an outage or the like prevented the summary, that is the failure, not `tooLong`.
   */
  async compactToFit(turn: Turn, tooLong: FailedCall): Promise<FailedCall | undefined> {
    const outcome = await this.#compactAbove(tokensIn(turn.history) - 1, turn);
    if (outcome && isSummarised(turn)) return undefined;
    if (outcome?.status !== 'failed') return tooLong;
    const { error } = outcome;
    return error.code === 'compaction_failed' || faultOf(error.code) === 'message' ? tooLong : { failure: error };
  }

  /** Returns undefined when no summary was tried. */
  async #compactAbove(limit: number, turn: Turn): Promise<Outcome | undefined> {
    const { sessionId, history, recorder } = turn;
    if (!turn.mayCompact || !needsCompaction(turn, limit)) return undefined;
    recorder.notice('compacting', 'Summarising the earlier conversation.');
    const outcome = await compact(turn, this.runtime);
    const raised = Math.max(this.limit, tokensIn(history) * GROWTH);
    this.#raisedLimits.set(sessionId, isSummarised(turn) ? undefined : raised);
    return outcome;
  }
}

function isSummarised({ history }: Turn): boolean {
  return history.at(-1)?.summary === true;
}

/** Whether the prompt has passed `limit` tokens, and a summary would shrink it by enough to pay for itself. */
function needsCompaction(turn: Turn, limit: number): boolean {
  const { history } = turn;
  const size = tokensIn(history);
  if (size <= limit) return false;
  // No summary shortens the request, the system prompt or the tools. The first call after a summary shows their size.
  const floor = history[0]?.summary ? history.find(({ contextTokens }) => contextTokens)?.contextTokens : 0;
  return size - Math.max(floor ?? 0, estimateTokens(currentRequest(turn))) > limit / 2;
}

/** The provider's last count, plus an estimate for the messages since. */
function tokensIn(history: readonly Message[]): number {
  return history.reduce((sum, each) => Math.max(sum + estimateTokens(each.content), each.contextTokens ?? 0), 0);
}
