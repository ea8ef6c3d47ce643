import { text as readText } from 'node:stream/consumers';
import fc from 'fast-check';
import { afterAll, beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { parseConfig } from '../../../../src/platform/config/config.ts';
import { createOpenAiProvider, isOpenAiHost } from '../../../../src/runtimes/loop/providers/openai/openai.ts';
import { startScriptedModel } from '../../../support/scripted-model.ts';
import { encrypt } from '../../../support/scripted-openai-responses-request.ts';
import { eventFrame } from '../../../support/scripted-openai-responses-stream.ts';
import { anyHistory, error, file, message, modelCall, serve, text, words } from './fixtures.ts';

const ASTRA = 'gpt-6-astra';
const model = await startScriptedModel();
afterAll(() => model.close());

const providerAt = (url) => createOpenAiProvider(parseConfig({ OPENAI_BASE_URL: url }));
let provider;
const ask = (history, fields = {}) => provider(modelCall(history, { model: ASTRA, ...fields }));
const apis = ({ requests }) => requests.map(({ chat }) => (chat ? (chat.reasoning_effort ?? 'chat') : 'responses'));
const lastInput = () => model.requests.at(-1).responses.input;

/** Each test starts with a provider that has learnt to use Responses for `ASTRA`. */
beforeEach(async () => {
  model.reset();
  provider = providerAt(`${model.url}/v1`);
  await ask();
  model.reset();
});

const hi = message('user', [text('hi')]);
const thought = (id) => ({ type: 'reasoning', id, summary: [], encrypted_content: encrypt(ASTRA, id) });
const said = (value, phase) => ({ type: 'message', phase, content: [{ type: 'output_text', text: value }] });
const called = (call_id, json = '{}') => ({ type: 'function_call', call_id, name: 'look', arguments: json });
const CREATED = { type: 'response.created', response: { model: ASTRA, output: [] } };
const wrote = (delta, output_index = 0) => ({ type: 'response.output_text.delta', output_index, delta });
const done = (...items) =>
  items.map((item, output_index) => ({ type: 'response.output_item.done', output_index, item }));
const ended = (status, fields = {}) => ({ type: `response.${status}`, response: { status, output: [], ...fields } });
const stream = (...events) => ({ frames: [CREATED, ...events].map(eventFrame) });

async function read(...events) {
  model.queue(stream(...events));
  let shown = '';
  const reply = await ask(undefined, { onText: (delta) => (shown += delta) });
  return { ...reply, shown };
}

describe('the choice of API', () => {
  test.each([
    [{ OPENAI_API_KEY: 'dummy' }, true],
    [{ OPENAI_BASE_URL: 'https://API.openai.com:443/v1/' }, true],
    [{ OPENAI_BASE_URL: 'https://eu.api.openai.com/v1' }, true],
    [{ OPENAI_BASE_URL: 'https://api.openai.com.example/v1' }, false],
    [{ OPENAI_BASE_URL: 'https://gateway.example/api.openai.com/v1' }, false],
    [{ OPENAI_BASE_URL: 'http://127.0.0.1:11434/v1' }, false],
  ])('by host, for %j, is Responses: %s', (env, expected) => {
    expect(isOpenAiHost(parseConfig(env).openai.baseUrl)).toBe(expected);
  });

  test.each(['gpt-6.1-sol', 'gpt-6.1-terra', 'gpt-5.6'])(
    'is remembered for %s, and for no other model',
    async (name) => {
      for (const asked of [name, name, 'gpt-test'])
        expect((await ask(undefined, { model: asked })).stopReason).toBe('end_turn');
      expect(apis(model)).toEqual(['chat', 'responses', 'responses', 'chat']);
    },
  );

  test('follows a 404 that points to Responses, and asks a model that does not reason for no reasoning', async () => {
    model.queue(error(404, 'This model is only supported in v1/responses and not in v1/chat/completions.'));
    for (const _ of [1, 2]) expect((await ask(undefined, { model: 'plain' })).stopReason).toBe('end_turn');
    expect(apis(model)).toEqual(['chat', 'responses', 'responses', 'responses']);
    expect(model.requests.map(({ responses }) => Boolean(responses?.include))).toEqual([false, true, false, false]);
  });

  test('is not changed by a refusal of the account', async () => {
    model.script(() => ({ status: 403, error: { type: 'request_forbidden', message: 'Country not supported' } }));
    expect((await ask([hi])).failure.code).toBe('provider_account_refused');
    expect(apis(model)).toEqual(['responses']);
  });

  test('is not changed by an outage', async () => {
    model.queue(error(503, 'Down'));
    expect((await ask(undefined, { model: 'gpt-5.6' })).failure.code).toBe('provider_unavailable');
    await ask(undefined, { model: 'gpt-5.6' });
    expect(apis(model)).toEqual(['chat', 'responses', 'chat', 'responses']);
  });

  test('returns to Responses after a gateway has lacked it for a moment', async () => {
    model.queue('ok', error(404, 'Not found'));
    for (const _ of [1, 2, 3]) expect((await ask(undefined, { model: 'gpt-5.6' })).stopReason).toBe('end_turn');
    expect(apis(model)).toEqual(['chat', 'responses', 'responses', 'chat', 'none', 'responses']);
  });

  test.each([
    [404, 'text/plain', '404 page not found'],
    [405, 'text/html', '<h1>Not allowed</h1>'],
    [200, 'text/html', '<h1>Welcome</h1>'],
    [500, 'application/json', '{"error":{"message":"not implemented"}}'],
    [401, 'application/json', '{"error":{"message":"Missing scopes: api.responses.write."}}'],
  ])('is chat completions without reasoning where Responses answers %i %s', async (status, type, page) => {
    let tries = 0;
    provider = providerAt(
      await serve(async (request, response) => {
        const body = await readText(request);
        if (request.url === '/v1/responses') {
          tries += 1;
          return response.writeHead(status, { 'content-type': type }).end(page);
        }
        const passed = await fetch(model.url + request.url, { method: 'POST', body });
        response.writeHead(passed.status, { 'content-type': passed.headers.get('content-type') });
        response.end(await passed.text());
      }),
    );
    expect((await ask(undefined, { model: 'gpt-5.6' })).stopReason).toBe('end_turn');
    model.reset();
    await ask(undefined, { model: 'gpt-5.6' });
    expect([tries, apis(model)]).toEqual([1, ['none']]);
  });

  test.each([ASTRA, 'gpt-6.1-terra'])('fails as a fault of the set-up when %s cannot reach Responses', async (name) => {
    const gateway = await startScriptedModel(undefined, { withoutResponses: true });
    onTestFinished(() => gateway.close());
    provider = providerAt(`${gateway.url}/v1`);
    const { failure, retryAfterMs } = await ask(undefined, { model: name });
    expect(failure.message).toMatch(/Responses API.*OPENAI_BASE_URL/);
    expect([failure.code, retryAfterMs]).toEqual(['provider_misconfigured', undefined]);
  });
});

describe('the request', () => {
  test('stores nothing at OpenAI, and leaves optional arguments optional', async () => {
    const inputSchema = { type: 'object', properties: { at: { type: 'string' } } };
    await ask(undefined, { tools: [{ name: 'look', description: 'Looks.', inputSchema }] });
    expect(model.requests[0].responses).toEqual({
      model: ASTRA,
      stream: true,
      store: false,
      include: ['reasoning.encrypted_content'],
      instructions: 'Be brief.',
      tools: [{ type: 'function', name: 'look', description: 'Looks.', parameters: inputSchema, strict: false }],
      input: [{ role: 'user', content: [{ type: 'input_text', text: 'hi' }] }],
    });
  });

  test('returns reasoning and phases in their order, and only to the model that wrote them', async () => {
    const items = [
      thought('rs_1'),
      said('One.', 'commentary'),
      thought('rs_2'),
      called('a'),
      said('Two.', 'final_answer'),
    ];
    const { content, shown } = await read(...done(...items), ended('completed'));
    expect(shown).toBe('One.\n\nTwo.');
    const history = [hi, message('assistant', content)];
    await ask(history);
    expect(lastInput().slice(1, -1)).toEqual([
      thought('rs_1'),
      { role: 'assistant', content: 'One.', phase: 'commentary' },
      thought('rs_2'),
      called('a'),
      { role: 'assistant', content: 'Two.', phase: 'final_answer' },
    ]);
    for (const other of ['gpt-6.1-sol', 'gpt-test']) {
      expect((await ask(history, { model: other })).stopReason).toBe('end_turn');
      const { chat, responses } = model.requests.at(-1);
      expect(JSON.stringify(chat ?? responses)).not.toMatch(/rs_\d|phase/);
    }
  });

  test('does not return reasoning that came without its content, and takes content that comes only at the end', async () => {
    const bare = (id) => ({ ...thought(id), encrypted_content: null });
    const output = [bare('rs_1'), thought('rs_2'), called('a')];
    const { content } = await read(...done(bare('rs_1'), bare('rs_2'), called('a')), ended('completed', { output }));
    await ask([hi, message('assistant', content)]);
    expect([lastInput().flatMap(({ id }) => id ?? []), model.refusals]).toEqual([['rs_2'], []]);
  });

  test('drops reasoning that is refused, once, and returns what the model thinks afterwards', async () => {
    const stale = { ...thought('rs_old'), encrypted_content: 'from another account' };
    const { content } = await read(...done(stale, said('Old.', 'final_answer')), ended('completed'));
    const history = [hi, message('assistant', content), hi];
    model.queue(stream(...done(thought('rs_new'), said('New.')), ended('completed')));
    history.push(message('assistant', (await ask(history)).content), hi);
    await ask(history);
    expect(model.refusals).toEqual([expect.stringContaining('rs_old')]);
    expect(lastInput().flatMap(({ id, phase }) => id ?? phase ?? [])).toEqual(['final_answer', 'rs_new']);
  });

  test.each([
    error(404, "Item with id 'rs_1' not found. Items are not persisted when `store` is set to false."),
    error(400, "Item 'rs_1' of type 'reasoning' was provided without its required following item."),
    stream(ended('failed', { error: { code: 'invalid_encrypted_content', message: 'It could not be decrypted.' } })),
  ])('goes without reasoning after %j', async (refusal) => {
    const { content } = await read(...done(thought('rs_1'), called('a')), ended('completed'));
    model.queue(refusal);
    expect((await ask([hi, message('assistant', content)])).stopReason).toBe('end_turn');
    expect(JSON.stringify(lastInput())).not.toContain('rs_1');
  });

  test('is valid for any history', async () => {
    const { content } = await read(...done(thought('rs_1'), said('a', 'commentary')), ended('completed'));
    const own = fc.constantFrom(...content.filter(({ type }) => type === 'provider'));
    await fc.assert(
      fc.asyncProperty(anyHistory(own), words, async (history, system) => {
        model.reset();
        expect((await ask(history, { system })).stopReason).toBe('end_turn');
        expect(model.refusals).toEqual([]);
        expect(JSON.stringify(lastInput())).not.toContain('private thought');
      }),
      { seed: 7, numRuns: 60 },
    );
  });

  test('is refused for its own broken image, but not for an earlier one', async () => {
    const broken = stream(ended('failed', { error: { code: 'image_parse_error', message: 'Unreadable.' } }));
    model.script(({ responses }) => (JSON.stringify(responses).includes('input_image') ? broken : 'ok'));
    expect((await ask([message('user', [file('image/png')], 'this')])).failure.code).toBe('input_refused');
    expect((await ask([message('user', [file('image/png')])])).stopReason).toBe('end_turn');
  });
});

describe('the stream', () => {
  test('counts cached and reasoning tokens once', async () => {
    const usage = {
      input_tokens: 100,
      input_tokens_details: { cached_tokens: 60, cache_write_tokens: 10 },
      output_tokens: 50,
      output_tokens_details: { reasoning_tokens: 43 },
      total_tokens: 150,
    };
    const reply = await read(wrote('a'), ended('completed', { usage, model: 'gpt-6-astra-2026-09-03' }));
    expect(reply.usage).toEqual({
      model: 'gpt-6-astra-2026-09-03',
      tokens: { input: 30, output: 50, cacheRead: 60, cacheWrite: 10 },
      firstTokenAt: expect.any(Number),
    });
  });

  test.each([
    [
      'deltas and items',
      [wrote('Hel'), wrote('lo'), ...done(said('Hello')), ended('completed', { output: [said('Hello')] })],
    ],
    ['deltas alone', [wrote('Hel'), wrote('lo'), ended('completed')]],
    ['the last event alone', [ended('completed', { output: [said('Hello')] })]],
    [
      'a summary of the reasoning',
      [
        { type: 'response.reasoning_summary_text.delta', output_index: 0, delta: 'Hm.' },
        wrote('Hello', 1),
        ended('completed'),
      ],
    ],
  ])('gives the text once from %s', async (_, events) => {
    expect(await read(...events)).toMatchObject({ stopReason: 'end_turn', shown: 'Hello', content: [text('Hello')] });
  });

  const incomplete = (reason) => ended('incomplete', { incomplete_details: { reason } });
  const begun = { type: 'response.output_item.added', output_index: 0, item: called('a', '') };
  test.each([
    ['max_tokens', [...done(called('a', '{"n')), incomplete('max_output_tokens')]],
    ['max_tokens', [begun, incomplete('max_output_tokens')]],
    ['max_tokens', [incomplete('a reason of the future')]],
    ['refusal', [incomplete('content_filter')]],
    ['schema_enforcement_failed', [...done(called('a', '{"n')), ended('completed')]],
    ['schema_enforcement_failed', [begun, ended('completed')]],
  ])('stops with %s and no call', async (stopReason, events) => {
    expect(await read(...events)).toMatchObject({ stopReason, content: [] });
  });

  test.each([
    [{ type: 'response.refusal.delta', output_index: 0, delta: 'No.' }],
    done({ type: 'message', content: [{ type: 'refusal', refusal: 'No.' }] }),
  ])('gives the words of a refusal from %j', async (event) => {
    expect(await read(event, ended('completed'))).toMatchObject({
      stopReason: 'refusal',
      explanation: 'No.',
      shown: '',
    });
  });

  const forms = {
    'a failed response': (fields) => ended('failed', { error: fields }),
    'an error event': (fields) => ({ type: 'error', ...fields }),
    'an error event that nests it': (fields) => ({ type: 'error', error: { type: fields.code, ...fields } }),
  };
  describe.each(Object.entries(forms))('with an error in %s', (_, form) => {
    test.each(['server_error', 'rate_limit_exceeded'])('is billed and may be retried after %s', async (code) => {
      expect(await read(wrote('Half'), form({ code, message: 'Sorry.' }))).toMatchObject({
        failure: { code: 'provider_unavailable' },
        retryAfterMs: 0,
        usage: { tokens: { output: 1 } },
      });
    });

    test.each([
      ['context_length_exceeded', 'context_too_long'],
      ['insufficient_quota', 'provider_no_credit'],
      ['invalid_prompt', 'input_refused'],
      ['image_too_small', 'input_refused'],
      ['data_residency_mismatch', 'provider_misconfigured'],
    ])('is neither billed nor retried after %s', async (code, expected) => {
      const { failure, usage, retryAfterMs } = await read(form({ code, message: 'Sorry.' }));
      expect([failure.code, usage, retryAfterMs]).toEqual([expected, undefined, undefined]);
    });
  });

  test('may be retried when it ends early, even after a whole call', async () => {
    expect(await read(...done(called('a')))).toMatchObject({
      failure: { code: 'provider_unavailable' },
      retryAfterMs: 0,
    });
  });
});
