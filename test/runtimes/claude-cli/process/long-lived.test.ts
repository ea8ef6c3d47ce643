import { rmSync } from 'node:fs';
import { afterAll, beforeAll, beforeEach, describe, expect, test, vi } from 'vitest';
import { Span } from '../../../../src/platform/telemetry/span.ts';
import { Bridge } from '../../../../src/runtimes/claude-cli/bridge.ts';
import { writeClaudeWrapper } from '../../../support/claude-wrapper.ts';
import { createClient } from '../../../support/client.ts';
import { ADMIN_KEY } from '../../../support/hango.ts';
import { scratchDir } from '../../../support/postgres.ts';
import { startTelegramHango, type TelegramHango } from '../../../support/telegram.ts';
import { isRunning, launchesOf, occurrences, pathsUnder } from '../observe.ts';

let hango: TelegramHango;
let agent_id: string;
let owner: Awaited<ReturnType<TelegramHango['joinAdmin']>>;
const spanSet = vi.spyOn(Span.prototype, 'set');

beforeAll(async () => {
  hango = await startTelegramHango({ cli: true });
  agent_id = await hango.agent('claude_cli');
  owner = await hango.joinAdmin();
});
afterAll(() => hango.stop());
beforeEach(() => hango.model.reset());

const create = async (client = hango.admin): Promise<string> => (await client.post('/v1/sessions', { agent_id })).id;
const say = (session_id: string, input = 'hi') => hango.admin.run({ session_id, input });
const launchesFor = (id: string) => launchesOf(hango.claude).filter(({ argv }) => argv.includes(id));
const started = (id: string, count = 1) => expect.poll(() => launchesFor(id)).toHaveLength(count);
const seen = (...texts: string[]) => texts.map((text) => occurrences(hango.model.requests.at(-1)!.transcript, text));
const lastSpan = () => spanSet.mock.calls.findLast(([set]) => 'hango.claudecli.session_mode' in set)![0];
const lastMode = () => lastSpan()['hango.claudecli.session_mode'];
const cliModels = async (client = hango.admin) =>
  (await client.get('/v1/models')).data
    .filter(({ provider, kind }) => provider === 'claude_cli' && kind === 'model')
    .map(({ id }) => id);

async function onNodeWithoutCli(work: (client: typeof hango.admin) => Promise<void>) {
  const node = await hango.startNode({ HANGO_CLAUDE_CLI_SERVE: 'false', HANGO_TELEGRAM_TOKEN: undefined });
  await work(createClient(() => node.url, ADMIN_KEY)).finally(() => node.stop());
}

test("the CLI's models are listed before any run, on every node, for the owner alone", async () => {
  await expect.poll(async () => (await cliModels()).sort()).toEqual(['fable', 'haiku', 'opus', 'sonnet']);
  await onNodeWithoutCli(async (client) => expect(await cliModels(client)).toHaveLength(4));
  expect(await cliModels(await hango.member({ role: 'admin' }))).toEqual([]);
});

test('ten runs execute on one process, each with its own token, and the one before is refused', async () => {
  const grant = vi.spyOn(Bridge.prototype, 'grant');
  const status = async (index: number) => {
    const headers = { authorization: grant.mock.results[index].value.authorization };
    const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'ping' });
    return (await fetch((grant.mock.contexts[index] as Bridge).url, { method: 'POST', headers, body })).status;
  };
  const id = await create();
  for (let run = 0; run < 10; run++) {
    let statuses: number[] = [];
    hango.model.queue({ calls: [{ name: 'mcp__hango__current_time' }] }, async () => {
      statuses = await Promise.all(grant.mock.results.map((_, index) => status(index)));
      return 'done';
    });
    const { events } = await say(id);
    expect(events.find(({ type }) => type === 'tool-result').data.is_error).toBe(false);
    expect(statuses).toEqual([...Array(run).fill(401), 200]);
  }
  expect(launchesFor(id)).toHaveLength(1);
  grant.mockRestore();
});

describe('a process starts early', () => {
  test("for a session made on another node, and for the owner's latest after a restart", async () => {
    let id = '';
    await onNodeWithoutCli(async (client) => {
      id = await create(client);
      await started(id);
    });
    await say(id, 'FIRST');
    expect(lastSpan()).toMatchObject({ 'hango.claudecli.warm': true, 'process.pid': launchesFor(id)[0].pid });

    await hango.restart();
    await started(id, 2);
    await say(id, 'SECOND');
    expect(lastSpan()).toMatchObject({ 'hango.claudecli.warm': true, 'process.pid': launchesFor(id)[1].pid });
    expect([lastMode(), seen('FIRST', 'SECOND')]).toEqual(['resume', [1, 1]]);
  });

  test('on /new, and a message that follows at once starts no other', async () => {
    await owner.ask('/new');
    const [{ session_id }] = await hango.sql('select session_id from chats');
    await owner.ask('hello');
    expect([lastSpan()['hango.claudecli.warm'], launchesFor(session_id).length]).toEqual([true, 1]);
  });

  test('under the idle cap, and is not used once its agent has changed', async () => {
    const ids: string[] = [];
    for (let count = 0; count < 4; count++) {
      ids.push(await create());
      await started(ids[count]);
    }
    const running = () => Promise.all(ids.map((id) => isRunning(launchesFor(id)[0].pid)));
    await expect.poll(running).toEqual([false, true, true, true]);
    await hango.admin.patch(`/v1/agents/${agent_id}`, { system_prompt: 'NEW-PROMPT' });
    await say(ids[3]);
    expect(JSON.stringify(hango.model.requests.at(-1)!.body.system)).toContain('NEW-PROMPT');
  });

  test('never with an idle time of 0, and stops unused after any other', async () => {
    await hango.restart({ HANGO_CLAUDE_CLI_IDLE: '0' });
    const [unused, used] = [await create(), await create()];
    await say(used);
    expect([launchesFor(unused), lastSpan()['hango.claudecli.warm']]).toEqual([[], false]);

    await hango.restart({ HANGO_CLAUDE_CLI_IDLE: '200ms' });
    await started(used, 2);
    await expect.poll(() => isRunning(launchesFor(used)[1].pid)).toBe(false);
    await hango.restart();
  });
});

