import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { SUBSCRIPTION_TOKEN } from '../../support/claude-wrapper.ts';
import { ADMIN_KEY, createWorld, MODEL_KEY } from '../../support/hango.ts';
import { startReceiver } from '../../support/otlp.ts';
import { gate } from '../../support/scripted-model.ts';
import { stopAll } from '../../support/server-process.ts';
import { joinTelegram } from '../../support/telegram.ts';
import { startTelegramApi } from '../../support/telegram-api.ts';
import { everythingSent, INPUT, type Node, named, OUTPUT, outline, serve } from './rig.ts';

const [langfuse, collector, telegram] = await Promise.all([startReceiver(), startReceiver(), startTelegramApi()]);
const world = await createWorld({ cli: true });
const { model, ownerId } = world;
const CALLER = { traceId: 'ab'.repeat(16), spanId: 'cd'.repeat(8) };
const usage = { input_tokens: 100, output_tokens: 20, cache_read_input_tokens: 3000, cache_creation_input_tokens: 400 };
const TOKENS = { input: 100, output: 20, input_cached_tokens: 3000, input_cache_creation: 400 };
const runs: Record<string, Awaited<ReturnType<Node['admin']['get']>>> = {};
const help: Record<string, string> = {};
/** When the model got each request of `saveAndAnswer`, by its words. */
const askedAt: Record<string, number[]> = {};
let hango: Node;
let memberId: string;

function saveAndAnswer(words: string, prefix = ''): void {
  const calls = [{ name: `${prefix}memory_save`, input: { text: `${words}-argument` } }];
  askedAt[words] = [];
  for (const reply of [{ text: 'Saving.', calls }, { text: `${words}-answer` }]) {
    model.queue(() => {
      askedAt[words].push(Date.now());
      return { ...reply, usage };
    });
  }
}

async function playOverHttp(): Promise<void> {
  const { admin } = hango;
  const agent_id = await hango.agent();
  saveAndAnswer('owner');
  const traceparent = `00-${CALLER.traceId}-${CALLER.spanId}-01`;
  const { id } = await admin.post('/v1/runs', { agent_id, input: 'owner-question' }, { traceparent });
  runs.loop = await (await admin.follow(id)).finish();

  saveAndAnswer('subscription', 'mcp__hango__');
  runs.cli = await admin.run({ agent_id: await hango.agent('claude_cli'), input: 'subscription-question' });

  model.queue({ calls: [{ name: 'ask_user', input: { question: 'Which?' } }] });
  const asking = await admin.start({ agent_id });
  await vi.waitUntil(async () => (await admin.get(`/v1/runs/${asking.id}`)).status === 'waiting', 15_000);
  await admin.post(`/v1/runs/${asking.id}/answer`, { answer: 'That one.' });
  runs.asking = await asking.finish();

  model.queue({ status: 529, error: { type: 'overloaded_error', message: 'Overloaded' } });
  runs.retried = await admin.run({ agent_id });

  const held = gate();
  model.queue({ text: 'Slowly.', hold: held.promise });
  const first = await admin.start({ agent_id });
  await first.until('text-delta');
  runs.queued = await admin.post('/v1/runs', { session_id: first.sessionId, input: 'never mind' });
  await collector.until(() => collector.metrics.get('hango.queue.depth')?.some(({ value }) => value === 1));
  await admin.post(`/v1/runs/${runs.queued.id}/cancel`);
  held.open();
  await first.finish();
}

async function playInTelegram(): Promise<void> {
  const owner = await joinTelegram(telegram, hango.admin, ownerId, { first_name: 'Owner' });
  const member = await joinTelegram(telegram, hango.admin, memberId, { first_name: 'PRIVATE-name' });
  const group = telegram.group('PRIVATE-title');
  saveAndAnswer('PRIVATE-member');
  model.queue({ calls: [{ name: 'PRIVATE-made-up-tool' }] }, 'PRIVATE-done');
  await member.ask('PRIVATE-member-question', 'PRIVATE-member-answer');
  await member.ask('PRIVATE-again', 'PRIVATE-done');
  model.queue('PRIVATE-group-answer');
  await owner.in(group).ask(`@${telegram.bot.username} PRIVATE-group-question`, 'PRIVATE-group-answer');
  model.queue('Noted.', 'telegram-answer');
  await owner.ask('PRIVATE-forward', 'Noted.', { forwardedFrom: 'PRIVATE-author' });
  await owner.ask('telegram-question', 'telegram-answer');
  for (const [name, seat] of Object.entries({ owner, member, group: owner.in(group) }))
    help[name] = (await seat.ask('/help', 'monitoring')).text;
}

