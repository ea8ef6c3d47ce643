import { newId } from '../../common/ids.ts';
import { compact } from '../../runs/compaction.ts';
import type { Outcome, Recorder, Turn } from '../../runs/runtime.ts';
import type { Block, Message } from '../../sessions/message.ts';
import { failed, failure } from './failures.ts';
import { earlierMessages, runMessages } from './history.ts';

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
    const summarised = await summarise(turn, older, attempt);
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
async function summarise(turn: Turn, messages: readonly Message[], attempt: RunAttempt): Promise<Message[] | Outcome> {
  const summaries: Message[] = [];
  const recorder = divertSummary(turn.recorder, (content) => summaries.push(standaloneMessage('user', content)));
  // The messages go straight to the attempt, because `compact` drops the oldest of a history that is too long.
  const history = [standaloneMessage('assistant', [])];
  const outcome = await compact({ ...turn, history, recorder }, (aside) => attempt(aside, messages));
  if (outcome.status === 'succeeded') return summaries;
  // The person's message was no part of this request.
  if (hasFailedWith(outcome, 'input_refused')) return failed(failure('context_too_long'));
  if (!hasFailedWith(outcome, 'context_too_long') || messages.length === 1) return outcome;

  for (const half of halves(messages)) {
    const summarised = await summarise(turn, half, attempt);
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

/** The same recorder, except that a summary goes to `summary` and not into the log. */
function divertSummary(recorder: Recorder, summary: Recorder['summary']): Recorder {
  return new Proxy(recorder, {
    get: (target, method: keyof Recorder) => (method === 'summary' ? summary : target[method].bind(target)),
  });
}

function halves(messages: readonly Message[]): [older: Message[], newer: Message[]] {
  const middle = Math.ceil(messages.length / 2);
  return [messages.slice(0, middle), messages.slice(middle)];
}

function standaloneMessage(role: Message['role'], content: Block[]): Message {
  return { id: newId(), parentId: null, runId: null, role, authorId: null, content };
}

function hasFailedWith(outcome: Outcome, code: string): boolean {
  return outcome.status === 'failed' && outcome.error.code === code;
}
