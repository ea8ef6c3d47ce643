import { randomUUID } from 'node:crypto';
import Anthropic from '@anthropic-ai/sdk';
import fc from 'fast-check';
import { afterAll, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { parseConfig } from '../../../../src/platform/config/config.ts';
import { createAnthropicProvider } from '../../../../src/runtimes/loop/providers/anthropic/anthropic.ts';
import { viewFiles } from '../../../support/files.ts';
import { gate, startScriptedModel } from '../../../support/scripted-model.ts';
import { thoughtIn } from '../../../support/scripted-model-prompt.ts';

const KEY = 'sk-ant-dummy-key';
const model = await startScriptedModel(undefined, { apiKey: KEY, unknownModels: ['claude-none'] });
afterAll(() => model.close());
beforeEach(() => model.reset());

const providerWith = (env = {}) =>
  createAnthropicProvider(parseConfig({ ANTHROPIC_API_KEY: KEY, ANTHROPIC_BASE_URL: model.url, ...env }));
const standard = providerWith();

const text = (value) => ({ type: 'text', text: value });
const message = (role, content, runId = 'earlier') => ({ id: randomUUID(), runId, role, content });
const user = (value = 'hi') => message('user', [text(value)]);
const file = (media_type, size) => ({ type: 'attachment', id: String(size), name: 'a file', media_type, size });
const partsSent = () => model.requests.at(-1).body.messages.flatMap(({ content }) => content);
const thinkingSent = () => partsSent().flatMap((part) => (part.type === 'thinking' ? thoughtIn(part) : []));

function ask(history, { provider = standard, ...fields } = {}) {
  return provider({
    runId: 'this',
    model: 'claude-sonnet-5-6',
    system: 'Be brief.',
    tools: [{ name: 'look', description: 'Looks.', inputSchema: { type: 'object' }, readOnly: true }],
    history,
    signal: new AbortController().signal,
    viewFiles,
    onText: () => {},
    ...fields,
  });
}

/** Adds an answer with `thinking`, and the next question. */
async function converse(history, thinking, fields = {}) {
  model.queue({ thinking, text: 'ok' });
  const reply = await ask(history, fields);
  history.push(message('assistant', reply.content), user());
  return reply;
}

describe('the request', () => {
  test('has the version and credential that the SDK sends, and nothing from the process', async () => {
    const sdk = new Anthropic({ apiKey: KEY, baseURL: model.url, maxRetries: 0 });
    await sdk.messages.stream({ model: 'm', max_tokens: 9, messages: [{ role: 'user', content: 'hi' }] }).done();
    vi.stubEnv('ANTHROPIC_CUSTOM_HEADERS', 'x-leak: 1');
    await ask([user()], { provider: providerWith() }).finally(() => vi.unstubAllEnvs());

    const [theirs, ours] = model.requests.map(({ headers }) => headers);
    expect(ours['anthropic-version']).toBe(theirs['anthropic-version']);
    expect(ours.authorization).toBe(theirs.authorization);
    expect(ours).not.toHaveProperty('x-leak');
  });

  test('is valid for any history, and stays valid with its thinking as the conversation goes on', async () => {
    const words = fc.oneof(fc.constantFrom('', ' \n', '\ud83d', 'ệ\0', '\\ud83d'), fc.string({ unit: 'binary' }));
    const id = fc.constantFrom('a', 'a', 'call_1', 'call_2', '', 'fn.look:0', 'fn_look_0', 'ệ'.repeat(200));
    const typed = (type, fields) => fc.record({ type: fc.constant(type), ...fields }, { noNullPrototype: true });
    const said = typed('text', { text: words });
    const attachment = fc
      .tuple(fc.constantFrom('image/png', 'image/heic', 'application/pdf', 'audio/ogg', 'text/plain'), fc.nat(2))
      .map(([type, size]) => file(type, size));
    const foreign = fc.constant({ type: 'provider', provider: 'other', binding: '', data: { type: 'thinking' } });
    const call = typed('tool_call', { id, name: fc.oneof(id, words), input: fc.jsonValue({ maxDepth: 1 }) });
    const files = fc.array(attachment, { maxLength: 2 });
    const result = typed('tool_result', { call_id: id, name: id, text: words, is_error: fc.boolean(), files });
    const some = (...blocks) => fc.array(fc.oneof(...blocks), { maxLength: 4 });
    const messages = fc.array(
      fc.oneof(
        some(said, typed('note', { text: words }), attachment).map((content) => message('user', content)),
        some(said, call, foreign).map((content) => message('assistant', content)),
        result.map((block) => message('tool', [block])),
      ),
    );
    await fc.assert(
      fc.asyncProperty(
        messages.filter((list) => list.length > 0),
        messages,
        words,
        async (before, after, system) => {
          model.reset();
          const history = [...before];
          await converse(history, 'mine', { system });
          const reply = await ask([...history, ...after], { system });
          expect(model.refusals).toEqual([]);
          expect(reply.stopReason).toBe('end_turn');
          expect(thinkingSent()).toEqual(['mine']);
        },
      ),
      { seed: 2, numRuns: 200 },
    );
  });

  test('pairs each of 2,000 repeated call ids with its own result', async () => {
    const round = (n) => [
      message('assistant', [{ type: 'tool_call', id: 'same', name: 'gone', input: { n } }]),
      message('tool', [{ type: 'tool_result', call_id: 'same', name: 'gone', text: `${n}`, is_error: false }]),
    ];
    const numbers = Array.from({ length: 2000 }, (_, n) => n);
    await ask([user(), ...numbers.flatMap(round)]);
    expect(model.refusals).toEqual([]);
    expect(partsSent().flatMap((part) => part.content ?? [])).toEqual(numbers.map(String));
  });

  test('reads the previous prompt from the cache, even across many calls', async () => {
    const history = [user()];
    model.queue({ calls: Array.from({ length: 30 }, () => ({ name: 'look' })) });
    const first = await ask(history);
    const second = await ask([...history, message('assistant', first.content)]);
    expect(first.usage.tokens.cacheWrite).toBeGreaterThan(0);
    expect(second.usage.tokens).toMatchObject({ input: 0, cacheRead: first.usage.tokens.cacheWrite });
  });

  test('leaves out earlier media that the API refuses, but never the media of this run', async () => {
    const refusal = { status: 400, error: { type: 'invalid_request_error', message: 'Could not process image' } };
    model.script(() => (partsSent().some((part) => part.type === 'image') ? refusal : 'ok'));
    const photo = [file('image/png', 9)];
    expect(await ask([message('user', photo), user()])).toMatchObject({ stopReason: 'end_turn' });
    expect(model.requests[1].transcript).toContain('[file not shown: "a file"]');
    const reply = await ask([message('user', photo), message('user', photo, 'this')]);
    expect(reply.failure.code).toBe('input_refused');
  });
});

describe('thinking', () => {
  test.each([{ system: 'Be long.' }, { model: 'claude-opus-5-6' }, { tools: [] }])(
    'is dropped while the prompt differs by %o',
    async (change) => {
      const history = [user()];
      await converse(history, 'one');
      await converse(history, 'two', change);
      expect(thinkingSent()).toEqual([]);
      await converse(history, 'three');
      expect(thinkingSent()).toEqual(['one']);
      expect(model.refusals).toEqual([]);
    },
  );

  test('that the API finds bound elsewhere costs one retry, not one for every later call', async () => {
    const history = [user()];
    await converse(history, 'one');
    history[0].content = [text('rewritten')];
    await converse(history, 'two');
    await converse(history, 'three');
    expect(thinkingSent()).toEqual(['two']);
    expect(model.refusals).toEqual([expect.stringContaining('bound to a different conversation')]);
  });
});

describe('failures', () => {
  const error = (status, type, message = 'No.', details = {}) => ({ status, error: { type, message, details } });
  const invalid = (message) => error(400, 'invalid_request_error', message);

  test.each([
    ['provider_auth_failed', error(403, 'permission_error'), 'ANTHROPIC_API_KEY'],
    ['provider_no_credit', error(402, 'billing_error'), 'Add credit'],
    ['provider_no_credit', invalid('Your credit balance is too low'), 'Add credit'],
    ['provider_no_credit', error(429, 'rate_limit_error', '', { error_code: 'enforced_spend_limit_reached' }), 'limit'],
    ['provider_no_credit', { streamError: 'billing_error' }, 'Add credit'],
    ['provider_account_refused', error(400, 'invalid_request_error', '', { error_code: 'cmek_key_disabled' }), 'cmek'],
    ['provider_unavailable', { ...error(500, 'api_error'), headers: { 'x-should-retry': 'false' } }, 'HTTP 500'],
    ['context_too_long', invalid('prompt is too long: 1000001 tokens > 1000000 maximum'), 'new session'],
    ['provider_misconfigured', invalid(`Bad ${KEY}`), 'Bad [key]'],
    ['provider_misconfigured', invalid('bound to a different conversation'), 'bound to'],
    ['input_refused', error(413, 'request_too_large'), 'shorten'],
    ['provider_misconfigured', error(301, ''), 'ANTHROPIC_BASE_URL'],
  ])('%s is final for %j', async (code, reply, remedy) => {
    model.queue(reply);
    const { failure, retryAfterMs } = await ask([user()]);
    expect(failure).toMatchObject({ code, message: expect.stringContaining(remedy) });
    expect(retryAfterMs).toBeUndefined();
    expect(model.requests).toHaveLength(1);
  });

  test('a missing key, a wrong key and an unknown model each name what to change', async () => {
    const failureWith = async (ANTHROPIC_API_KEY, name = 'claude-none') =>
      (await ask([user()], { provider: providerWith({ ANTHROPIC_API_KEY }), model: name })).failure;
    const namingTheKey = expect.stringContaining('ANTHROPIC_API_KEY');
    expect(await failureWith('')).toEqual({ code: 'provider_not_configured', message: namingTheKey });
    expect(model.requests).toEqual([]);
    expect(await failureWith('sk-wrong')).toMatchObject({ code: 'provider_auth_failed', message: namingTheKey });
    expect(await failureWith(KEY)).toMatchObject({
      code: 'model_not_found',
      message: expect.stringContaining('claude-none'),
    });
  });

  test('retry-after is read as seconds or as a date', async () => {
    const limited = (after) => ({ ...error(429, 'rate_limit_error'), headers: { 'retry-after': after } });
    model.queue(limited('7'), limited(new Date(Date.now() + 3_600_000).toUTCString()), limited('soon'));
    expect((await ask([user()])).retryAfterMs).toBe(7000);
    expect((await ask([user()])).retryAfterMs).toBeGreaterThan(3_000_000);
    expect((await ask([user()])).retryAfterMs).toBe(0);
  });

  test('retry-after-ms wins over retry-after', async () => {
    model.queue({ ...error(429, 'rate_limit_error'), headers: { 'retry-after': '7', 'retry-after-ms': '250' } });
    expect((await ask([user()])).retryAfterMs).toBe(250);
  });

  test('a key that spans workspaces works once the setting that its failure names is set', async () => {
    const spanning = await startScriptedModel(undefined, { workspaceId: 'wrkspc_1' });
    onTestFinished(() => spanning.close());
    const askIn = (ANTHROPIC_WORKSPACE_ID) =>
      ask([user()], { provider: providerWith({ ANTHROPIC_BASE_URL: spanning.url, ANTHROPIC_WORKSPACE_ID }) });
    expect((await askIn('')).failure).toMatchObject({
      code: 'provider_auth_failed',
      message: expect.stringContaining('ANTHROPIC_WORKSPACE_ID'),
    });
    expect((await askIn('wrkspc_1')).stopReason).toBe('end_turn');
  });

  test('an account without data retention is at fault for the models that need it, and no others', async () => {
    const forgetful = await startScriptedModel(undefined, { zeroDataRetention: true });
    onTestFinished(() => forgetful.close());
    const provider = providerWith({ ANTHROPIC_BASE_URL: forgetful.url });
    expect(await ask([user()], { provider, model: 'claude-opus-5-6' })).toEqual({
      failure: expect.objectContaining({
        code: 'provider_account_refused',
        message: expect.stringContaining('data retention'),
      }),
    });
    expect((await ask([user()], { provider })).stopReason).toBe('end_turn');
    expect(forgetful.requests).toHaveLength(2);
  });

  test("an error in the stream is read when a gateway leaves out the event's name", async () => {
    model.queue({ frames: [{ type: 'error', error: { type: 'billing_error', message: 'Pay.' } }] });
    expect((await ask([user()])).failure.code).toBe('provider_no_credit');
  });

  test('a dropped connection may be retried', async () => {
    const dying = await startScriptedModel(() => ({ text: 'a', hold: gate().promise }));
    const provider = providerWith({ ANTHROPIC_BASE_URL: dying.url });
    const reply = await ask([user()], { provider, onText: () => void dying.close() });
    expect(reply).toMatchObject({ failure: { code: 'provider_unavailable' }, retryAfterMs: 0, usage: {} });
  });

  test.each([
    ['before', () => gate().promise],
    ['during', () => ({ text: 'a', hold: gate().promise })],
  ])('silence %s the answer hangs up, and may be retried', async (_, script) => {
    model.script(script);
    const reply = await ask([user()], { provider: providerWith({ HANGO_SILENCE_TIMEOUT: '1s' }) });
    expect(reply).toMatchObject({ failure: { message: expect.stringContaining('said nothing') }, retryAfterMs: 0 });
    await model.requests[0].closed;
  });

  test('an abort hangs up, and bills the text so far', async () => {
    const controller = new AbortController();
    model.queue({ text: 'a'.repeat(400), usage: { input_tokens: 50 }, hold: gate().promise });
    const reply = await ask([user()], { signal: controller.signal, onText: () => controller.abort('cancelled') });
    expect(reply.usage.tokens).toEqual({ input: 50, output: 100, cacheRead: 0, cacheWrite: 0 });
    await model.requests[0].closed;
  });
});

test('a megabyte of accents and emoji survives the cuts between network chunks', async () => {
  const deltas = Array.from({ length: 20_000 }, (_, n) => `${n} ${'ệ😀'.repeat(7)}\n`);
  const seen = [];
  model.queue({ text: deltas });
  const reply = await ask([user()], { onText: (delta) => seen.push(delta) });
  expect(seen).toEqual(deltas);
  expect(reply.content).toEqual([text(deltas.join(''))]);
});
