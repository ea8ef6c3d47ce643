import { afterAll, afterEach, beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { defineTool } from '../../../src/core/tools/tool.ts';
import { startHango } from '../../support/hango.ts';
import { gate } from '../../support/scripted-model.ts';
import { thoughtIn } from '../../support/scripted-model-prompt.ts';

let marks: string[];
let meeting: ReturnType<typeof gate>;

const mark = defineTool({
  name: 'mark',
  description: 'Leaves a mark.',
  input: z.object({ text: z.string().default('without arguments') }),
  effect: 'outside',
  run: async ({ text }) => String(marks.push(text)),
});
const meet = defineTool({
  name: 'meet',
  description: 'The one who waits returns only once the other has run.',
  input: z.object({ role: z.enum(['waits', 'arrives']) }),
  effect: 'none',
  async run({ role }) {
    if (role === 'arrives') meeting.open();
    await meeting.promise;
    return role;
  },
});

const hango = await startHango({ tools: [mark, meet], env: { HANGO_MAX_ITERATIONS: '3' } });
const { admin, model } = hango;
const agent_id = await hango.agent('anthropic', { tools: ['mark', 'meet'], system_prompt: 'Be brief.' });
afterAll(() => hango.stop());
beforeEach(() => {
  model.reset();
  marks = [];
  meeting = gate();
});
afterEach(() => {
  if (model.refusals.length > 0) throw new Error(`The API would have refused: ${model.refusals.join('; ')}`);
});

const markCall = { name: 'mark', input: { text: 'made' } };
const error = (status, type, headers = {}) => ({ status, error: { type, message: 'No.' }, headers });
const notices = (run) => run.events.filter(({ type }) => type === 'notice').map(({ data }) => data.code);
const roles = async (run) => (await admin.messages(run.session_id)).map(({ role }) => role);
const thinkingSent = () =>
  model.requests
    .at(-1)
    .body.messages.flatMap(({ content }) =>
      content.flatMap((part) => (part.type === 'thinking' ? thoughtIn(part) : [])),
    );

function play(...replies) {
  model.queue(...replies);
  return admin.run({ agent_id });
}

async function expectSessionGoesOn({ session_id }) {
  expect(await admin.run({ session_id, input: 'next' })).toMatchObject({ status: 'succeeded', output: 'ok' });
}

test('read-only calls run side by side, and their results keep the order of the calls', async () => {
  await play({ calls: ['waits', 'arrives'].map((role) => ({ name: 'meet', input: { role } })) });
  expect(model.requests[1].toolResults.map(({ text }) => text)).toEqual(['waits', 'arrives']);
});

test('thinking and the cached prefix survive tools, the database and a restart', async () => {
  const calls = [{ name: 'mark', input: { zebra: 1, text: 'ệ', a: 2 } }];
  const first = await play({ thinking: 'one', calls }, { thinking: '', text: 'done' });
  expect(first.text).toBe('done');
  await hango.restart();
  const second = await admin.run({ session_id: first.session_id });
  expect(thinkingSent()).toEqual(['one', '']);
  expect(second.usage.cache_read_input_tokens).toBe(first.usage.cache_creation_input_tokens);
  expect(second.usage.cache_read_input_tokens).toBeGreaterThan(0);
});

test('a changed agent goes on without its old thinking, and with calls to tools that it has lost', async () => {
  const id = await hango.agent('anthropic', { tools: ['mark'] });
  model.queue({ thinking: 'one', calls: [markCall] });
  const run = await admin.run({ agent_id: id });
  await admin.patch(`/v1/agents/${id}`, { tools: [] });
  await expectSessionGoesOn(run);
  expect(thinkingSent()).toEqual([]);
});

describe('stop reasons', () => {
  test.each([
    ['max_tokens', 'max_tokens'],
    ['model_context_window_exceeded', 'max_tokens'],
    ['refusal', 'refusal'],
  ])('%s keeps the text and runs no call', async (stopReason, reported) => {
    const run = await play({ thinking: 'hm', text: 'So far', calls: [markCall, markCall], stopReason });
    expect(run).toMatchObject({ status: 'succeeded', stop_reason: reported, output: 'So far' });
    await expectSessionGoesOn(run);
    expect(marks).toEqual([]);
  });

  test.each([
    ['stop_sequence', 'stop_sequence'],
    ['tool_use', 'end_turn'],
    ['a_new_reason', 'a_new_reason'],
  ])('%s without calls ends the run', async (stopReason, reported) => {
    expect(await play({ text: 'a', stopReason })).toMatchObject({ status: 'succeeded', stop_reason: reported });
  });

  test('pause_turn sends the answer back unchanged', async () => {
    const run = await play({ thinking: 'hm', text: 'Looking', stopReason: 'pause_turn' }, 'Found');
    expect(run).toMatchObject({ stop_reason: 'end_turn', output: 'Looking\n\nFound' });
    const content = [{ type: 'thinking' }, { text: 'Looking' }, { type: 'server_tool_use' }];
    expect(model.requests[1].body.messages.at(-1)).toMatchObject({ role: 'assistant', content });
    expect(thinkingSent()).toEqual(['hm']);
  });

  test('endless pauses end at the iteration limit', async () => {
    const run = await play(...Array(3).fill({ stopReason: 'pause_turn' }));
    expect(run).toMatchObject({ status: 'succeeded', stop_reason: 'max_iterations', iterations: 3 });
    await expectSessionGoesOn(run);
  });

  test('a malformed answer is thrown away and asked for again, but not for ever', async () => {
    const malformed = { text: 'Wrong', calls: [markCall], stopReason: 'schema_enforcement_failed' };
    expect(await play(malformed, 'Right')).toMatchObject({ text: 'Right', output: 'Right', iterations: 1 });
    const run = await play(malformed, malformed, malformed);
    expect(run).toMatchObject({ status: 'failed', error: { code: 'provider_unavailable' }, text: '', output: null });
    expect(marks).toEqual([]);
  });

  test.each([{}, { text: ' \n' }, { thinking: 'hm' }, { thinking: 'hm', calls: [markCall], stopReason: 'max_tokens' }])(
    'the empty answer %j is billed, and is no message',
    async (reply) => {
      const run = await play(reply);
      expect(run).toMatchObject({ status: 'succeeded', text: '', usage: { output_tokens: 1 } });
      expect(await roles(run)).toEqual(['user']);
      await expectSessionGoesOn(run);
    },
  );
});

describe('retries', () => {
  test.each([
    error(429, 'rate_limit_error'),
    error(500, 'api_error'),
    error(529, 'overloaded_error'),
    { text: 'Half', streamError: 'overloaded_error' },
    { text: 'Half', cut: 'text' },
    { text: 'Half', calls: [markCall], cut: 'call' },
  ])('after %j the client is told, and sees one answer', async (failure) => {
    const run = await play(failure, 'Whole');
    expect(run).toMatchObject({ status: 'succeeded', text: 'Whole', output: 'Whole', iterations: 1 });
    expect(notices(run)).toEqual(['retrying']);
    expect(model.requests[1].body).toEqual(model.requests[0].body);
    expect(marks).toEqual([]);
  });

  test('a cut call has a usage record of its own', async () => {
    const run = await play(
      { text: 'a', cut: 'text', usage: { input_tokens: 7 } },
      { text: 'b', usage: { input_tokens: 9 } },
    );
    const rows = await hango.sql(`select input_tokens::int from usage_records where run_id = '${run.id}' order by 1`);
    expect(rows).toEqual([{ input_tokens: 7 }, { input_tokens: 9 }]);
  });

  test('a cancel ends the wait that retry-after asked for', async () => {
    model.queue(error(429, 'rate_limit_error', { 'retry-after': '60' }));
    const stream = await admin.start({ agent_id });
    expect((await stream.until('notice')).data.message).toContain('60 s');
    await admin.post(`/v1/runs/${stream.id}/cancel`, {});
    expect(await stream.finish()).toMatchObject({ status: 'cancelled' });
    expect(model.requests).toHaveLength(1);
  });

  test.each([
    ['provider_unavailable', error(429, 'rate_limit_error', { 'retry-after': '3600' })],
    ['provider_auth_failed', error(401, 'authentication_error')],
    ['provider_no_credit', error(402, 'billing_error')],
  ])('%s fails the run at once', async (code, reply) => {
    const run = await play(reply);
    expect(run).toMatchObject({ status: 'failed', error: { code } });
    expect(model.requests).toHaveLength(1);
  });
});

test('refused input does not spoil the session', async () => {
  const filtered = { type: 'invalid_request_error', message: 'Output blocked by content filtering policy' };
  model.script(({ transcript }) => (transcript.includes('poison') ? { status: 400, error: filtered } : 'ok'));
  const run = await admin.run({ agent_id, input: 'poison' });
  expect(run.error.code).toBe('input_refused');
  await expectSessionGoesOn(run);
});

test('a cancelled call is billed', async () => {
  model.queue({ text: 'Half', usage: { input_tokens: 7 }, hold: gate().promise });
  const stream = await admin.start({ agent_id });
  await stream.until('text-delta');
  await admin.post(`/v1/runs/${stream.id}/cancel`, {});
  expect(await stream.finish()).toMatchObject({ status: 'cancelled', output: 'Half', usage: { input_tokens: 7 } });
});

test('a budget that runs out within a run stops the next call', async () => {
  onTestFinished(() => hango.sql('delete from usage_days'));
  const run = await play({ calls: [markCall], usage: { input_tokens: 60_000_000 } });
  expect(run).toMatchObject({ status: 'failed', error: { code: 'quota_exceeded' } });
  expect(model.requests).toHaveLength(1);
});
