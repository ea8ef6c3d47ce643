import { afterAll, beforeAll, beforeEach, describe, expect, test, vi } from 'vitest';
import { textOf } from '../../../src/core/sessions/message.ts';
import type { ModelResponse, ProviderCall } from '../../../src/runtimes/loop/provider.ts';
import { MessageReader } from '../../../src/runtimes/loop/providers/anthropic/stream.ts';
import { ANSWER_LAST } from '../../../src/runtimes/system-prompt.ts';
import { type Hango, startHango } from '../../support/hango.ts';
import { partsOf, textsOf, thoughtIn } from '../../support/scripted-model-prompt.ts';
import { invalidRequest } from '../../support/scripted-model-refusals.ts';

let hango: Hango;
let agent_id: string;
beforeAll(async () => {
  hango = await startHango({ openai: true });
  agent_id = await hango.agent();
});
beforeEach(() => hango.model.reset());
afterAll(() => hango.stop());

const RECIPE = 'Soak the rice. Steam it for an hour. Serve it warm.';
const search = { name: 'memory_search', input: { query: 'rice' } };
const lastRequest = () => hango.model.requests.at(-1)!;
const firstAnswerSent = () => partsOf(lastRequest().body.messages[1].content);

test('longer text before a call is streamed, in the output and in the history, and reasoning is not', async () => {
  hango.model.queue({ thinking: 'Private reasoning.', text: RECIPE, calls: [search] }, 'Enjoy.');
  const run = await hango.admin.run({ agent_id });
  expect(run.output).toBe(`${RECIPE}\n\nEnjoy.`);
  expect(run.text).toContain(RECIPE);
  const messages = await hango.admin.messages(run.session_id);
  expect(messages[1].text).toBe(RECIPE);
  expect(JSON.stringify([run, messages])).not.toContain('Private reasoning');
});

test('the blocks go back as they came, without the shown text, so signatures and the cache hold', async () => {
  const calls = [{ ...search, update: 'First this.' }, search, { ...search, update: 'Then that.' }];
  hango.model.queue({ thinking: 'hm', text: 'Sure.', calls }, { thinking: 'so', text: 'Done.' });
  const { session_id, output } = await hango.admin.run({ agent_id });
  expect(output).toBe('Sure.\n\nFirst this.\n\nThen that.\n\nDone.');

  await hango.restart();
  const next = await hango.admin.run({ session_id });
  expect(firstAnswerSent().map((part) => part.text ?? part.name ?? thoughtIn(part))).toEqual([
    'hm',
    'Sure.',
    'First this.',
    search.name,
    search.name,
    'Then that.',
    search.name,
  ]);
  expect(hango.model.refusals).toEqual([]);
  expect(next.usage.cache_read_input_tokens).toBeGreaterThan(next.usage.cache_creation_input_tokens);
});

test('a model that cannot read the thinking is given the text that the person saw', async () => {
  const id = await hango.agent();
  hango.model.queue({ text: RECIPE, calls: [search] });
  const { session_id } = await hango.admin.run({ agent_id: id });
  await hango.admin.patch(`/v1/agents/${id}`, { model: 'claude-haiku-5-5' });
  await hango.admin.run({ session_id });
  expect(firstAnswerSent()).toMatchObject([{ text: RECIPE }, { type: 'tool_use' }]);
});

test('the person has the text before a question that follows it', async () => {
  hango.model.queue({ text: RECIPE, calls: [{ name: 'ask_user', input: { question: 'Shall I save it?' } }] });
  const stream = await hango.admin.start({ agent_id });
  await stream.until('question');
  expect(await hango.admin.get(`/v1/runs/${stream.id}`)).toMatchObject({ status: 'waiting', output: RECIPE });
  await hango.admin.post(`/v1/runs/${stream.id}/cancel`, {});
  await stream.finish();
});

test.each(['claude-sonnet-5', 'claude-sonnet-4-6', 'claude-haiku-5-5', 'glm-5'])(
  '%s is not asked for updates, and its reasoning is not shown',
  async (model) => {
    hango.model.queue({ thinking: 'Private reasoning.', calls: [search] }, 'Done.');
    const run = await hango.admin.run({ agent_id: await hango.agent('anthropic', { model }) });
    expect(run).toMatchObject({ text: 'Done.', output: 'Done.' });
    expect([lastRequest().body.thinking, lastRequest().headers['anthropic-beta']]).toEqual([undefined, undefined]);
  },
);

describe('reasoning that a gateway returns though updates were asked for', () => {
  const thinking = { type: 'thinking', thinking: '', signature: '' };
  const call = { type: 'tool_use', id: 'a', name: 'look', input: {} };

  test.each([
    ['it comes before text', 'claude-sonnet-5-6', [thinking, { type: 'text', text: '' }, call]],
    ['nothing follows it', 'claude-sonnet-5-6', [call, thinking]],
    ['another model answered', 'deepseek-v4', [thinking, call]],
  ])('is not shown when %s', (_, model, blocks) => {
    const onText = vi.fn<(text: string) => void>();
    const reader = new MessageReader({ onText } as unknown as ProviderCall, '', true);
    const take = (event: object) => reader.take(JSON.stringify(event));
    take({ type: 'message_start', message: { model } });
    for (const [index, content_block] of blocks.entries()) {
      take({ type: 'content_block_start', index, content_block });
      if (content_block === thinking)
        take({ type: 'content_block_delta', index, delta: { type: 'thinking_delta', thinking: 'Private reasoning.' } });
    }
    take({ type: 'message_delta', delta: { stop_reason: 'tool_use' } });
    expect(textOf((take({ type: 'message_stop' }) as ModelResponse).content)).toBe('');
    expect(onText).not.toHaveBeenCalled();
  });
});

test.each([
  ['claude-opus-5-5', "thinking.adaptive.display: Input should be 'summarized' or 'omitted'"],
  ['claude-opus-5-6', 'Unexpected value(s) `thinking-display-updates-2026-08-18` for the `anthropic-beta` header.'],
  ['claude-fable-5-2', 'invalid beta flag'],
  ['claude-sonnet-5-5', "bedrock does not support parameters: ['thinking']"],
])('a gateway that refuses updates for %s is asked without them from then on', async (model, words) => {
  hango.model.script(({ body, headers }) =>
    body.thinking || headers['anthropic-beta'] ? invalidRequest(words) : 'Fine.',
  );
  const { session_id, output } = await hango.admin.run({ agent_id: await hango.agent('anthropic', { model }) });
  expect([output, (await hango.admin.run({ session_id })).output]).toEqual(['Fine.', 'Fine.']);
  expect(hango.model.requests).toHaveLength(3);
});

test.each(['anthropic', 'openai'] as const)('a model on %s is told to answer after its last call', async (provider) => {
  await hango.admin.run({ agent_id: await hango.agent(provider, { system_prompt: 'You keep bees.' }) });
  expect(textsOf(lastRequest().body.system).join()).toContain(`You keep bees.\n\n${ANSWER_LAST}`);
});
