import type { Call, CallResult, Message, Question, Run, RunEvent, SentFile } from '../types.ts';

export interface CallEntry extends Call {
  kind: 'call';
  result?: CallResult;
  /** For a call that started a subagent: the subagent's own calls. */
  steps?: CallEntry[];
}

export type Entry =
  | { kind: 'prompt'; text: string; files: string[] }
  | { kind: 'text' | 'summary' | 'notice' | 'failure'; text: string }
  | { kind: 'file'; file: SentFile }
  | CallEntry;

/** A run that is shown from its events, not from the stored messages. */
export interface Turn {
  runId: string;
  entries: Entry[];
  question?: Question;
  finished?: boolean;
}

export function entriesOf(messages: Message[]): Entry[] {
  const entries: Entry[] = [];
  const calls = new Map<string, CallEntry>();
  for (const { run_id, role, text, content, summary } of messages) {
    const files = content.flatMap((block) => (block.type === 'attachment' ? [block.name] : []));
    if (summary) entries.push({ kind: 'summary', text });
    else if (role === 'user' && (text || files.length > 0)) entries.push({ kind: 'prompt', text, files });
    else if (role === 'assistant' && text) entries.push({ kind: 'text', text });
    for (const block of content) {
      // A note outside any run is a reminder or someone's message. It is stored in square brackets, for the model.
      if (block.type === 'note' && run_id === null)
        entries.push({ kind: 'notice', text: block.text.replace(/^\[(.*)\]$/s, '$1') });
      if (block.type === 'tool_call') {
        const call: CallEntry = { kind: 'call', ...block };
        calls.set(call.id, call);
        entries.push(call);
      }
      if (block.type === 'tool_result') Object.assign(calls.get(block.call_id) ?? {}, { result: block });
      if (block.type === 'tool_result' && block.sent) entries.push({ kind: 'file', file: block.sent });
    }
  }
  return entries;
}

const CUT_SHORT: Record<string, string> = {
  max_tokens: 'The answer reached its length limit.',
  max_iterations: 'The answer reached its limit of steps.',
  refusal: 'The model declined to go on.',
};

/** The notice or failure to show after a run, unless it ended normally. */
export function endingOf({ error, status, stop_reason }: Run): Entry[] {
  if (status === 'cancelled') return [{ kind: 'notice', text: 'Stopped.' }];
  if (error) return [{ kind: 'failure', text: error.message }];
  const text = CUT_SHORT[stop_reason ?? ''];
  return text ? [{ kind: 'notice', text }] : [];
}

export function advance(turn: Turn, event: RunEvent): Turn {
  const entries = withEvent(turn.entries, event);
  if (event.type === 'run-finished') return { runId: turn.runId, entries, finished: true };
  if (event.type === 'question') return { ...turn, question: event.data };
  const isAnswered =
    event.type === 'text-delta' ||
    ('data' in event && 'is_error' in event.data && event.data.id === turn.question?.call_id);
  return { ...turn, entries, question: isAnswered ? undefined : turn.question };
}

function withEvent(entries: Entry[], event: RunEvent): Entry[] {
  switch (event.type) {
    case 'text-delta': {
      const last = entries.at(-1);
      if (last?.kind !== 'text') return [...entries, { kind: 'text', text: event.data.text }];
      return entries.with(-1, { kind: 'text', text: last.text + event.data.text });
    }
    case 'text-reset': {
      const lastCall = entries.findLastIndex(({ kind }) => kind === 'call');
      return entries.filter(({ kind }, index) => kind !== 'text' || index < lastCall);
    }
    case 'tool-call':
      return [...entries, { kind: 'call', ...event.data }];
    case 'tool-result':
    case 'subagent-tool-result':
      return changeCall(entries, event.data.id, () => ({ result: event.data }));
    case 'subagent-started':
      return changeCall(entries, event.data.id, () => ({ steps: [] }));
    case 'subagent-tool-call':
      return changeCall(entries, event.data.subagent_id, ({ steps = [] }) => ({
        steps: [...steps, { kind: 'call', ...event.data }],
      }));
    case 'subagent-finished':
      return changeCall(entries, event.data.id, () => ({
        result: { text: event.data.report, is_error: event.data.status !== 'completed' },
      }));
    case 'file':
      return [...entries, { kind: 'file', file: event.data }];
    case 'notice':
      return [...entries, { kind: 'notice', text: event.data.message }];
    case 'run-finished':
      return [...entries, ...endingOf(event.data)];
    default:
      return entries;
  }
}

function changeCall<Item extends Entry>(
  entries: Item[],
  id: string,
  change: (call: CallEntry) => Partial<CallEntry>,
): Item[] {
  return entries.map((entry) => {
    if (entry.kind !== 'call') return entry;
    if (entry.id === id) return { ...entry, ...change(entry) };
    return entry.steps ? { ...entry, steps: changeCall(entry.steps, id, change) } : entry;
  });
}
