import type { Outcome, Turn } from '../../../core/runs/runtime.ts';
import { filesIn, summarise } from '../../../core/runs/worker/compaction.ts';
import { filesOf, type Message, textOf } from '../../../core/sessions/message.ts';
import { newId } from '../../../platform/ids.ts';
import { cliError, errorCodeOf } from '../failures.ts';
import { earlierMessages, runMessages } from './session-plan.ts';

/** Executes one turn of the CLI. Given `past`, it starts a new CLI session with that in place of the messages before the run. */
type ExecuteTurn = (turn: Turn, past?: readonly Message[]) => Promise<Outcome>;

/**
 * Runs a turn with its whole history. While that is too long for the model, the older half of what remains is replaced
 * by a summary. Like the CLI's own summaries, these live only in the CLI's session, and the log stays as it is.
 */
export async function runWithinContext(turn: Turn, execute: ExecuteTurn): Promise<Outcome> {
  const lengthAtStart = turn.history.length;
  const summaries: Message[] = [];
  let verbatim = earlierMessages(turn);
  // The CLI's session keeps every file that it was sent, while a new one gets only those that fit in a request.
  let outcome = await execute(turn, (await isCrowded(turn)) ? verbatim : undefined);
  if (errorCodeOf(outcome) === 'context_too_long' && (await turn.viewFiles(turn.history)).leftOut.length > 0)
    outcome = await execute(continued(turn, lengthAtStart), verbatim);
  while (errorCodeOf(outcome) === 'context_too_long' && verbatim.length > 0) {
    if (summaries.length === 0) turn.recorder.notice('compacting', 'Summarising the earlier conversation.');
    const [older, newer] = halves(verbatim);
    const summarised = await summariesOf(turn, older, execute);
    if (!Array.isArray(summarised)) return summarised;
    summaries.push(...summarised);
    verbatim = newer;
    outcome = await execute(continued(turn, lengthAtStart), [...summaries, ...verbatim]);
  }
  // Only now is it known that the person's message is too long by itself.
  const hasOnlyInput = runMessages(turn).every(({ role }) => role === 'user');
  return errorCodeOf(outcome) === 'context_too_long' && hasOnlyInput
    ? { status: 'failed', error: cliError('input_refused') }
    : outcome;
}

/** Whether a file has needed room since the last input. Given too many, the CLI would drop the newest and keep the old. */
async function isCrowded(turn: Turn): Promise<boolean> {
  const lastInput = earlierMessages(turn).findLastIndex(({ role, runId }) => role === 'user' && runId !== null);
  const newFiles = turn.history.slice(lastInput + 1).flatMap(({ content }) => filesOf(content));
  if (turn.resumed || lastInput < 0 || newFiles.length === 0) return false;
  const { crowdedBy } = await turn.viewFiles(turn.history);
  return crowdedBy !== undefined && newFiles.includes(crowdedBy);
}

/** One summary, or one for each part if the messages are too long to read at once. On failure, the turn's outcome. */
async function summariesOf(turn: Turn, past: readonly Message[], execute: ExecuteTurn): Promise<Message[] | Outcome> {
  const { outcome, last } = await summarise(turn, [], (aside) => execute(aside, past));
  if (outcome.status === 'succeeded') {
    const summary = last?.role === 'assistant' && outcome.stopReason === 'end_turn' ? textOf(last.content).trim() : '';
    return summary
      ? [summaryMessage(summary + filesIn(past).text)]
      : { status: 'failed', error: cliError('compaction_failed') };
  }
  // This request held only earlier messages, so the person's new message must not be blamed.
  if (errorCodeOf(outcome) === 'input_refused') return { status: 'failed', error: cliError('context_too_long') };
  if (errorCodeOf(outcome) !== 'context_too_long' || past.length === 1) return outcome;

  const summaries: Message[] = [];
  for (const half of halves(past)) {
    const summarised = await summariesOf(turn, half, execute);
    if (!Array.isArray(summarised)) return summarised;
    summaries.push(...summarised);
  }
  return summaries;
}

/** The turn for another try, which must know of the steps that the earlier tries finished. */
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