describe('a fork', () => {
  const fork = async (id: string): Promise<string> => (await hango.admin.post(`/v1/sessions/${id}/fork`)).id;

  test("copies the CLI's session while that holds exactly its history, and outlives it", async () => {
    const source = await create();
    hango.model.queue('ANSWER');
    await say(source, 'SHARED');
    const [prompt, late] = [await fork(source), await fork(source)];
    await say(prompt, 'BRANCH');
    expect([lastMode(), seen('SHARED', 'ANSWER', 'earlier conversation')]).toEqual(['fork', [1, 1, 0]]);
    expect(launchesFor(prompt)[0].argv).toContain('--fork-session');

    await say(source, 'TRUNK');
    expect([lastMode(), seen('SHARED', 'BRANCH')]).toEqual(['resume', [1, 0]]);
    await say(late);
    expect([lastMode(), seen('SHARED', 'TRUNK')]).toEqual(['rebuild', [1, 0]]);

    await hango.admin.delete(`/v1/sessions/${source}`);
    await expect.poll(() => pathsUnder(hango.claude.home).filter((path) => path.includes(source))).toEqual([]);
    await hango.restart();
    await say(prompt);
    expect([lastMode(), seen('SHARED', 'BRANCH', 'TRUNK')]).toEqual(['resume', [1, 1, 0]]);
  });

  test("is rebuilt when its source's transcript is gone", async () => {
    const source = await create();
    await say(source, 'SHARED');
    await hango.restart({}, () => rmSync(pathsUnder(hango.claude.home).find((p) => p.endsWith(`${source}.jsonl`))!));
    await say(await fork(source));
    expect([lastMode(), seen('SHARED')]).toEqual(['rebuild', [1]]);
  });
});

describe("the subscription's limits", () => {
  const reset = Math.floor(Date.now() / 1000) + 3600;
  const subscription = async (client = hango.admin) => (await client.get('/v1/usage')).subscription;
  const warnings = async () => (await hango.sql('select matter from told order by 1')).map(({ matter }) => matter);

  async function report(id: string, status: string, utilization: number, more: object = {}, resetsAt = reset) {
    const limit = { status, reset: resetsAt, '5h-utilization': utilization, '5h-reset': resetsAt, ...more };
    const headers = Object.entries({ ...limit, 'representative-claim': 'five_hour' });
    const named = headers.map(([name, value]) => [`anthropic-ratelimit-unified-${name}`, String(value)]);
    hango.model.queue({ text: 'ok', headers: Object.fromEntries(named) });
    const run = await say(id);
    await expect.poll(async () => (await subscription()).windows[0]?.utilization).toBe(utilization);
    return run;
  }

  test("are shown to the owner alone, with the month's value", async () => {
    const before = (await subscription()).api_equivalent_cost_usd;
    const { usage } = await report(await create(), 'allowed', 0.42, {
      '7d-utilization': 0.1,
      '7d-reset': reset + 86_400,
    });
    expect(usage.api_equivalent_cost_usd).toBeGreaterThan(0);
    expect(await subscription()).toEqual({
      api_equivalent_cost_usd: expect.closeTo(before + usage.api_equivalent_cost_usd, 6),
      windows: [
        { name: 'five_hour', utilization: 0.42, resets_at: new Date(reset * 1000).toISOString(), extra_usage: false },
        expect.objectContaining({ name: 'seven_day', utilization: 0.1 }),
      ],
    });
    expect((await owner.ask('/usage')).text).toMatch(/5-hour limit: 42% used\. It resets on .*would have cost/s);
    expect(await subscription(await hango.member({ role: 'admin' }))).toBeUndefined();
    expect((await (await hango.join()).ask('/usage')).text).not.toMatch(/subscription/i);
    expect(await warnings()).toEqual([]);
  });

  test('give one warning in each window, and one when paid extra usage begins', async () => {
    const id = await create();
    const told = (text: string) => owner.messages().filter((message) => message.text?.includes(text)).length;
    await report(id, 'allowed', 0.93);
    await report(id, 'allowed', 0.96);
    await report(id, 'allowed', 0.94, {}, reset + 18_000);
    await expect.poll(() => told('near its 5-hour limit')).toBe(2);

    await owner.ask('/language vi');
    for (const used of [1, 1.05]) await report(id, 'rejected', used, { 'overage-status': 'allowed' }, reset + 18_000);
    await expect.poll(() => told('tính thêm phí')).toBe(1);
    expect((await owner.ask('/usage')).text).toContain('đã chạm giới hạn 5 giờ');
    expect([told('near its 5-hour limit'), told('tính thêm phí')]).toEqual([2, 2]);
  });
});

test('the models are withdrawn once the CLI would bill an API key', async () => {
  const paying = writeClaudeWrapper(scratchDir(), hango.model.url, { ANTHROPIC_API_KEY: 'dummy-key' });
  await create();
  await hango.restart({ HANGO_CLAUDE_CLI_PATH: paying.path });
  await expect.poll(() => cliModels()).toEqual([]);
  await expect.poll(() => isRunning(launchesOf(paying)[0].pid)).toBe(false);
});
