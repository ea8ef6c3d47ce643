import OpenAI from 'openai';
import { afterAll, beforeEach, expect, test } from 'vitest';
import { startScriptedModel } from './scripted-model.ts';
import { encrypt } from './scripted-openai-responses-request.ts';

const model = await startScriptedModel();
const sdk = new OpenAI({ apiKey: 'dummy', baseURL: `${model.url}/v1`, maxRetries: 0 });
afterAll(() => model.close());
beforeEach(() => model.reset());

const hi = { role: 'user', content: 'hi' };
const call = { type: 'function_call', call_id: 'a', name: 'look', arguments: '{"at":1}' };
const output = { type: 'function_call_output', call_id: 'a', output: 'seen' };
const reasoning = { type: 'reasoning', id: 'rs_1', summary: [], encrypted_content: encrypt('gpt-6-astra', 'rs_1') };
const params = (fields = {}) => ({ model: 'gpt-6-astra', store: false, input: [hi], ...fields });

test("the SDK's stream parser reads a response, whose items can be sent back", async () => {
  model.queue({ text: ['a', 'b'], calls: [{ id: 'a', name: 'look', input: { at: 1 } }] });
  const snapshots = [];
  const stream = sdk.responses
    .stream(params())
    .on('response.output_text.delta', ({ snapshot }) => snapshots.push(snapshot))
    .on('response.function_call_arguments.delta', ({ snapshot }) => snapshots.push(snapshot));
  const response = await stream.finalResponse();
  expect(snapshots).toEqual(['a', 'ab', '{"at', call.arguments]);
  expect(response).toMatchObject({
    status: 'completed',
    output: [{ type: 'reasoning' }, { type: 'message', phase: 'commentary', content: [{ text: 'ab' }] }, call],
  });
  const next = await sdk.responses.stream(params({ input: [hi, ...response.output, output] })).finalResponse();
  expect(next.status).toBe('completed');
});

test.each([
  ['No tool output', { input: [hi, call, hi] }],
  ['No tool call', { input: [hi, output] }],
  ['not persisted', { input: [hi, { ...reasoning, encrypted_content: null }, call, output] }],
  ['not persisted', { input: [hi, { type: 'item_reference', id: 'msg_1' }] }],
  ['could not be verified', { model: 'gpt-6.1-sol', input: [hi, reasoning, call, output] }],
  ['following item', { input: [hi, reasoning, hi] }],
  ['Encrypted content is not supported', { model: 'gpt-4.1', include: ['reasoning.encrypted_content'] }],
  ["'input_text'", { input: [hi, { role: 'assistant', content: [{ type: 'input_text', text: 'a' }] }] }],
  ['stream_options', { stream_options: { include_usage: true } }],
])('Responses refuses as the real API does: %s', async (reason, fields) => {
  await expect(sdk.responses.create(params(fields))).rejects.toThrow(reason);
});

test.each([
  ['gpt-6-astra', undefined, 'use /v1/responses'],
  ['gpt-6.1-sol', undefined, 'use /v1/responses'],
  ['gpt-6.1-terra', undefined, 'use /v1/responses'],
  ['gpt-6-astra', 'none', "does not support 'none'"],
  ['gpt-6.1-sol', 'none', "does not support 'none'"],
  ['gpt-6.1-terra', 'none', 'use /v1/responses'],
])('chat completions refuses tools for %s with the effort %s', async (name, reasoning_effort, reason) => {
  const tools = [{ type: 'function', function: { name: 'look', parameters: { type: 'object' } } }];
  const request = { model: name, messages: [hi], tools, reasoning_effort };
  await expect(sdk.chat.completions.create(request)).rejects.toThrow(reason);
});
