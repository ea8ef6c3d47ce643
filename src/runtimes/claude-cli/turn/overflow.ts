import type { Outcome, Turn } from '../../../core/runs/runtime.ts';
import { summarise } from '../../../core/runs/worker/compaction.ts';
import { type Message, textOf } from '../../../core/sessions/message.ts';
import { newId } from '../../../platform/ids.ts';
import { failed, failure } from '../failures.ts';
import { earlierMessages, runMessages } from './session-plan.ts';

/** Runs one attempt. Given `past`, it starts a new CLI session with that in place of the messages before the run. */
type RunAttempt = (turn: Turn, past?: readonly Message[]) => Promise<Outcome>;

/**
 * Runs a turn with its whole history. While that is too long for the model, the older half of what remains is replaced
 * by a summary. Like the CLI's own summaries, these live only in the CLI's session, and the log stays as it is.
 */
export async function runWithinContext(turn: Turn, attempt: RunAttempt): Promise<Outcome> {
  const lengthAtStart = turn.history.length;
  const summaries: Message[] = [];
  let verbatim = earlierMessages(turn);
  let outcome = await attempt(turn);
  while (hasFailedWith(outcome, 'context_too_long') && verbatim.length > 0) {
    if (summaries.length === 0) turn.recorder.notice('compacting', 'Summarising the earlier conversation.');
    const [older, newer] = halves(verbatim);
    const summarised = await summariesOf(turn, older, attempt);
    if (!Array.isArray(summarised)) return summarised;
    summaries.push(...summarised);
    verbatim = newer;
    outcome = await attempt(continued(turn, lengthAtStart), [...summaries, ...verbatim]);
  }
  // Only now is it known that the person's message is too long by itself.
  const hasOnlyInput = runMessages(turn).every(({ role }) => role === 'user');
  return hasFailedWith(outcome, 'context_too_long') && hasOnlyInput ? failed(failure('input_refused')) : outcome;
}

/** One summary, or one for each part if the messages are too long to read at once. Otherwise, how the turn ends. */
async function summariesOf(
  turn: Turn,
  messages: readonly Message[],
  attempt: RunAttempt,
): Promise<Message[] | Outcome> {
  const { outcome, last } = await summarise(turn, [], (aside) => attempt(aside, messages));
  if (outcome.status === 'succeeded') {
    const summary = last?.role === 'assistant' && outcome.stopReason === 'end_turn' ? textOf(last.content).trim() : '';
    return summary ? [summaryMessage(summary)] : failed(failure('compaction_failed'));
  }
  // The person's message was no part of this request.
  if (hasFailedWith(outcome, 'input_refused')) return failed(failure('context_too_long'));
  if (!hasFailedWith(outcome, 'context_too_long') || messages.length === 1) return outcome;

  const summaries: Message[] = [];
  for (const half of halves(messages)) {
    const summarised = await summariesOf(turn, half, attempt);
    if (!Array.isArray(summarised)) return summarised;
    summaries.push(...summarised);
  }
  return summaries;
}

/** The turn for a further attempt, which must know of the steps that the attempts before it finished. */
function continued(turn: Turn, lengthAtStart: number): Turn {
  const used = turn.history.slice(lengthAtStart).filter(({ role }) => role === 'assistant').length;
  if (used === 0) return turn;
  return { ...turn, resumed: 'interrupted', iterationsLeft: Math.max(1, turn.iterationsLeft - used) };
}

function halves(messages: readonly Message[]): [older: Message[], newer: Message[]] {
  const middle = Math.ceil(messages.length / 2);
  return [messages.slice(0, middle), messages.slice(middle)];
}

function summaryMessage(summary: string): Message {
  const text = `[hango: summary of the earlier conversation]\n${summary}`;
  return { id: newId(), parentId: null, runId: null, role: 'user', authorId: null, content: [{ type: 'note', text }] };
}

function hasFailedWith(outcome: Outcome, code: string): boolean {
  return outcome.status === 'failed' && outcome.error.code === code;
}
