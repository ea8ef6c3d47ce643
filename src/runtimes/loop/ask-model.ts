import { setTimeout as sleep } from 'node:timers/promises';
import type { Turn } from '../../core/runs/runtime.ts';
import { type Block, callsOf, textOf } from '../../core/sessions/message.ts';
import { systemPromptOf } from '../system-prompt.ts';
import { type ModelResponse, type Provider, type ProviderResult, unavailable } from './provider.ts';

/** After these stop reasons, even a tool call that looks complete may not be what the model meant. */
const CUT_SHORT = ['max_tokens', 'model_context_window_exceeded', 'refusal'];
/** Malformed responses are billed in full, so they get fewer tries than an outage. */
const MAX_MALFORMED = 3;
/** The first retry is quick, so that nobody notices a dropped connection. Together the waits last about a minute. */
const RETRY_WAITS_MS = [100, 500, 1000, 2000, 4000, 8000, 15_000, 15_000, 15_000];
/** Leaves room for the usual `retry-after: 60`. */
const MAX_RETRY_TIME_MS = 90_000;
/** Keeps runs that failed together from retrying together. */
const JITTER = 0.2;

/** Gets and records one response, retrying while that may help. Rejects once the turn's signal has aborted. */
export async function askModel(turn: Turn, provider: Provider): Promise<ProviderResult> {
  const { agent, recorder, signal } = turn;
  const backoff = createBackoff();
  let malformed = 0;
  for (;;) {
    const overBudget = await turn.checkBudget();
    signal.throwIfAborted();
    if (overBudget) return { failure: overBudget };

    const startedAt = Date.now();
    let result = await provider({
      runId: turn.runId,
      model: agent.model,
      system: systemPromptOf(agent.systemPrompt),
      tools: turn.tools.specs,
      history: turn.history,
      signal,
      viewFiles: turn.viewFiles,
      onTextReset: () => recorder.resetText(),
      onText: (delta) => recorder.text(delta),
    });
    const { usage } = result;
    const record = (content: Block[] | null, stopReason: string | null): void => {
      if (usage) recorder.generation({ ...usage, provider: agent.provider, content, stopReason, startedAt });
    };

    if ('failure' in result) {
      record(null, null);
      if (!usage && !signal.aborted) recorder.failedCall(startedAt, result.failure.code);
    } else if (result.stopReason === 'schema_enforcement_failed') {
      record(null, result.stopReason);
      result = unavailable('sent a malformed answer');
      if (++malformed === MAX_MALFORMED) {
        recorder.resetText();
        return result;
      }
    } else {
      const content = contentToKeep(result);
      record(content, result.stopReason);
      if (!content && textOf(result.content)) recorder.resetText();
      return { ...result, content: content ?? [] };
    }

    signal.throwIfAborted();
    const waitMs = result.retryAfterMs === undefined ? null : backoff(result.retryAfterMs);
    // The text streamed so far must not be joined to that of a retry, nor of the call that follows a summary.
    if (usage && (waitMs !== null || result.failure.code === 'context_too_long')) recorder.resetText();
    if (waitMs === null) return result;
    turn.log.warn({ wait_ms: Math.round(waitMs), reason: result.failure.message }, 'retrying a model call');
    recorder.notice('retrying', `${result.retryReason} Trying again in ${Math.ceil(waitMs / 1000)} s.`);
    await sleep(waitMs, undefined, { signal });
  }
}

/** Null for a response with neither text nor tool calls, which is not stored as a message. */
function contentToKeep({ content, stopReason }: ModelResponse): Block[] | null {
  const kept = CUT_SHORT.includes(stopReason) ? content.filter((part) => part.type !== 'tool_call') : content;
  return stopReason === 'pause_turn' || callsOf(kept).length > 0 || textOf(kept).trim() ? kept : null;
}

/** For one model call. Each use gives the wait before the next retry, at least `leastMs`, or null to give up. */
export function createBackoff(): (leastMs: number) => number | null {
  let failures = 0;
  let firstFailureAt: number | undefined;
  return (leastMs) => {
    firstFailureAt ??= Date.now();
    const planned = RETRY_WAITS_MS[failures++];
    if (planned === undefined) return null;
    const waitMs = Math.max(leastMs, planned * (1 + JITTER * Math.random()));
    return Date.now() + waitMs - firstFailureAt > MAX_RETRY_TIME_MS ? null : waitMs;
  };
}
