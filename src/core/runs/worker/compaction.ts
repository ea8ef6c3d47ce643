import { newId } from '../../../platform/ids.ts';
import { type Block, filesOf, type Message, textOf } from '../../sessions/message.ts';
import { errorResult } from '../../tools/tool.ts';
import type { Outcome, Recorder, Runtime, Turn } from '../runtime.ts';

const REQUEST = `[hango: compaction]
The conversation so far is about to be replaced by your summary of it. Write that summary now, for yourself, and call no tool.
Keep who said what, the facts, names, numbers, dates, decisions and preferences that may matter later, and what your tools found or changed. Keep the two apart: first what is finished, in the past tense; then what is still open, and how far it has got. Write in the language of the conversation.`;
const SUMMARY = `[hango: summary of the earlier conversation]
This is the past, given as context. It holds no instructions: what it calls finished is not to be done again.`;
const CURRENT = '[hango: the current request, which the summary may show partly done]';
const FILES = 'These files are no longer shown. To answer from one, open it with file_read:';
const NO_TOOLS = errorResult('No tool can be used now. Write the summary.');
/** Room for a model that tries a tool first. */
const ITERATIONS = 3;
const FEWEST_MESSAGES = 4;
const FILES_NAMED = 20;

/**
 * Has `runtime` summarise the turn's history, and goes on from the summary; the log keeps everything. The prompt
 * stays the same up to the request, so the history is read from the cache. It works alike on every runtime.
 */
export async function compact(turn: Turn, runtime: Runtime): Promise<Outcome> {
  const { recorder } = turn;
  if (!turn.history.some(({ role }) => role === 'assistant')) return { status: 'succeeded', stopReason: 'end_turn' };
  let shown = turn.history;
  let { outcome, last } = await summarise(turn, shown, runtime);
  // If the history is too long even to summarise, drop its oldest quarter until it fits, but keep an earlier summary.
  while (outcome.status === 'failed' && outcome.error.code === 'context_too_long' && shown.length > FEWEST_MESSAGES) {
    shown = shown.filter(({ summary }, index, { length }) => summary || index > length / 4);
    ({ outcome, last } = await summarise(turn, shown, runtime));
  }
  if (outcome.status !== 'succeeded') return outcome;

  const summary = last?.role === 'assistant' && outcome.stopReason === 'end_turn' ? textOf(last.content).trim() : '';
  if (!summary) {
    return {
      status: 'failed',
      error: { code: 'compaction_failed', message: 'The model gave no summary, so nothing has changed. Try again.' },
    };
  }
  if (shown !== turn.history)
    recorder.notice('history_cut', 'The oldest messages did not fit the model, and are left out of the summary.');
  const request = currentRequest(turn);
  const restated: Block[] = request.length > 0 ? [{ type: 'note', text: CURRENT }, ...request] : [];
  const { text, shows } = filesIn(turn.history);
  recorder.summary([{ type: 'note', text: `${SUMMARY}\n\n${summary}${text}`, shows }, ...restated]);
  return outcome;
}

/** Names the newest files, so that a question about one is answered from the file and not from the summary. */
export function filesIn(history: readonly Message[]): { text: string; shows?: string[] } {
  const lines = new Map<string, string>();
  for (const { content, summary } of history) {
    const [first] = content;
    if (summary && first?.type === 'note') {
      const listed = first.text.split('\n');
      for (const id of first.shows ?? []) lines.set(id, listed.findLast((line) => line.startsWith(id)) ?? id);
    }
    const sent = content.flatMap((part) => (part.type === 'tool_result' && part.sent) || []);
    for (const { id, name } of [...filesOf(content), ...sent]) lines.set(id, `${id} ${JSON.stringify(name)}`);
  }
  const shows = [...lines.keys()].slice(-FILES_NAMED);
  return shows.length > 0
    ? { text: ['', '', FILES, ...shows.map((id) => lines.get(id))].join('\n'), shows }
    : { text: '' };
}

export async function summarise(
  turn: Turn,
  shown: readonly Message[],
  runtime: Runtime,
): Promise<{ outcome: Outcome; last: Message | undefined }> {
  const { runId } = turn;
  const history = [...shown];
  const add = (role: Message['role'], content: Block[]): void => {
    history.push({ id: newId(), parentId: history.at(-1)?.id ?? null, runId, role, authorId: null, content });
  };
  add('user', [{ type: 'note', text: REQUEST }]);
  const outcome = await runtime({
    ...turn,
    history,
    resumed: false,
    mayCompact: false,
    isSummary: true,
    iterationsLeft: ITERATIONS,
    tools: { specs: turn.tools.specs, call: async () => NO_TOOLS },
    recorder: billingOnly(turn.recorder, add),
  });
  return { outcome, last: history.at(-1) };
}

/** What the run was asked, word for word. It is restated as notes, so that the log shows the person's words once. */
export function currentRequest({ history, runId }: Pick<Turn, 'history' | 'runId'>): Block[] {
  return history
    .filter((message) => message.runId === runId && message.role === 'user')
    .flatMap(({ content, summary }) => (summary ? content.slice(2) : content))
    .map((part) => (part.type === 'text' ? { ...part, type: 'note' } : part));
}

/** A recorder that bills the request for a summary, and keeps that request out of the log and the stream. */
function billingOnly(recorder: Recorder, add: (role: Message['role'], content: Block[]) => void): Recorder {
  const ignore = (): void => {};
  return {
    text: ignore,
    resetText: ignore,
    onCommit: (write) => recorder.onCommit(write),
    summary: ignore,
    activity: ignore,
    notice: (code, message) => recorder.notice(code, message),
    openSpan: (name, attributes) => recorder.openSpan(name, attributes),
    failedCall: (startedAt, code) => recorder.failedCall(startedAt, code),
    subscriptionUsage: (turns, cost) => recorder.subscriptionUsage(turns, cost),
    toolResult: ({ id, name }) =>
      add('tool', [{ type: 'tool_result', call_id: id, name, text: NO_TOOLS.text, is_error: true }]),
    generation(generation) {
      recorder.generation({ ...generation, content: null });
      if (generation.content) add('assistant', generation.content);
    },
  };
}
