import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { PDF, PNG } from '../support/files.ts';
import { type Hango, MODELS, startHango } from '../support/hango.ts';
import { never, probeTools } from '../support/probe-tools.ts';
import { gate } from '../support/scripted-model.ts';

/** Away from OpenAI's own host, this refusal is how hango learns, once after each start, which API a model needs. */
const USE_RESPONSES = 'use /v1/responses';

const count = (text: string, part: string) => text.split(part).length - 1;

describe.each([
  { name: 'the loop', provider: 'anthropic', env: {} },
  { name: 'the loop with an OpenAI-compatible server', provider: 'openai', env: {} },
  {
    name: "the loop with OpenAI's Responses API",
    provider: 'openai',
    model: 'gpt-6-astra',
    env: { HANGO_MODEL_PRICES: 'gpt-6-astra=2/10' },
  },
  { name: 'the CLI', provider: 'claude_cli', env: {} },
  { name: 'the CLI with a process per run', provider: 'claude_cli', env: { HANGO_CLAUDE_CLI_IDLE: '0' } },
] as const)('a run on $name', ({ provider, model = MODELS[provider], env }) => {
  const { probe, tools } = probeTools();
  let hango: Hango;
  let agent_id: string;

  beforeAll(async () => {
    hango = await startHango({ cli: true, openai: true, tools, env: { HANGO_MAX_ITERATIONS: '4', ...env } });
    agent_id = await hango.agent(provider, { model, system_prompt: 'You keep bees.' });
  });
  afterEach(() => {
    const refusals = hango.model.refusals.filter((reason) => !reason.includes(USE_RESPONSES));
    hango.model.reset();
    probe.reset();
    if (refusals.length > 0) throw new Error(`the model refused: ${refusals.join('; ')}`);
  });
  afterAll(() => hango.stop());

  const roles = async (sessionId: string) => (await hango.admin.messages(sessionId)).map(({ role }) => role);
  const lastRequest = () => hango.model.requests.at(-1)!;

  test('streams its answer as it comes, and stores it with its usage', async () => {
    const rest = gate();
    hango.model.queue({
      text: ['Hel', 'lo ', 'there'],
      hold: rest.promise,
      usage: { input_tokens: 11, output_tokens: 7 },
    });
    const stream = await hango.admin.start({ agent_id, input: 'Say hello' });
    expect((await stream.until('text-delta')).data).toEqual({ text: 'Hel' });
    rest.open();
    const run = await stream.finish();

    expect(run).toMatchObject({
      status: 'succeeded',
      text: 'Hello there',
      output: 'Hello there',
      stop_reason: 'end_turn',
    });
    expect(run).toMatchObject({ iterations: 1, error: null, usage: { input_tokens: 11, output_tokens: 7 } });
    expect(JSON.stringify(lastRequest().body.system)).toContain('You keep bees.');
    expect(await hango.admin.messages(run.session_id)).toMatchObject([
      { role: 'user', text: 'Say hello' },
      { role: 'assistant', text: 'Hello there' },
    ]);
    expect(await hango.sql(`select provider, cost_usd::float from usage_records where run_id = '${run.id}'`)).toEqual([
      { provider, cost_usd: provider === 'claude_cli' ? 0 : 0.000092 },
    ]);
  });

  test('gives the model each earlier message once', async () => {
    hango.model.queue('first answer', 'second answer');
    const { session_id } = await hango.admin.run({ agent_id, input: 'first question' });
    await hango.admin.run({ session_id, input: 'second question' });
    await hango.admin.run({ session_id, input: 'third question' });
    for (const said of ['first question', 'first answer', 'second question', 'second answer', 'third question']) {
      expect(count(lastRequest().transcript, said)).toBe(1);
    }
  });

  test('shows the model images, PDFs and text files', async () => {
    const files = { 'dot.png': PNG, 'bill.pdf': PDF, 'list.txt': Buffer.from('\uFEFFeggs\r\nhoney') };
    const attachments = Object.entries(files).map(([name, bytes]) => ({ name, data: bytes.toString('base64') }));
    expect((await hango.admin.run({ agent_id, input: '', attachments })).status).toBe('succeeded');
    const sent = JSON.stringify(lastRequest().body.messages);
    for (const part of ['"image/png"', PDF.toString('base64'), ']\\neggs']) expect(sent).toContain(part);
  });

  test('calls tools, and leaves the same events, messages and audit rows on every runtime', async () => {
    hango.model.queue(
      {
        text: 'Noting it.',
        calls: [
          { name: 'memory_save', input: { text: 'The hive is blue' }, id: 'toolu_save' },
          { name: 'memory_search', input: { query: 'hive' }, id: 'toolu_search' },
        ],
      },
      'Noted.',
    );
    const run = await hango.admin.run({ agent_id });

    expect(run).toMatchObject({ status: 'succeeded', iterations: 2, output: 'Noting it.\n\nNoted.' });
    expect(lastRequest().toolResults[1]?.text).toContain('The hive is blue');
    expect(run.events.map(({ type, data }) => `${type} ${data.name ?? ''}`.trim())).toEqual([
      'run-started',
      'text-delta',
      'tool-call memory_save',
      'tool-call memory_search',
      'tool-result memory_save',
      'tool-result memory_search',
      'text-delta',
      'run-finished',
    ]);
    expect(await roles(run.session_id)).toEqual(['user', 'assistant', 'tool', 'tool', 'assistant']);
    const row = { id: expect.any(String), duration_ms: expect.any(Number), created_at: expect.any(String) };
    expect((await hango.admin.get(`/v1/audit?run_id=${run.id}`)).data).toEqual(
      ['memory_search', 'memory_save'].map((target) => ({
        ...row,
        user_id: hango.ownerId,
        run_id: run.id,
        action: 'tool_call',
        target,
        status: 'ok',
      })),
    );
  });

  test('has a call on record before it runs', async () => {
    hango.model.queue({ calls: [{ name: 'send' }] });
    probe.act = async () =>
      JSON.stringify(
        await hango.sql(`select a.status, m.role from runs r join audit_log a on a.run_id = r.id
          join messages m on m.run_id = r.id and m.role = 'assistant' where r.status = 'running'`),
      );
    await hango.admin.run({ agent_id });
    expect(lastRequest().toolResults[0]?.text).toContain('[{"status":"started","role":"assistant"}]');
  });

  test('runs read-only calls side by side', async () => {
    const both = gate();
    probe.act = async ({ text }) => {
      if (probe.ran.length === 2) both.open();
      await both.promise;
      return `saw ${text}`;
    };
    hango.model.queue({ calls: ['a', 'b'].map((text) => ({ name: 'look', input: { text } })) });
    await hango.admin.run({ agent_id });
    expect(
      lastRequest()
        .toolResults.map(({ text }) => text.slice(0, 5))
        .sort(),
    ).toEqual(['saw a', 'saw b']);
  });

  test('tells the model of a wrong call, and offers only the tools of the agent', async () => {
    const narrow = await hango.agent(provider, { model, tools: ['memory_save'] });
    hango.model.queue({ calls: [{ name: 'memory_save', input: { text: 7 } }, { name: 'send' }] }, 'Sorry.');
    const run = await hango.admin.run({ agent_id: narrow });

    expect(run.output).toBe('Sorry.');
    // The CLI lists a placeholder of its own, which cannot be called.
    const offered = lastRequest().toolNames.filter((name) => name !== 'DeferredToolPlaceholder');
    expect(offered.map((name) => name.replace('mcp__hango__', ''))).toEqual(['memory_save']);
    expect(lastRequest().toolResults.map(({ isError }) => isError)).toEqual([true, true]);
    expect(probe.ran).toEqual([]);
  });

  test('answers a repeated call id from the stored result, and runs a deliberate repeat', async () => {
    probe.act = async () => `sent ${probe.ran.length}`;
    const send = (id: string) => ({ calls: [{ name: 'send', input: { text: 'x' }, id }] });
    hango.model.queue(send('toolu_one'), send('toolu_one'), send('toolu_two'));
    const run = await hango.admin.run({ agent_id });
    const results = run.events.filter(({ type }) => type === 'tool-result').map(({ data }) => data.text);
    expect(results).toEqual(['sent 1', 'sent 1', 'sent 2']);
  });

  test('keeps a long result out of the prompt, for read_result', async () => {
    probe.act = async () => `${'filler '.repeat(30_000)}the needle`;
    hango.model.queue({ calls: [{ name: 'look' }] }, ({ toolResults }) => {
      const [, id] = /of result ([\w-]+)/.exec(toolResults[0]?.text ?? '') ?? [];
      return { calls: [{ name: 'read_result', input: { id, find: 'NEEDLE' } }] };
    });
    await hango.admin.run({ agent_id });
    expect(lastRequest().toolResults[0]?.text).toMatch(/untrusted[^]*the needle\n<\/.*\n\[Page 18 of 18/);
    expect(lastRequest().transcript.length).toBeLessThan(30_000);
  });

  test('stops at the iteration limit', async () => {
    hango.model.script(() => ({ calls: [{ name: 'send', input: { text: String(probe.ran.length) } }] }));
    const run = await hango.admin.run({ agent_id });
    expect(run).toMatchObject({ status: 'succeeded', stop_reason: 'max_iterations', iterations: 4 });
    expect(hango.model.requests.length - hango.model.refusals.length).toBe(4);
    hango.model.script(() => 'Back again.');
    expect((await hango.admin.run({ session_id: run.session_id })).output).toBe('Back again.');
  });

  test('discards the text of a cut stream', async () => {
    hango.model.queue({ text: 'Half an ans', cut: 'text' }, 'A whole answer.');
    const run = await hango.admin.run({ agent_id });
    expect(run).toMatchObject({ text: 'A whole answer.', output: 'A whole answer.' });
    expect(run.events.map(({ type }) => type)).toContain('text-reset');
  });

  test('can be cancelled in mid-sentence, and keeps what was said', async () => {
    hango.model.queue({ text: ['Once upon', ' a time'], hold: never });
    const stream = await hango.admin.start({ agent_id });
    await stream.until('text-delta');
    await hango.admin.post(`/v1/runs/${stream.id}/cancel`);

    expect(await stream.finish()).toMatchObject({ status: 'cancelled', output: 'Once upon' });
    await lastRequest().closed;
    expect((await hango.admin.run({ session_id: stream.sessionId })).status).toBe('succeeded');
    expect(await roles(stream.sessionId)).toEqual(['user', 'assistant', 'user', 'assistant']);
  });

  test('can be cancelled inside a tool, and the next run works', async () => {
    const running = gate();
    probe.act = () => {
      running.open();
      return never;
    };
    hango.model.queue({ calls: [{ name: 'send' }] });
    const stream = await hango.admin.start({ agent_id });
    await running.promise;
    await hango.admin.post(`/v1/runs/${stream.id}/cancel`);

    expect((await stream.finish()).status).toBe('cancelled');
    expect((await hango.admin.get(`/v1/audit?run_id=${stream.id}`)).data).toMatchObject([{ status: 'interrupted' }]);
    expect((await hango.admin.run({ session_id: stream.sessionId })).status).toBe('succeeded');
    expect(await roles(stream.sessionId)).toEqual(['user', 'assistant', 'tool', 'user', 'assistant']);
  });

  test('drops a message that the model refuses, so the session goes on', async () => {
    const { session_id } = await hango.admin.run({ agent_id, input: 'harmless' });
    hango.model.queue({ calls: [{ name: 'send' }] });
    hango.model.script(({ transcript }) =>
      transcript.includes('poison')
        ? {
            status: 400,
            error: { type: 'invalid_request_error', message: 'Bad text.' },
          }
        : 'fine',
    );
    expect((await hango.admin.run({ session_id, input: 'poison' })).error.code).toBe('input_refused');
    expect((await hango.admin.run({ session_id })).output).toBe('fine');
    expect(lastRequest().transcript).toMatch(/harmless[^]*already used these tools.*send/);
  });

  test('takes NUL and half a surrogate pair from a person, a model and a tool', async () => {
    const odd = 'a\0b\ud83dc';
    probe.act = async () => odd;
    hango.model.queue({ text: odd, calls: [{ name: 'look', input: { text: odd } }] }, odd);
    const run = await hango.admin.run({ agent_id, input: odd });
    expect(run).toMatchObject({ status: 'succeeded', output: 'a\uFFFDb\uFFFDc\n\na\uFFFDb\uFFFDc' });
    expect((await hango.admin.run({ session_id: run.session_id })).status).toBe('succeeded');
  });

  test('asks a question, waits without a slot through a restart, and goes on with the answer', async () => {
    hango.model.queue({ calls: [{ name: 'ask_user', input: { question: 'Which hive?', choices: ['blue', 'red'] } }] });
    const before = await hango.admin.start({ agent_id });
    const { id: lastEventId, data: question } = await before.until('question');
    expect(question).toMatchObject({ text: 'Which hive?', choices: ['blue', 'red'], approval: false });
    expect(await hango.admin.get(`/v1/runs/${before.id}`)).toMatchObject({ status: 'waiting', question });
    expect((await hango.admin.run({ agent_id })).status).toBe('succeeded');

    await hango.restart();
    hango.model.queue('Thank you.');
    await hango.admin.post(`/v1/runs/${before.id}/answer`, { answer: 'the far one' });
    const run = await (await hango.admin.follow(before.id, lastEventId)).finish();
    expect(run).toMatchObject({ status: 'succeeded', output: 'Thank you.', iterations: 2, question: null });
    expect(count(lastRequest().transcript, 'the far one')).toBe(1);
    expect(await roles(before.sessionId)).toEqual(['user', 'assistant', 'tool', 'assistant']);
  });

  test('runs a call that needs approval only after a yes, and asks for each', async () => {
    hango.model.queue({ calls: ['rent', 'yacht'].map((text) => ({ name: 'pay', input: { text } })) });
    const stream = await hango.admin.start({ agent_id });
    for (const [text, answer] of [
      ['rent', 'Yes'],
      ['yacht', 'yes, but not today'],
    ]) {
      expect((await stream.until('question')).data).toMatchObject({
        approval: true,
        text: expect.stringContaining(text),
      });
      await hango.admin.post(`/v1/runs/${stream.id}/answer`, { answer });
    }
    expect((await stream.finish()).status).toBe('succeeded');
    expect(probe.ran).toEqual(['pay rent']);
    expect(lastRequest().transcript).toContain('not today');
  });

  /** A session of two turns, with its messages. */
  async function twoTurns() {
    hango.model.queue('about apples', 'about bananas');
    const { session_id } = await hango.admin.run({ agent_id, input: 'one?' });
    await hango.admin.run({ session_id, input: 'two?' });
    return { session_id, path: `/v1/sessions/${session_id}`, messages: await hango.admin.messages(session_id) };
  }
  /** How often the model sees each of the two answers in the session's next run. */
  async function seen(session_id: string) {
    expect((await hango.admin.run({ session_id })).status).toBe('succeeded');
    return ['about apples', 'about bananas'].map((answer) => count(lastRequest().transcript, answer));
  }

  test('forks at the end or at a message, and a fork outlives its source', async () => {
    const { session_id, path, messages } = await twoTurns();
    const whole = await hango.admin.post(`${path}/fork`);
    const half = await hango.admin.post(`${path}/fork`, { message_id: messages[1].id });
    expect(await seen(whole.id)).toEqual([1, 1]);
    expect(await roles(session_id)).toHaveLength(4);
    await hango.admin.delete(path);
    expect(await seen(half.id)).toEqual([1, 0]);
    expect(await roles(whole.id)).toHaveLength(6);
  });

  test('rewinds to a message or by a turn, and clears', async () => {
    const { session_id, path, messages } = await twoTurns();
    await hango.admin.post(`${path}/rewind`, { message_id: messages[1].id });
    expect(await seen(session_id)).toEqual([1, 0]);
    expect((await hango.admin.post(`${path}/rewind`)).head_id).toBe(messages[1].id);
    await hango.admin.post(`${path}/clear`);
    expect(await seen(session_id)).toEqual([0, 0]);
  });

  test('is steered by a new message, and keeps what was done', async () => {
    hango.model.queue(
      { calls: [{ name: 'send', input: { text: 'the invitation' } }] },
      { text: ['Going north', '…'], hold: never },
    );
    const first = await hango.admin.start({ agent_id, input: 'plan a trip' });
    await first.until('text-delta');
    const second = await hango.admin.run({ session_id: first.sessionId, input: 'south instead', steer: true });

    expect(await first.finish()).toMatchObject({ status: 'cancelled', stop_reason: 'steered' });
    expect(second.status).toBe('succeeded');
    const { transcript, body } = lastRequest();
    expect(['plan a trip', 'Going north', 'south instead'].map((said) => count(transcript, said))).toEqual([1, 1, 1]);
    expect(count(JSON.stringify(body.messages), 'the invitation')).toBe(1);
  });

  test('compacts by hand, and keeps the full log', async () => {
    const { session_id, path } = await twoTurns();
    hango.model.queue({ calls: [{ name: 'send' }] }, 'We spoke of fruit.');
    const run = await (await hango.admin.follow((await hango.admin.post(`${path}/compact`)).id)).finish();
    expect(run).toMatchObject({ status: 'succeeded', text: '', output: null });
    expect(run.usage.output_tokens).toBeGreaterThan(0);
    expect([count(lastRequest().transcript, 'about bananas'), probe.ran]).toEqual([1, []]);

    expect(await seen(session_id)).toEqual([0, 0]);
    expect(count(lastRequest().transcript, 'We spoke of fruit.')).toBe(1);
    expect(await roles(session_id)).toHaveLength(7);
  });

  test('goes on after a drain, without repeating a finished call that is issued anew', async () => {
    const send = { calls: [{ name: 'send', input: { text: 'once' } }] };
    hango.model.queue(send, { text: ['Nearly', ' there'], hold: never }, send, 'All done.');
    const before = await hango.admin.start({ agent_id, input: 'the task' });
    const { id: lastEventId } = await before.until('text-delta');
    await hango.restart();
    const run = await (await hango.admin.follow(before.id, lastEventId)).finish();

    expect(run).toMatchObject({ status: 'succeeded', output: 'All done.' });
    expect(run.events[0].type).toBe('text-reset');
    expect(probe.ran).toEqual(['send once']);
    expect(await hango.sql(`select attempt, crashes from runs where id = '${run.id}'`)).toEqual([
      { attempt: 2, crashes: 0 },
    ]);
  });

  test('tells the model when the outcome of an outside call was lost, and does not repeat it', async () => {
    const running = gate();
    probe.act = () => {
      running.open();
      return never;
    };
    hango.model.queue({ calls: [{ name: 'send' }] }, 'I will check.');
    const { id } = await hango.admin.post('/v1/runs', { agent_id, input: 'send it' });
    await running.promise;
    await hango.restart();

    expect((await (await hango.admin.follow(id)).finish()).output).toBe('I will check.');
    expect(lastRequest().transcript).toContain('may or may not have taken effect');
    expect(probe.ran).toHaveLength(1);
  });

  test('fails at its deadline', async () => {
    await hango.restart({ HANGO_RUN_DEADLINE: '700ms' });
    hango.model.queue({ text: ['Slow', 'ly'], hold: never });
    expect(await hango.admin.run({ agent_id })).toMatchObject({
      status: 'failed',
      error: { code: 'deadline_exceeded' },
    });
  });
});
