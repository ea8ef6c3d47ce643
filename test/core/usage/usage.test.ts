import { afterAll, beforeAll, expect, test } from 'vitest';
import { Prices } from '../../../src/core/usage/prices.ts';
import { type Hango, startHango } from '../../support/hango.ts';

let hango: Hango;
beforeAll(async () => {
  hango = await startHango({ cli: true, env: { HANGO_MONTHLY_BUDGET_USD: '5', HANGO_COMPACT_TOKENS: '1000000' } });
});
afterAll(() => hango.stop());

const spent = async () => (await hango.admin.get('/v1/usage')).quota.spent_usd;
const inputOf = (input_tokens: number) => ({ input_tokens, output_tokens: 0 });

test('cached tokens, long prompts and dated snapshots are priced', () => {
  const prices = new Prices({});
  const million = { input: 1e6, output: 1e6, cacheRead: 1e6, cacheWrite: 1e6 };
  expect(prices.costOf(['claude-opus-5-6'], million)).toEqual({ usd: 4 + 20 + 0.2 + 5, estimated: false });
  expect(prices.costOf(['claude-sonnet-5-6'], million).usd).toBe(2 + 10 + 0.1 + 2.5);
  expect(prices.costOf(['claude-fable-5-2'], million).usd).toBe(8 + 40 + 0.2 + 10);
  expect(prices.costOf(['claude-haiku-4-5-20251001'], million).estimated).toBe(false);
  const haiku = (input: number) =>
    prices.costOf(['claude-haiku-5-5'], { input, output: 0, cacheRead: 0, cacheWrite: 0 }).usd;
  expect([haiku(100_000), haiku(200_000)]).toEqual([0.01, 0.1]);
});

test('a model without a price counts at the highest, as an estimate, until the operator sets one', async () => {
  hango.model.queue({ text: 'ok', usage: inputOf(100_000) });
  const run = await hango.admin.run({ agent_id: await hango.agent('anthropic', { model: 'home-made' }) });
  expect(run.usage).toMatchObject({ cost_usd: 1, cost_estimated: true });
  expect((await hango.admin.get('/v1/usage')).data).toMatchObject([{ calls: 1, cost_usd: 1, estimated_cost_usd: 1 }]);

  await hango.restart({ HANGO_MODEL_PRICES: 'home-made=1/2' });
  expect((await hango.admin.get('/v1/usage')).data).toMatchObject([{ calls: 1, cost_usd: 0.1, estimated_cost_usd: 0 }]);
});

test("a person's own budget stops them and nobody else", async () => {
  const agent_id = await hango.agent('anthropic', { visibility: 'tenant' });
  const member = await hango.member({ monthly_budget_usd: 0 });
  expect((await member.run({ agent_id })).error.code).toBe('budget_exceeded');
  hango.model.queue({ text: 'ok', usage: inputOf(0) });
  expect((await hango.admin.run({ agent_id })).status).toBe('succeeded');
});

test('the quota stops a run between two calls, and then every run on the API', async () => {
  const agent_id = await hango.agent();
  hango.model.reset();
  hango.model.script(() => ({ calls: [{ name: 'current_time' }], usage: inputOf(900_000) }));
  const exceeded = {
    status: 'failed',
    error: { code: 'quota_exceeded', message: expect.stringContaining('resets on') },
  };
  expect(await hango.admin.run({ agent_id })).toMatchObject({ ...exceeded, iterations: 3 });
  expect(await hango.admin.run({ agent_id })).toMatchObject({ ...exceeded, iterations: 0 });
  expect(hango.model.requests).toHaveLength(3);
  expect(await spent()).toBe(5.5);
});

test("the subscription still answers, and leaves the tenant's total unchanged", async () => {
  const before = await spent();
  hango.model.queue({ text: 'ok', usage: inputOf(50_000) });
  const { status, usage } = await hango.admin.run({ agent_id: await hango.agent('claude_cli') });
  expect([status, usage.cost_usd, usage.input_tokens]).toEqual(['succeeded', 0, 50_000]);
  expect(usage.api_equivalent_cost_usd).toBeGreaterThan(0);
  expect(await spent()).toBe(before);
});

test("a member sees nobody else's usage", async () => {
  expect((await (await hango.member()).get('/v1/usage')).data).toEqual([]);
});
