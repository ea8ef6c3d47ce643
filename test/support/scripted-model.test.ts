import Anthropic from '@anthropic-ai/sdk';
import { afterAll, beforeEach, expect, test } from 'vitest';
import { startScriptedModel } from './scripted-model.ts';

const model = await startScriptedModel();
const sdk = new Anthropic({ apiKey: 'dummy', baseURL: model.url, maxRetries: 0 });
afterAll(() => model.close());
beforeEach(() => model.reset());

const text = (value) => ({ type: 'text', text: value });
const user = (...content) => ({ role: 'user', content });
const assistant = (...content) => ({ role: 'assistant', content });
const hi = user(text('hi'));
const call = { type: 'tool_use', id: 'a', name: 'look', input: {} };
const result = { type: 'tool_result', tool_use_id: 'a', content: 'seen' };
const image = { type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'A'.repeat(11_000_000) } };
const params = (fields = {}) => ({ model: 'claude-sonnet-5-6', max_tokens: 9, messages: [hi], ...fields });

test('the SDK reads the same message with and without streaming', async () => {
  model.script(() => ({ thinking: 'hm', text: ['a', 'b'], calls: [{ id: 'a', name: 'look', input: { at: 1 } }] }));
  const content = [{ thinking: 'hm' }, text('ab'), { ...call, input: { at: 1 } }];
  expect(await sdk.messages.stream(params()).finalMessage()).toMatchObject({ content, stop_reason: 'tool_use' });
  expect(await sdk.messages.create(params())).toMatchObject({ content, stop_reason: 'tool_use' });
});

test.each([
  ['non-whitespace', { messages: [user(text(' '))] }],
  ['surrogate', { messages: [user(text('\ud83d'))] }],
  ['prefill', { messages: [hi, assistant(text('a'))] }],
  ['without tool_result', { messages: [hi, assistant(call), hi] }],
  ['unexpected tool_use_id', { messages: [user(result)] }],
  ['unique', { messages: [hi, assistant(call), user(result), assistant(call), user(result)] }],
  ['come first', { messages: [hi, assistant(call), user(text('a'), result)] }],
  ['10 MB', { messages: [user(image)] }],
  ['temperature', { temperature: 0 }],
  ['disabled', { thinking: { type: 'disabled' } }],
  ['maximum of 4', { system: Array(5).fill({ ...text('a'), cache_control: { type: 'ephemeral' } }) }],
])('refuses as the real API does: %s', async (reason, fields) => {
  await expect(sdk.messages.create(params(fields))).rejects.toMatchObject({ status: 400 });
  expect(model.refusals).toEqual([expect.stringContaining(reason)]);
});

test('takes thinking back only unchanged, and after the same prompt', async () => {
  model.queue({ thinking: 'hm', text: 'a' });
  const [thinking, said] = (await sdk.messages.create(params())).content;
  const resend = (block, system) => sdk.messages.create(params({ system, messages: [hi, assistant(block, said), hi] }));
  await expect(resend(thinking)).resolves.toMatchObject({ stop_reason: 'end_turn' });
  await expect(resend({ ...thinking, thinking: 'other' })).rejects.toThrow('Invalid `signature`');
  await expect(resend(thinking, 'new')).rejects.toThrow('bound to a different conversation');
});
