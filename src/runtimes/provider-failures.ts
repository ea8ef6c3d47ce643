import type { Outcome, Runtime, Turn } from '../core/runs/runtime.ts';
import { compact } from '../core/runs/worker/compaction.ts';
import type { Message } from '../core/sessions/message.ts';
import { newId } from '../platform/ids.ts';
import { faultOf, type ProviderFailure } from './provider-errors.ts';
import { wordsForAdmins } from './redaction.ts';

const LEFT_OUT = '[hango: the provider refused a message or a tool result that stood here, so it is left out]';

/** Wraps a runtime: recovers from an unrecognised refusal if it can, and adds the redacted error text for admins. */
export function withProviderFailures(runtime: Runtime): Runtime {
  return async (turn) => {
    let outcome = await runtime(turn);
    if (failureOf(outcome)?.isUnrecognised) outcome = (await withoutRefusedInput(turn, runtime)) ?? outcome;
    const failure = failureOf(outcome);
    if (!failure) return outcome;
    const { code, message, quote, resets_at } = failure;
    if (!quote || faultOf(code) === 'message')
      return { status: 'failed', error: { code, message, ...(resets_at && { resets_at }) } };
    return { status: 'failed', error: { code, message, provider_said: await wordsForAdmins(quote, turn) } };
  };
}

function failureOf(outcome: Outcome): ProviderFailure | undefined {
  return outcome.status === 'failed' ? outcome.error : undefined;
}

/**
 * An unrecognised refusal may be due to input that an earlier run left unanswered, which would fail every later turn.
 * This asks for a summary of the history without that input. A summary shows that the input was the cause, and the
 * turn goes on from it. Otherwise the history stays as it is, and the result is undefined.
 */
async function withoutRefusedInput(turn: Turn, runtime: Runtime): Promise<Outcome | undefined> {
  const { history, recorder } = turn;
  // The provider has accepted everything up to the model's last message.
  const start = history.findLastIndex(({ role, summary }) => role === 'assistant' || summary) + 1;
  const end = history.findLastIndex(({ runId }) => runId !== null && runId !== turn.runId) + 1;
  if (!turn.mayCompact || end <= start) return undefined;

  // The placeholder is an assistant message, because `compact` does nothing to a history that has none.
  const placeholder: Message = {
    id: newId(),
    parentId: null,
    runId: null,
    role: 'assistant',
    authorId: null,
    content: [{ type: 'text', text: LEFT_OUT }],
  };
  const outcome = await compact({ ...turn, history: history.toSpliced(start, end - start, placeholder) }, runtime);
  if (outcome.status !== 'succeeded') return outcome.status === 'interrupted' ? outcome : undefined;
  // The refused call may have streamed some text, which must not be joined to the new answer.
  recorder.resetText();
  recorder.notice('history_cut', 'The provider refused earlier input that had no answer yet, so that is left out.');
  return runtime(turn);
}
