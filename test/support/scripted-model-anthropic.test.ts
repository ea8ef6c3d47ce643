import Anthropic from '@anthropic-ai/sdk';
import { afterAll, beforeEach, expect, test } from 'vitest';
import { startScriptedModel } from './scripted-model.ts';

const model = await startScriptedModel(undefined, { zeroDataRetention: true });
const sdk = new Anthropic({ apiKey: 'dummy', baseURL: model.url, maxRetries: 0 });
afterAll(() => model.close());
beforeEach(() => model.reset());

const LONG = 'One. Two. Three.';
const UPDATES = { thinking: { type: 'adaptive', display: 'updates' }, betas: ['thinking-display-updates-2026-08-18'] };
const ask = (fields = {}) =>
  sdk.beta.messages.create({
    model: 'claude-sonnet-5-6',
    max_tokens: 9,
    messages: [{ role: 'user', content: 'hi' }],
    ...fields,
  });

test.each([
  ['an empty thinking block by default', LONG, {}, { type: 'thinking', thinking: '' }],
  ['an update when asked for', LONG, UPDATES, { type: 'thinking', thinking: LONG }],
  ['text when it is short', 'One. Two.', UPDATES, { type: 'text', text: 'One. Two.' }],
  ['text on an older model', LONG, { model: 'claude-sonnet-5' }, { type: 'text', text: LONG }],
])('text before a call arrives as %s', async (_, text, fields, block) => {
  model.queue({ text, calls: [{ name: 'look' }] });
  expect((await ask(fields)).content).toMatchObject([block, { type: 'tool_use' }]);
});

test.each([
  ['Input should be', { ...UPDATES, betas: undefined }],
  ['not supported for this model', { ...UPDATES, model: 'claude-haiku-5-5' }],
  ['data retention', { model: 'claude-opus-5-6' }],
  ['data retention', { model: 'claude-fable-5-2' }],
])('refuses as the real API does: %s', async (reason, fields) => {
  await expect(ask(fields)).rejects.toMatchObject({ status: 400 });
  expect(model.refusals).toEqual([expect.stringContaining(reason)]);
});

test('after a refusal, every request that still holds that turn is refused', async () => {
  const stopReasonFor = async (...texts: string[]) =>
    (await ask({ messages: texts.map((content) => ({ role: 'user', content })) })).stop_reason;
  model.queue({ stopReason: 'refusal' });
  expect(await stopReasonFor('harmless', 'harmful')).toBe('refusal');
  expect(await stopReasonFor('harmless', 'harmful', 'sorry')).toBe('refusal');
  expect(await stopReasonFor('harmless', 'sorry')).toBe('end_turn');
});
