import { setTimeout as sleep } from 'node:timers/promises';
import type { Turn } from '../../core/runs/runtime.ts';
import { type Block, callsOf, textOf } from '../../core/sessions/message.ts';
import type { Failure } from '../../platform/errors.ts';
import { systemPromptOf } from '../system-prompt.ts';
import { createBackoff } from './backoff.ts';
import { type Answer, type Mishap, type ModelCall, type Provider, unavailable } from './provider.ts';

/** After these, even a call that looks whole may not be what the model meant. */
const CUT_SHORT = ['max_tokens', 'model_context_window_exceeded', 'refusal'];
/** Malformed answers are billed in full, so they get fewer tries than an outage. */
const MAX_MALFORMED = 3;

/** Gets and records one answer, trying again while that may help. Rejects once the turn's signal has aborted. */
export async function askModel(turn: Turn, provider: Provider): Promise<Answer | { failure: Failure }> {
  const { agent, recorder, signal } = turn;
  const backoff = createBackoff();
  let malformed = 0;
  for (;;) {
    const overBudget = await turn.checkBudget();
    signal.throwIfAborted();
    if (overBudget) return { failure: overBudget };

    const startedAt = Date.now();
    const reply = await provider(modelCall(turn));
    const record = (content: Block[] | null, stopReason: string | null): void => {
      if (reply.usage)
        recorder.generation({ ...reply.usage, provider: agent.provider, content, stopReason, startedAt });
    };

    let mishap: Mishap;
    if ('failure' in reply) {
      record(null, null);
      if (!reply.usage && !signal.aborted) recorder.failedCall(startedAt, reply.failure.code);
      mishap = reply;
    } else if (reply.stopReason === 'schema_enforcement_failed') {
      record(null, reply.stopReason);
      mishap = unavailable('sent a malformed answer');
      if (++malformed === MAX_MALFORMED) {
        recorder.resetText();
        return mishap;
      }
    } else {
      const content = contentToKeep(reply);
      record(content, reply.stopReason);
      if (!content && textOf(reply.content)) recorder.resetText();
      return { ...reply, content: content ?? [] };
    }

    signal.throwIfAborted();
    const waitMs = mishap.retryAfterMs === undefined ? null : backoff(mishap.retryAfterMs);
    // After an overflow the loop may summarise and ask again, and the two answers must not be joined.
    if (reply.usage && (waitMs !== null || mishap.failure.code === 'context_too_long')) recorder.resetText();
    if (waitMs === null) return mishap;
    turn.log.warn({ wait_ms: Math.round(waitMs), reason: mishap.failure.message }, 'retrying a model call');
    recorder.notice('retrying', `${mishap.trouble} Trying again in ${Math.ceil(waitMs / 1000)} s.`);
    await sleep(waitMs, undefined, { signal });
  }
}

function modelCall(turn: Turn): ModelCall {
  return {
    runId: turn.runId,
    model: turn.agent.model,
    system: systemPromptOf(turn.agent.systemPrompt),
    tools: turn.tools.specs,
    history: turn.history,
    signal: turn.signal,
    readAttachment: (id) => turn.readAttachment(id),
    onTextReset: () => turn.recorder.resetText(),
    onText: (delta) => turn.recorder.text(delta),
  };
}

/** Null for an answer that says nothing, which is no message. */
function contentToKeep({ content, stopReason }: Answer): Block[] | null {
  const kept = CUT_SHORT.includes(stopReason) ? content.filter((part) => part.type !== 'tool_call') : content;
  return stopReason === 'pause_turn' || callsOf(kept).length > 0 || textOf(kept).trim() ? kept : null;
}