// Everything is played first and flushed by SIGTERM, so no test waits for a batch.
beforeAll(async () => {
  hango = await serve(world, {
    ...telegram.env,
    ...langfuse.langfuseEnv,
    HANGO_LOG_LEVEL: 'debug',
    OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
    OTEL_EXPORTER_OTLP_HEADERS: 'authorization=Bearer collector-secret,x-team=collector-team',
    // It is also an export's time limit.
    OTEL_METRIC_EXPORT_INTERVAL: '3000',
  });
  await playOverHttp();
  memberId = (await hango.member()).id;
  for (const { id, provider } of (await hango.admin.get('/v1/agents')).data)
    if (provider === 'claude_cli')
      await hango.admin.patch(`/v1/agents/${id}`, { provider: 'anthropic', model: 'claude-sonnet-5-6' });
  await playInTelegram();
  await hango.stop();
}, 60_000);
afterAll(async () => {
  await stopAll();
  await Promise.all([langfuse, collector, telegram, model].map((part) => part.close()));
});

test("a run on the loop is one tree under its caller's span, and links to it", async () => {
  const spans = await langfuse.trace(runs.loop);
  expect(outline(spans)).toEqual([
    'api run',
    '  queue',
    '  invoke_agent helper',
    '    chat claude-sonnet-5-6',
    '    execute_tool memory_save',
    '    chat claude-sonnet-5-6',
  ]);
  expect(spans.find(({ name }) => name === 'api run')).toMatchObject({
    parentSpanId: CALLER.spanId,
    resource: { 'service.name': 'hango' },
    attributes: { 'hango.run.status': 'succeeded', [INPUT]: 'owner-question', [OUTPUT]: runs.loop.output },
  });
  expect(named(spans, 'invoke_agent')).toMatchObject([
    { 'langfuse.observation.type': 'agent', 'hango.agent.runtime': 'loop' },
  ]);
  expect(runs.loop.trace_url).toBe(`${langfuse.url}/trace/${CALLER.traceId}`);
});

test('generations have their first token, cached tokens counted once, and the cost of the run', async () => {
  const chats = (await langfuse.trace(runs.loop)).filter(({ name }) => name.startsWith('chat'));
  for (const { attributes, start, end } of chats) {
    expect(attributes).toMatchObject({
      'langfuse.observation.type': 'generation',
      'gen_ai.usage.input_tokens': 3500,
      'hango.reconstructed': false,
      [INPUT]: expect.stringContaining('owner-question'),
    });
    expect(JSON.parse(attributes['langfuse.observation.usage_details'])).toEqual(TOKENS);
    expect(JSON.parse(attributes['langfuse.observation.cost_details']).total).toBeCloseTo(
      runs.loop.usage.cost_usd / 2,
      6,
    );
    const firstToken = Date.parse(JSON.parse(attributes['langfuse.observation.completion_start_time']));
    expect(firstToken).toBeGreaterThan(start - 1);
    expect(firstToken).toBeLessThan(end + 1);
  }
  expect(chats).toHaveLength(2);
  expect(runs.loop.usage.cost_usd).toBeGreaterThan(0);
});

test('on the subscription, generations are under the process, cost nothing and show only output', async () => {
  const spans = await langfuse.trace(runs.cli);
  expect(outline(spans)).toEqual([
    'api run',
    '  queue',
    '  invoke_agent helper',
    '    claudecli.process',
    expect.stringMatching(/^ {6}chat claude-sonnet/),
    '      execute_tool memory_save',
    expect.stringMatching(/^ {6}chat claude-sonnet/),
  ]);
  expect(named(spans, 'invoke_agent')).toMatchObject([{ 'hango.agent.runtime': 'claude_cli' }]);
  const [cli] = named(spans, 'claudecli.process');
  expect(cli).toMatchObject({
    'hango.claudecli.session_mode': 'new',
    'hango.claudecli.warm': false,
    'hango.claudecli.version': expect.stringMatching(/^\d+\.\d+\.\d+$/),
  });
  expect(world.claude.launches().map(({ pid }) => pid)).toContain(cli['process.pid']);
  for (const chat of named(spans, 'chat')) {
    expect(chat).toMatchObject({
      'langfuse.observation.cost_details': '{"total":0}',
      'langfuse.observation.completion_start_time': expect.any(String),
      'hango.reconstructed': true,
      [OUTPUT]: expect.stringMatching(/Saving|subscription-answer/),
    });
    expect(JSON.parse(chat['langfuse.observation.usage_details'])).toEqual(TOKENS);
    expect(Object.keys(chat)).not.toContain(INPUT);
  }
});

test('on the subscription, the time to the first token includes the wait for the model', async () => {
  const chats = (await langfuse.trace(runs.cli)).filter(({ name }) => name.startsWith('chat'));
  const starts = chats.map(({ start }) => Math.floor(start)).sort((a, b) => a - b);
  expect(starts).toHaveLength(2);
  expect(starts[0]).toBeLessThanOrEqual(askedAt.subscription[0]);
  expect(starts[1]).toBeGreaterThan(askedAt.subscription[0]);
  expect(starts[1]).toBeLessThanOrEqual(askedAt.subscription[1]);
});

