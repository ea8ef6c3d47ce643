import fc from 'fast-check';
import { afterAll, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { parseConfig } from '../../../../src/platform/config/config.ts';
import { createModelList } from '../../../../src/runtimes/loop/providers/openai/models.ts';
import { createOpenAiProvider } from '../../../../src/runtimes/loop/providers/openai/openai.ts';
import { MODELS, startHango } from '../../../support/hango.ts';
import { probeTools } from '../../../support/probe-tools.ts';
import { startScriptedModel } from '../../../support/scripted-model.ts';
import { DONE } from '../../../support/scripted-openai-stream.ts';
import { anyHistory, delta, error, file, message, modelCall, STOP, serve, text, words } from './fixtures.ts';

const KEY = 'sk-dummy-key';
const model = await startScriptedModel(undefined, { apiKey: KEY, unknownModels: ['none'] });
afterAll(() => model.close());
beforeEach(() => model.reset());

const configWith = (env = {}) => parseConfig({ OPENAI_API_KEY: KEY, OPENAI_BASE_URL: `${model.url}/v1/`, ...env });
const providerWith = (env = {}) => createOpenAiProvider(configWith(env));
const standard = providerWith();

const piece = (json, fields = {}, name = null) =>
  delta({ tool_calls: [{ ...fields, function: { name, arguments: json } }] });
const relayed = (raw) => ({ status: 400, error: { code: 400, message: 'Provider returned error', metadata: { raw } } });

const ask = (history, { provider = standard, ...fields } = {}) => provider(modelCall(history, fields));

function read(...frames) {
  model.queue({ frames });
  return ask();
}

describe('the stream', () => {
  const [one, two] = ['{"n":1}', '{"n":2}'];
  const [a, b] = [
    { index: 0, id: 'a' },
    { index: 1, id: 'b' },
  ];
  test.each([
    [
      'interleaved',
      [piece('{"n"', a, 'look'), piece('{"n"', b, 'look'), piece(':1}', { index: 0 }), piece(':2}', { index: 1 })],
    ],
    ['whole, all at index 0', [piece(one, a, 'look'), piece(two, { ...b, index: 0 }, 'look')]],
    [
      'without index',
      [piece('{"n"', { id: 'a' }, 'look'), piece('{"n"', { id: 'b' }, 'look'), piece(':2}'), piece(':1}', { id: 'a' })],
    ],
    ['without index or id', [piece(one, {}, 'look'), piece(two, {}, 'look')]],
    ['under one id', [piece(one, a, 'look'), piece(two, { ...a, index: 1 }, 'look')]],
    [
      'with the name repeated',
      [piece('{"n"', a, 'look'), piece(':1}', a, 'look'), piece('', a, 'look'), piece(two, b, 'look')],
    ],
    ['with objects for arguments', [piece({ n: 1 }, a, 'look'), piece({ n: 2 }, b, 'look')]],
  ])('gives calls that come %s, whatever the finish reason', async (_, frames) => {
    const { content, stopReason } = await read(...frames, STOP, DONE);
    expect(stopReason).toBe('tool_use');
    expect(content).toEqual(
      [1, 2].map((n) => ({ type: 'tool_call', id: expect.stringMatching(/./), name: 'look', input: { n } })),
    );
    expect(content[0].id).not.toBe(content[1].id);
  });

  test('keeps comments and reasoning out of the answer', async () => {
    const seen = [];
    model.queue({
      frames: [
        ': PROCESSING\n\n',
        delta({ reasoning: 'hm' }),
        delta({ reasoning_content: 'so', content: null }),
        delta({ content: 'Yes' }),
        STOP,
        DONE,
      ],
    });
    expect((await ask(undefined, { onText: (said) => seen.push(said) })).content).toEqual([text('Yes')]);
    expect(seen).toEqual(['Yes']);
  });

  test('counts cached tokens once', async () => {
    const usage = {
      prompt_tokens: 100,
      completion_tokens: 7,
      prompt_tokens_details: { cached_tokens: 60, cache_write_tokens: 10 },
    };
    const reply = await read(delta({ content: 'a' }), STOP, { choices: [], usage }, DONE);
    expect(reply.usage.tokens).toEqual({ input: 30, output: 7, cacheRead: 60, cacheWrite: 10 });
  });

  test('estimates usage that is absent, and not from the bytes of an image', async () => {
    model.queue({ frames: [delta({ reasoning: 'r'.repeat(40), content: 'a'.repeat(400) }), STOP] });
    const { usage, stopReason } = await ask([message('user', [text('a'.repeat(4000)), file('image/png', 100_000)])]);
    expect([stopReason, usage.tokens.output, Math.floor(usage.tokens.input / 100)]).toEqual(['end_turn', 110, 26]);
  });

  test.each([
    ['max_tokens', [piece('{"n', a, 'look'), delta({}, 'length')]],
    ['refusal', [delta({}, 'content_filter')]],
    ['refusal', [delta({ refusal: 'No.' }), STOP]],
    ['schema_enforcement_failed', [piece('{"n', a, 'look'), STOP]],
    ['schema_enforcement_failed', [piece(one, a), STOP]],
  ])('stops with %s and no call', async (stopReason, frames) => {
    expect(await read(...frames, DONE)).toMatchObject({ stopReason, content: [] });
  });

  test.each([
    ['a cut', []],
    ['an error', [{ error: { code: 502, message: 'Down' }, ...delta({}, 'error') }, DONE]],
    ['an error in a string', [{ error: 'runner stopped' }]],
    ['the finish reason "error"', [delta({}, 'error'), DONE]],
    ['broken JSON', ['data: {\n\n', STOP, DONE]],
  ])('is billed and may be retried after %s', async (_, frames) => {
    expect(await read(delta({ content: 'Half' }), ...frames)).toMatchObject({
      failure: { code: 'provider_unavailable' },
      retryAfterMs: 0,
      usage: { tokens: { output: 1 } },
    });
  });
});

describe('the request', () => {
  test('is valid for any history', async () => {
    await fc.assert(
      fc.asyncProperty(anyHistory(), words, async (history, system) => {
        model.reset();
        expect((await ask(history, { system })).stopReason).toBe('end_turn');
        expect(model.refusals).toEqual([]);
        expect(model.requests[0].transcript).not.toContain('private thought');
      }),
      { seed: 7, numRuns: 60 },
    );
  });

  test.each([
    ['application/pdf', error(400, 'invalid message format')],
    ['application/pdf', error(400, 'unsupported content[].type')],
    ['application/pdf', error(400, 'This model does not support file content types.')],
    ['image/png', error(500, 'image input is not supported - hint: provide the mmproj')],
    ['image/png', error(404, 'No endpoints found that support image input')],
  ])('leaves out %s after %j', async (type, refusal) => {
    model.queue(refusal);
    const reply = await ask([message('user', [file('application/pdf'), file('image/png')], 'this')]);
    expect(reply.stopReason).toBe('end_turn');
    const { body, transcript } = model.requests[1];
    expect(transcript.includes('cannot see it: "a file"')).toBe(type === 'image/png');
    expect(body.messages[0].content.flatMap(({ source }) => source?.media_type ?? [])).toEqual([
      type === 'image/png' ? 'application/pdf' : 'image/png',
    ]);
  });

  test('echoes signed reasoning to the model that made it, unless that refuses it', async () => {
    const thought = (fields) => ({ type: 'reasoning.text', index: 0, ...fields });
    const sealed = { type: 'reasoning.encrypted', index: 0, id: 'a', data: 'x' };
    const extra_content = { google: { thought_signature: 'y' } };
    const fragments = [thought({ text: 'h' }), thought({ text: 'm' }), thought({ signature: 's' }), sealed];
    const { content } = await read(
      ...fragments.map((fragment) => delta({ reasoning_details: [fragment] })),
      piece('{', { index: 0, id: 'a', extra_content }, 'look'),
      piece('}', { index: 0 }),
      piece('{}', { index: 1, id: 'b' }, 'look'),
      STOP,
    );
    const sentBack = async (fields) => {
      await ask([message('user', [text('hi')]), message('assistant', content)], fields);
      const { reasoning_details, tool_calls } = model.requests.at(-1).chat.messages[2];
      return [reasoning_details, ...tool_calls.map((call) => call.extra_content)];
    };
    expect(await sentBack()).toEqual([[thought({ text: 'hm', signature: 's' }), sealed], extra_content, undefined]);
    expect(await sentBack({ model: 'another' })).toEqual([undefined, undefined, undefined]);
    model.queue(error(400, 'Corrupted thought signature.'));
    expect(await sentBack()).toEqual([undefined, undefined, undefined]);
  });

  test('is refused for its own broken image, but not for an earlier one', async () => {
    model.script(({ chat }) => (JSON.stringify(chat).includes('image_url') ? error(400, 'Invalid image.') : 'ok'));
    expect((await ask([message('user', [file('image/png')], 'this')])).failure.code).toBe('input_refused');
    expect((await ask([message('user', [file('image/png')])])).stopReason).toBe('end_turn');
  });
});

describe('a failure', () => {
  test.each([
    ['provider_no_credit', error(429, 'You exceeded your quota', 'insufficient_quota'), 'Add credit'],
    ['provider_no_credit', { frames: [{ error: { code: 402, message: 'Pay' } }] }, 'Add credit'],
    ['provider_no_credit', error(200, 'Pay', 402), 'Add credit'],
    ['context_too_long', error(400, 'Too much', 'context_length_exceeded'), 'new session'],
    ['context_too_long', error(400, 'the request exceeds the available context size'), 'new session'],
    ['model_not_found', error(400, 'x is not a valid model ID'), 'GET /v1/models'],
    ['provider_misconfigured', error(400, `Bad ${KEY}`), 'Bad [key]'],
    ['context_too_long', relayed('prompt is too long'), 'new session'],
    ['provider_misconfigured', relayed(`{"error":{"message":"Bad ${KEY}"}}`), 'Provider returned error: Bad [key]'],
    ['input_refused', error(403, 'Your input was flagged'), 'flagged'],
    ['provider_misconfigured', error(301, ''), 'OPENAI_BASE_URL'],
  ])('%s is final for %j', async (code, reply, remedy) => {
    model.queue(reply);
    expect(await ask()).toEqual({
      failure: expect.objectContaining({ code, message: expect.stringContaining(remedy) }),
    });
  });

  test('names the setting to change', async () => {
    const failureWith = async (env) => (await ask(undefined, { provider: providerWith(env), model: 'none' })).failure;
    const naming = (code, name) => expect.objectContaining({ code, message: expect.stringContaining(name) });
    expect(await failureWith({ OPENAI_API_KEY: '', OPENAI_BASE_URL: '' })).toEqual(
      naming('provider_not_configured', 'OPENAI_BASE_URL'),
    );
    expect(await failureWith({ OPENAI_API_KEY: '' })).toEqual(naming('provider_auth_failed', 'OPENAI_API_KEY'));
    expect(model.requests[0].headers).not.toHaveProperty('authorization');
    expect(await failureWith({})).toEqual(naming('model_not_found', '"none"'));
  });

  test('by a rate limit says how long to wait', async () => {
    model.queue({ ...error(429, 'Slow down'), headers: { 'retry-after': '7' } });
    expect((await ask()).retryAfterMs).toBe(7000);
  });
});

describe('the list of models', () => {
  test('is cached, and outlasts a failure to renew it', async () => {
    const bodies = ['{"data":[{"id":"b"},{"id":"a"}]}', 'down'];
    const OPENAI_BASE_URL = await serve((_, response) => response.end(bodies.shift()));
    const warn = vi.fn<() => void>();
    const list = createModelList(configWith({ OPENAI_BASE_URL }), { warn });
    expect([await list(), await list(), bodies]).toEqual([['a', 'b'], ['a', 'b'], ['down']]);
    vi.setSystemTime(Date.now() + 61_000);
    await list().finally(() => vi.useRealTimers());
    await vi.waitFor(() => expect(warn).toHaveBeenCalled());
    expect(await list()).toEqual(['a', 'b']);
  });

  test('is empty while the server hangs', async () => {
    const OPENAI_BASE_URL = await serve(() => {});
    expect(await createModelList(configWith({ OPENAI_BASE_URL }), { warn() {} })()).toEqual([]);
  });
});

test('a session moves to a listed model and back, and unparsable arguments neither run nor spoil it', async () => {
  const { probe, tools } = probeTools();
  const hango = await startHango({ openai: true, tools });
  onTestFinished(() => hango.stop());
  const agent_id = await hango.agent('anthropic');
  const moveTo = (provider) => hango.admin.patch(`/v1/agents/${agent_id}`, { provider, model: MODELS[provider] });
  hango.model.queue({ thinking: 'hm', calls: [{ name: 'look' }] }, 'First.');
  const { session_id } = await hango.admin.run({ agent_id });

  expect((await hango.admin.get('/v1/models')).data).toContainEqual(
    expect.objectContaining({ id: MODELS.openai, provider: 'openai' }),
  );
  await moveTo('openai');
  hango.model.queue(
    { frames: [piece('{"text', { id: 'a' }, 'send'), STOP, DONE] },
    { calls: [{ name: 'look', id: 'fn.look:0' }] },
    'Second.',
  );
  expect((await hango.admin.run({ session_id })).output).toBe('Second.');
  expect(JSON.stringify(hango.model.requests.at(-1).chat)).toContain('First.');
  expect(probe.ran.map((ran) => ran.split(' ')[0])).toEqual(['look', 'look']);

  await moveTo('anthropic');
  expect((await hango.admin.run({ session_id })).status).toBe('succeeded');
  expect(hango.model.requests.at(-1)).toMatchObject({
    chat: undefined,
    transcript: expect.stringContaining('Second.'),
  });
  expect(hango.model.refusals).toEqual([]);
});
