import fc from 'fast-check';
import { expect, test } from 'vitest';
import type { Generation, Recorder } from '../../../../src/core/runs/runtime.ts';
import { callsOf, textOf } from '../../../../src/core/sessions/message.ts';
import type { CliProcess } from '../../../../src/runtimes/claude-cli/process/cli-process.ts';
import { parseEvent } from '../../../../src/runtimes/claude-cli/protocol.ts';
import { CallTracker } from '../../../../src/runtimes/claude-cli/turn/calls.ts';
import { TurnControl } from '../../../../src/runtimes/claude-cli/turn/control.ts';
import { Exchange } from '../../../../src/runtimes/claude-cli/turn/exchange.ts';

/** An exchange that is fed by hand, and what it records and runs. */
function rig(iterationsLeft = 100) {
  const seen = { generations: [] as Generation[], shown: [] as string[], ran: [] as string[], early: [] as string[] };
  let unfinished = '';
  const recorder = {
    text: (delta: string) => void (unfinished += delta),
    resetText: () => void (unfinished = ''),
    generation(generation: Generation) {
      seen.generations.push(generation);
      if (!generation.content) return;
      seen.shown.push(unfinished);
      unfinished = '';
    },
    toolResult() {},
    subscriptionUsage() {},
  } as unknown as Recorder;
  const call = async ({ id }: { id: string }) => {
    const onRecord = seen.generations.some(({ content }) => callsOf(content ?? []).some((each) => each.id === id));
    (onRecord ? seen.ran : seen.early).push(id);
    return { text: 'done', isError: false };
  };
  const control = new TurnControl(new AbortController().signal, 60_000);
  const calls = new CallTracker({ recorder, tools: { specs: [], call } }, control);
  const cli = { prompt() {}, interrupt() {} } as unknown as CliProcess;
  const exchange = new Exchange({ recorder, iterationsLeft }, cli, calls, control);
  const ended = exchange.run([]);
  const feed = (event: object) => exchange.event(parseEvent(JSON.stringify(event))!);
  const stream = (event: object, rest = {}) => feed({ type: 'stream_event', event, ...rest });

  async function respond(id: string, { deltas, hasCall, end }: Response) {
    const message = { id, model: 'm', usage: { input_tokens: 7 } };
    const block = (part: object) => feed({ type: 'assistant', message: { ...message, content: [part] } });
    stream({ type: 'message_start', message });
    stream({ type: 'content_block_start', index: 0 });
    for (const text of deltas) stream({ type: 'content_block_delta', delta: { type: 'text_delta', text } });
    block({ type: 'text', text: deltas.join('') });
    stream({ type: 'content_block_start', index: 1 });
    if (hasCall) block({ type: 'tool_use', id, name: 'mcp__hango__send', input: {} });
    const answer = hasCall && calls.call('send', id);
    await new Promise(setImmediate);
    if (end === 'whole' || end === 'max_tokens' || end === 'refusal')
      stream({ type: 'message_delta', delta: { stop_reason: end === 'whole' ? 'end_turn' : end }, usage: {} });
    const from_block_index = {
      whole: undefined,
      max_tokens: undefined,
      refusal: undefined,
      abandoned: 0,
      'text kept': 1,
    }[end];
    stream({ type: 'message_stop' }, from_block_index === undefined ? {} : { abandoned_blocks: { from_block_index } });
    // Once interrupted, the CLI waits for no reply.
    await Promise.race([answer, control.ended]);
  }
  async function finish() {
    feed({ type: 'result', subtype: 'success', is_error: false });
    await ended;
    return control.outcome;
  }
  return { seen, feed, respond, finish };
}

interface Response {
  deltas: string[];
  hasCall: boolean;
  end: 'whole' | 'abandoned' | 'text kept' | 'max_tokens' | 'refusal';
}

const response = fc.record<Response>({
  deltas: fc.array(fc.string({ unit: 'grapheme', maxLength: 4 }), { maxLength: 3 }),
  hasCall: fc.boolean(),
  end: fc.constantFrom('whole', 'abandoned', 'text kept', 'max_tokens', 'refusal'),
});

test('each response is counted once, clients see what is stored, and only recorded calls run', () =>
  fc.assert(
    fc.asyncProperty(fc.array(response, { maxLength: 6 }), async (broken) => {
      const responses: Response[] = [...broken, { deltas: ['End.'], hasCall: false, end: 'whole' }];
      const { seen, respond, finish } = rig();
      for (const [index, each] of responses.entries()) await respond(String(index), each);
      await finish();

      const stored = seen.generations.flatMap(({ content }) => (content ? textOf(content) : []));
      const kept = responses.filter(({ end }) => end !== 'abandoned' && end !== 'refusal');
      const runs = ({ hasCall, end }: Response) => hasCall && (end === 'whole' || end === 'max_tokens');
      expect(seen.generations.map(({ tokens }) => tokens.input)).toEqual(responses.map(() => 7));
      expect(stored.join('')).toBe(kept.flatMap(({ deltas }) => deltas).join(''));
      expect(seen.shown).toEqual(stored);
      expect(seen.ran).toEqual(responses.flatMap((each, index) => (runs(each) ? String(index) : [])));
      expect(seen.early).toEqual([]);
    }),
    { seed: 1, numRuns: 300 },
  ));

test('a response past the iterations left is neither recorded nor acted on', async () => {
  const { seen, respond, finish } = rig(2);
  for (const id of ['a', 'b', 'c']) await respond(id, { deltas: [id], hasCall: true, end: 'whole' });
  expect(await finish()).toEqual({ status: 'succeeded', stopReason: 'max_iterations' });
  expect(seen).toMatchObject({ shown: ['a', 'b'], ran: ['a', 'b'], early: [] });
});

test.each([
  ['the CLI marks it as narration', 'claude-new', { narration_block_indexes: [0] }, 'Words.'],
  ['a model that writes updates was asked for them', 'claude-opus-5-6', { thinking_display: 'updates' }, 'Words.'],
  ['another model was asked for updates', 'claude-haiku-5-5', { thinking_display: 'updates' }, ''],
  ['summaries of reasoning were asked for', 'claude-opus-5-6', { thinking_display: 'summarized' }, ''],
  ['nothing says what it is', 'claude-opus-5-6', {}, ''],
])('thinking before a call, when %s (%s, %j), shows as %j', async (_, model, marks, shown) => {
  const { seen, feed, finish } = rig();
  const message = (part: object) => ({ id: 'a', model, usage: {}, content: [part] });
  feed({ type: 'assistant', message: message({ type: 'thinking', thinking: 'Words.' }), ...marks });
  feed({ type: 'assistant', message: message({ type: 'tool_use', id: 'call', name: 'send', input: {} }) });
  await finish();
  expect(seen.shown).toEqual([shown]);
});
