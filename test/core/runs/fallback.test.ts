import { afterAll, beforeAll, expect, test } from 'vitest';
import { type Hango, MODEL_KEY, startHango } from '../../support/hango.ts';

const fallback = { provider: 'anthropic', model: 'claude-haiku-5-5' };
const headers = {
  'anthropic-ratelimit-unified-status': 'rejected',
  'anthropic-ratelimit-unified-reset': String(Math.floor(Date.now() / 1000) + 3600),
  'anthropic-ratelimit-unified-representative-claim': 'five_hour',
};
let hango: Hango;

beforeAll(async () => {
  hango = await startHango({ cli: true });
  hango.model.script((request) =>
    request.headers.authorization?.includes(MODEL_KEY)
      ? 'From the API.'
      : { status: 429, headers, error: { type: 'rate_limit_error', message: 'Limit.' } },
  );
});
afterAll(() => hango.stop());

const spent = async () => (await hango.admin.get('/v1/usage')).quota.spent_usd;

test('without a fallback, the limit fails the run and nothing is billed', async () => {
  expect((await hango.admin.run({ agent_id: await hango.agent('claude_cli') })).error.code).toBe('cli_usage_limit');
  expect(await spent()).toBe(0);
});

test('a named fallback answers, is billed as API use, and the owner is told', async () => {
  const run = await hango.admin.run({ agent_id: await hango.agent('claude_cli', { fallback }) });
  expect(run).toMatchObject({ status: 'succeeded', output: 'From the API.' });
  expect(hango.model.requests.at(-1)?.body.model).toBe(fallback.model);
  expect(run.events.map(({ data }) => data.code)).toContain('fallback');
  expect((await hango.admin.get('/v1/notifications')).data.map(({ text }) => text).join()).toContain(fallback.model);
  expect(run.usage.cost_usd).toBeGreaterThan(0);
  expect(await spent()).toBe(run.usage.cost_usd);
});

test('the options of the subscription are refused on other providers', async () => {
  const { body } = await hango.admin.request('POST', '/v1/agents', { name: 'a', ...fallback, native_tools: ['Bash'] });
  expect(body.error.code).toBe('provider_not_allowed');
});

test('a fallback does not compact the session', async () => {
  await hango.restart({ HANGO_COMPACT_TOKENS: '100' });
  const { session_id } = await hango.admin.run({ agent_id: await hango.agent('claude_cli', { fallback }) });
  expect((await hango.admin.run({ session_id })).status).toBe('succeeded');
  expect(await hango.sql('select from messages where summary')).toEqual([]);
});

test("the fallback's notice is sent once, though the commit that moves the run fails at first", async () => {
  const notices = async () => (await hango.admin.get('/v1/notifications')).data.length;
  const before = await notices();
  await hango.sql(`create sequence tries;
    create function lose_first() returns trigger language plpgsql as $$
      begin if nextval('tries') = 1 then raise serialization_failure; end if; return new; end $$;
    create trigger lose_first before update on runs for each row
      when (new.on_fallback and not old.on_fallback) execute function lose_first()`);
  const run = await hango.admin.run({ agent_id: await hango.agent('claude_cli', { fallback }) });
  expect([run.output, await hango.sql('select last_value::int from tries')]).toEqual([
    'From the API.',
    [{ last_value: 2 }],
  ]);
  expect(await notices()).toBe(before + 1);
});
