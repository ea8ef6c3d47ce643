import fc from 'fast-check';
import { afterAll, beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { textOf } from '../../../../src/core/sessions/message.ts';
import { parseConfig } from '../../../../src/platform/config/config.ts';
import { CompletionReader } from '../../../../src/runtimes/loop/providers/openai/chat-stream.ts';
import { createOpenAiProvider } from '../../../../src/runtimes/loop/providers/openai/openai.ts';
import { startHango } from '../../../support/hango.ts';
import { startScriptedModel } from '../../../support/scripted-model.ts';
import { DONE } from '../../../support/scripted-openai-stream.ts';
import { delta, error, message, modelCall, STOP, text } from './fixtures.ts';

const model = await startScriptedModel();
afterAll(() => model.close());

let provider;
beforeEach(() => {
  model.reset();
  provider = createOpenAiProvider(parseConfig({ OPENAI_BASE_URL: `${model.url}/v1` }));
});

const hi = message('user', [text('hi')]);
const CALL = delta({ tool_calls: [{ index: 0, id: 'a', function: { name: 'look', arguments: '{}' } }] });
const ask = (history, fields) => provider(modelCall(history, fields));
const answersSent = () => model.requests.at(-1).chat.messages.filter(({ role }) => role === 'assistant');

/** Handlers for a call, and what a client shows by them: at the end, and at any time. */
function screen() {
  const seen = { shown: '', ever: '' };
  const onText = (said) => Object.assign(seen, { shown: seen.shown + said, ever: seen.ever + said });
  return [seen, { onText, onTextReset: () => (seen.shown = '') }];
}

async function read(frames, fields = {}) {
  model.queue({ frames: [...frames, DONE] });
  const [seen, handlers] = screen();
  const reply = await ask(fields.history, { ...handlers, ...fields });
  return { ...reply, ...seen, kept: textOf(reply.content) };
}

const chunks = (...pieces) => pieces.map((content) => delta({ content }));

test('a person sees only the answer of a server that streams its reasoning in tags', async () => {
  const hango = await startHango({ openai: true });
  onTestFinished(() => hango.stop());
  hango.model.queue({ text: ['<thi', 'nk>Hm.</th', 'ink>Hello'] });
  const run = await hango.admin.run({ agent_id: await hango.agent('openai') });
  expect(run).toMatchObject({ text: 'Hello', output: 'Hello' });
  expect(JSON.stringify([run.events, await hango.admin.messages(run.session_id)])).not.toContain('Hm.');

  hango.model.queue({ text: ['Hm.', '</think>', 'Hello'] });
  expect(await hango.admin.run({ session_id: run.session_id })).toMatchObject({ text: 'Hello', output: 'Hello' });
});

test.each([
  [[{ error: { code: 400, message: 'API key not valid.' } }], 'provider_auth_failed'],
  [{ object: 'error', code: 400, message: "This model's maximum context length is 8192." }, 'context_too_long'],
])('an error in mid-stream is recognised in any wrapping (%#)', async (frame, code) => {
  model.queue({ frames: [frame] });
  expect((await ask([hi])).failure.code).toBe(code);
});

const TAGGED = [
  '<think>Hm.</think>',
  '\n<think>\nHm.\n</think>\n\n',
  '<think></think>',
  '<think>Hm.</think>\n<think>Hm.</think>',
  '<think>Hm, `</think>` is a tag, and so is `b`</think>',
  '<thinking>Hm.</think></thinking>',
  '<thought>Hm.</thought>',
  '<reasoning>H</reasoning><reasoning>m.</reasoning>',
  '[THINK]Hm.[/THINK]',
  '◁think▷Hm.◁/think▷',
  '<seed:think>Hm.</seed:think>',
  '<|channel>thought\nHm.<channel|>',
  '<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>',
  '</think>\n\n',
];
const UNOPENED = ['Hm.</think>', 'Hm, `a`.\n</think>\n\n', 'Hm. </think> ', '```\nHm.\n```\n[/THINK]'];
const ANSWERS = [
  'Hello',
  '<b>Hello</b>',
  '[T]he end <',
  '<thi',
  'Use `<think>draft</think>` for that.',
  '`</think>` ends it.',
  'It ends with `a</think>`.',
  'It ends with </think> and goes on.',
  'It ends with "</think>".',
  'Like so:\n```xml\n<think>\na\n</think>\n```',
  'Like so:\n~~~\na\n</think>\n~~~',
  'Write <think>a</think> first.',
  'Write <thought id="1">a</thought> first.',
  '<think> is the tag that opens it.',
];

describe('reasoning in the text', () => {
  /** Straight into the reader, since a socket would only slow the many runs down. */
  function split(whole, cuts, finish = 'stop') {
    const [seen, handlers] = screen();
    const reader = new CompletionReader(modelCall(undefined, handlers), new Map());
    const ends = [...cuts.map((cut) => cut % (whole.length + 1)).sort((a, b) => a - b), whole.length];
    const frames = chunks(...ends.map((end, index) => whole.slice(ends[index - 1] ?? 0, end)));
    for (const frame of [...frames, delta({}, finish)]) reader.take(JSON.stringify(frame));
    return { kept: textOf(reader.end().content), ...seen };
  }
  const anyCuts = fc.array(fc.nat(), { maxLength: 60, size: 'max' });
  const check = (...args) => fc.assert(fc.property(...args), { seed: 7, numRuns: 1000 });

  test('is never shown, however the stream is cut', () => {
    check(fc.constantFrom('', ...TAGGED), fc.constantFrom(...ANSWERS), anyCuts, (reasoning, answer, cuts) => {
      expect(split(reasoning + answer, cuts)).toEqual({ kept: answer, shown: answer, ever: answer });
    });
  });

  test('is taken back when only its closing tag comes, however the stream is cut', () => {
    check(fc.constantFrom(...UNOPENED), fc.constantFrom(...ANSWERS), anyCuts, (reasoning, answer, cuts) => {
      expect(split(reasoning + answer, cuts)).toMatchObject({ kept: answer, shown: answer });
    });
  });

  test('gives the same answer for any text and any cuts, and shows what it keeps', () => {
    const piece = fc.constantFrom('<think>', '</think>', '[THINK]', '[/THINK]', '<', '</', '`', '```', '\n', ' ', 'a.');
    const whole = fc.array(piece).map((pieces) => pieces.join(''));
    check(whole, anyCuts, fc.constantFrom('stop', 'length'), (said, cuts, finish) => {
      const { kept } = split(said, [], finish);
      expect(split(said, cuts, finish)).toMatchObject({ kept, shown: kept });
      expect(said.endsWith(kept)).toBe(true);
    });
  });

  test.each([
    ['<think>Hm, and', 'length', 'max_tokens'],
    ['<think> Hm, and</thi', 'length', 'max_tokens'],
    ['<think>\nHm.', 'stop', 'end_turn'],
    ['<think> Hm.', 'stop', 'end_turn'],
  ])('stays hidden when %j ends by %s', async (said, finish, stopReason) => {
    expect(await read([...chunks(said), delta({}, finish)])).toMatchObject({ stopReason, ever: '', kept: '' });
  });

  test('leaves the leading space of a plain answer', async () => {
    expect(await read([...chunks('\n', '    code'), STOP])).toMatchObject({ ever: '\n    code', kept: '\n    code' });
  });

  test('is held back from a model that has left out the opening tag, until it answers without reasoning', async () => {
    const unopened = [...chunks('Hm.', '</think>', 'Hello'), STOP];
    expect(await read(unopened)).toMatchObject({ ever: 'Hm.Hello', shown: 'Hello', kept: 'Hello' });
    expect(await read(unopened)).toMatchObject({ ever: 'Hello', kept: 'Hello' });
    expect(await read([...chunks('Hm, and'), delta({}, 'length')])).toMatchObject({ ever: '', kept: '' });
    expect(await read([...chunks('Plain.'), STOP])).toMatchObject({ ever: 'Plain.', kept: 'Plain.' });
    expect(await read([...chunks('Plain, and'), delta({}, 'length')])).toMatchObject({ kept: 'Plain, and' });
  });

  test('is held back from the first for a model whose template is known to open the tag, unless it comes apart', async () => {
    const fields = { model: 'deepseek-ai/DeepSeek-R1' };
    expect((await read([...chunks('Hm.', '</think>', 'Hello'), STOP], fields)).ever).toBe('Hello');
    const apart = [delta({ reasoning_content: 'Hm.' }), ...chunks('Hel'), delta({}, 'length')];
    expect((await read(apart, fields)).ever).toBe('Hel');
  });
});

describe('reasoning that goes back', () => {
  const thinking = (value) => ({ type: 'thinking', thinking: [text(value)] });
  const inField = (field) => [delta({ [field]: 'H' }), delta({ [field]: 'm.', content: 'Hello' })];
  const detail = { type: 'reasoning.text', text: 'Hm.' };

  /** A history that ends with the result of a call made after `frames`. */
  async function afterCall(frames) {
    const { content, ever, kept } = await read([...frames, CALL, STOP]);
    expect([ever, kept]).toEqual(['Hello', 'Hello']);
    const result = { type: 'tool_result', call_id: 'a', name: 'look', text: 'seen', is_error: false };
    return [hi, message('assistant', content), message('tool', [result])];
  }

  test.each([
    ['reasoning_content', inField('reasoning_content'), { content: 'Hello', reasoning_content: 'Hm.' }],
    ['reasoning', inField('reasoning'), { content: 'Hello', reasoning: 'Hm.' }],
    [
      'reasoning_details',
      [delta({ reasoning: 'Hm.', reasoning_details: [detail], content: 'Hello' })],
      { content: 'Hello', reasoning_details: [detail] },
    ],
    ['tags', chunks('<think>H', 'm.</think>\n', '\nHello'), { content: '<think>Hm.</think>\n\nHello' }],
    [
      'a list of parts',
      chunks([thinking('H')], [thinking('m.'), text('Hel')], 'lo'),
      { content: [thinking('Hm.'), text('Hello')] },
    ],
  ])('as %s goes in that form, and only to the same model', async (_, frames, expected) => {
    const history = await afterCall(frames);
    const rest = { role: 'assistant', tool_calls: [expect.anything()] };
    await ask(history);
    expect(answersSent()).toEqual([{ ...rest, ...expected }]);
    await ask(history, { model: 'another' });
    expect(answersSent()).toEqual([{ ...rest, content: 'Hello' }]);
  });

  test('includes that of the answer which follows the calls', async () => {
    const history = await afterCall(inField('reasoning_content'));
    const { content } = await read([delta({ reasoning_content: 'So.', content: 'Done' }), STOP], { history });
    await ask([...history, message('assistant', content), hi]);
    expect(answersSent().map((sent) => sent.reasoning_content)).toEqual(['Hm.', 'So.']);
  });

  test.each([
    error(400, "'messages.2' : property 'reasoning_content' is unsupported"),
    error(400, 'Please remove the reasoning_content from your request and try again.'),
    error(422, 'Extra inputs are not permitted'),
    error(422, ''),
  ])('is left out from then on after %j', async (refusal) => {
    const history = await afterCall(inField('reasoning_content'));
    model.reset();
    model.script(({ chat }) => (JSON.stringify(chat).includes('Hm.') ? refusal : 'ok'));
    for (const _ of [1, 2]) expect((await ask(history)).stopReason).toBe('end_turn');
    expect(model.requests).toHaveLength(3);
  });

  test('is left out when a server refuses the details that it sent', async () => {
    const history = await afterCall([delta({ reasoning_details: [detail], content: 'Hello' })]);
    model.queue(error(400, "property 'reasoning_details' is unsupported"));
    expect((await ask(history)).stopReason).toBe('end_turn');
    expect(answersSent()[0]).not.toHaveProperty('reasoning_details');
  });

  test.each([
    'The `reasoning_content` in the thinking mode must be passed back to the API.',
    'Missing `reasoning_content` field in the assistant message at message index 2.',
    'thinking is enabled but reasoning_content is missing in assistant tool call message at index 2',
  ])('is a blank on messages that have none, once a server says: %s', async (demand) => {
    const foreign = message('assistant', [{ type: 'tool_call', id: 'z', name: 'look', input: {} }]);
    const history = [hi, foreign, ...(await afterCall(inField('reasoning_content')))];
    model.reset();
    model.script(() => (answersSent().every((sent) => sent.reasoning_content) ? 'ok' : error(400, demand)));
    for (const _ of [1, 2]) expect((await ask(history)).stopReason).toBe('end_turn');
    expect([model.requests.length, answersSent().map((sent) => sent.reasoning_content)]).toEqual([3, [' ', 'Hm.']]);
  });
});

test('reasoning tokens are billed when a server counts them only in the total', async () => {
  const usage = { prompt_tokens: 10, completion_tokens: 2, total_tokens: 52 };
  expect((await read([...chunks('a'), STOP, { choices: [], usage }])).usage.tokens.output).toBe(42);
});

test.each([
  'Tool call id was toolu_1 but must be a-z, A-Z, 0-9, with a length of 9.',
  "Unexpected role 'user' after role 'tool'",
])("a history is fitted to Mistral's rules once it says: %s", async (rule) => {
  model.queue(error(400, rule));
  const interrupted = message('assistant', [{ type: 'tool_call', id: 'toolu_1', name: 'look', input: {} }]);
  expect((await ask([hi, interrupted, hi])).stopReason).toBe('end_turn');
  const { messages } = model.requests[1].chat;
  expect(messages.map(({ role }) => role)).toEqual(['system', 'user', 'assistant', 'tool', 'assistant', 'user']);
  expect(messages[3].tool_call_id).toMatch(/^[a-z0-9]{9}$/i);
});