test.each(['loop', 'cli'])('%s: a tool shows its call, and every span the user and session', async (name) => {
  const { trace_id, session_id } = runs[name];
  const spans = await langfuse.trace(runs[name]);
  expect(named(spans, 'execute_tool')).toMatchObject([
    {
      'langfuse.observation.type': 'tool',
      [INPUT]: expect.stringContaining('-argument'),
      [OUTPUT]: expect.stringContaining('Saved'),
    },
  ]);
  const attributes = { 'user.id': ownerId, 'session.id': session_id, 'langfuse.trace.name': 'api run' };
  for (const span of spans) expect(span).toMatchObject({ traceId: trace_id, failed: false, attributes });
});

test('each attempt has its own wait and agent span under one root', async () => {
  const spans = await langfuse.trace(runs.asking);
  const attempt = ['  queue', '  invoke_agent helper'];
  expect(outline(spans).filter((line) => !line.startsWith('    '))).toEqual(['api run', ...attempt, ...attempt]);
  expect(named(spans, 'invoke_agent').map((span) => span['hango.run.status'])).toEqual(['waiting', 'succeeded']);
});

test('a run that is cancelled in the queue still has a trace', async () => {
  expect(await langfuse.trace(runs.queued)).toMatchObject([
    { name: 'api run', attributes: { 'hango.run.status': 'cancelled' } },
  ]);
});

test('a Telegram update is the root of its trace', async () => {
  const root = langfuse.spans.find(
    ({ name, attributes }) => name === 'telegram run' && attributes[OUTPUT] === 'telegram-answer',
  );
  expect(root).toMatchObject({ parentSpanId: undefined, attributes: { [INPUT]: 'telegram-question' } });
  expect(outline(await langfuse.trace({ id: root?.attributes['hango.run.id'] }))).toEqual([
    'telegram run',
    '  queue',
    expect.stringMatching(/^ {2}invoke_agent/),
    expect.stringMatching(/^ {4}chat/),
  ]);
});

test("secrets, a member's words, a group's and a forward reach no span, metric or log", () => {
  const sent = everythingSent(langfuse, collector);
  expect(model.requests.at(-1)?.transcript).toContain('PRIVATE-forward');
  expect(langfuse.spans.filter(({ attributes }) => attributes['user.id'] === memberId).length).toBeGreaterThan(8);
  const secrets = [ADMIN_KEY, MODEL_KEY, SUBSCRIPTION_TOKEN, telegram.token, langfuse.langfuseEnv.LANGFUSE_SECRET_KEY];
  for (const secret of [...secrets, 'collector-secret']) expect(sent + hango.stderr()).not.toContain(secret);
  expect((sent + hango.stderr()).match(/PRIVATE[\w-]*/g)).toBeNull();
  expect(hango.stderr()).not.toMatch(/-question|-answer|-argument/);
});

test('/help tells whose words are traced', () => {
  expect(help).toEqual({
    owner: expect.stringContaining('is copied'),
    member: expect.stringContaining('is not copied'),
    group: expect.stringContaining('is not copied'),
  });
});

test('a try that the provider turned away has a span too', () => {
  const own = langfuse.spans.filter(({ traceId }) => traceId === runs.retried.trace_id);
  expect(named(own, 'chat').map((each) => each['error.type'])).toEqual(['provider_unavailable', undefined]);
});

test('both get the same spans, each with its own headers', () => {
  const ids = ({ spans }: typeof langfuse) => spans.map(({ spanId, name }) => spanId + name).sort();
  expect(ids(collector)).toEqual(ids(langfuse));
  for (const { headers, status } of langfuse.requests) {
    expect({ status, ...headers }).toMatchObject({ status: 200, 'x-langfuse-ingestion-version': '4' });
    expect(JSON.stringify(headers)).not.toContain('collector');
  }
  for (const { headers } of collector.requests) expect(headers.authorization).toBe('Bearer collector-secret');
  expect(hango.logs().flatMap(({ level, msg }) => (level >= 40 ? msg : []))).toEqual(['retrying a model call']);
});

test.each([
  ['hango.queue.wait', { lane: 'claude_cli' }, 1],
  ['hango.runs', { lane: 'main', status: 'cancelled' }, 1],
  ['hango.run.duration', { lane: 'claude_cli', status: 'succeeded' }, 1],
  ['hango.tokens', { provider: 'claude_cli', type: 'cacheRead' }, 6000],
  ['hango.tool.calls', { tool: 'memory_save', status: 'ok' }, 3],
  ['hango.claudecli.bridge_calls', { tool: 'memory_save', status: 'ok' }, 1],
  ['hango.telegram.deliveries', { outcome: 'sent' }, expect.any(Number)],
])('%s counts %o', (name, attributes, value) => {
  expect(collector.metrics.get(name)).toContainEqual({ attributes: expect.objectContaining(attributes), value });
});
