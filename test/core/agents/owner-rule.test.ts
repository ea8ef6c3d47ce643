import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { mayUseProvider } from '../../../src/core/agents/agent.ts';
import { type Hango, startHango } from '../../support/hango.ts';

const subscription = { name: 'mine', provider: 'claude_cli', model: 'sonnet' };
const notAllowed = { status: 422, body: { error: { code: 'provider_not_allowed' } } };
const forbidden = { status: 'failed', error: { code: 'runtime_forbidden' } };
let hango: Hango;
let otherAdmin: Awaited<ReturnType<Hango['member']>>;

beforeAll(async () => {
  hango = await startHango({ cli: true });
  otherAdmin = await hango.member({ role: 'admin' });
});
beforeEach(() => hango.model.reset());
afterAll(() => hango.stop());

test('the rule holds only for the owner, on their own agent, in private', () => {
  const asks = (userId: string, spaceId: string, createdBy: string) =>
    mayUseProvider('owner', { userId, spaceId } as never, { provider: 'claude_cli', createdBy } as never);
  expect([
    asks('owner', 'owner', 'owner'),
    asks('owner', 'group', 'owner'),
    asks('owner', 'owner', 'other'),
    asks('other', 'other', 'owner'),
  ]).toEqual([true, false, false, false]);
});

describe('saving an agent', () => {
  test('is for the owner alone', async () => {
    expect(await otherAdmin.request('POST', '/v1/agents', subscription)).toMatchObject(notAllowed);
    const shared = await hango.agent('anthropic', { visibility: 'tenant' });
    expect(await otherAdmin.request('PATCH', `/v1/agents/${shared}`, subscription)).toMatchObject(notAllowed);
  });

  test("is refused on someone else's agent, even to the owner", async () => {
    const theirs = await otherAdmin.post('/v1/agents', {
      ...subscription,
      provider: 'anthropic',
      visibility: 'tenant',
    });
    expect(await hango.admin.request('PATCH', `/v1/agents/${theirs.id}`, subscription)).toMatchObject(notAllowed);
  });
});

test('nobody else can see or use a subscription agent, even one that was saved as shared', async () => {
  const agent_id = await hango.agent('claude_cli', { visibility: 'tenant' });
  const { id: session_id } = await hango.admin.post('/v1/sessions', { agent_id });
  expect((await otherAdmin.get('/v1/agents')).data.map(({ provider }) => provider)).not.toContain('claude_cli');
  const tries = await Promise.all([
    otherAdmin.request('GET', `/v1/agents/${agent_id}`),
    otherAdmin.request('DELETE', `/v1/agents/${agent_id}`),
    otherAdmin.request('POST', '/v1/sessions', { agent_id }),
    otherAdmin.request('POST', '/v1/runs', { agent_id, input: 'hi' }),
    otherAdmin.request('POST', '/v1/runs', { session_id, input: 'hi' }),
  ]);
  expect(tries.map(({ status }) => status)).toEqual([404, 404, 404, 404, 404]);
});

describe('at claim', () => {
  test("a shared agent's queued runs do not follow it onto the subscription, except the owner's", async () => {
    await hango.restart({ HANGO_MAX_CONCURRENT: '1' });
    const agent_id = await hango.agent('anthropic', { visibility: 'tenant' });
    hango.model.queue({ text: ['busy', '.'], hold: new Promise(() => {}) });
    const blocker = await hango.admin.start({ agent_id });
    await blocker.until('text-delta');
    const theirs = await otherAdmin.start({ agent_id, input: 'not the owner' });
    const mine = await hango.admin.start({ agent_id });
    await hango.admin.patch(`/v1/agents/${agent_id}`, subscription);
    await hango.admin.post(`/v1/runs/${blocker.id}/cancel`);

    expect(await theirs.finish()).toMatchObject(forbidden);
    expect(await mine.finish()).toMatchObject({ status: 'succeeded', usage: { cost_usd: 0, num_turns: 1 } });
    expect(hango.model.requests.filter(({ transcript }) => transcript.includes('not the owner'))).toEqual([]);
  });

  test.each([
    ['the runtime was switched off', () => ({ HANGO_CLAUDE_CLI_ENABLED: 'false' }), 422],
    ['the owner has changed', () => ({ HANGO_CLAUDE_CLI_OWNER_USER_ID: otherAdmin.id }), 404],
  ])('a queued run fails when %s', async (_, change, status) => {
    await hango.restart({ HANGO_CLAUDE_CLI_SERVE: 'false' });
    const agent_id = await hango.agent('claude_cli');
    const { id } = await hango.admin.post('/v1/runs', { agent_id, input: 'hi' });
    await hango.restart(change());

    expect(await (await hango.admin.follow(id)).finish()).toMatchObject(forbidden);
    expect((await hango.admin.request('POST', '/v1/runs', { agent_id, input: 'hi' })).status).toBe(status);
    expect(await hango.admin.request('POST', '/v1/agents', subscription)).toMatchObject(notAllowed);
    expect(hango.model.requests).toEqual([]);
  });
});

test('the owner is given a subscription agent once', async () => {
  const seeded = async () => (await hango.admin.get('/v1/agents')).data.filter(({ name }) => name === 'claude');
  const agents = await seeded();
  expect(agents).toMatchObject([{ provider: 'claude_cli', visibility: 'private' }]);
  await hango.admin.delete(`/v1/agents/${agents[0].id}`);
  await hango.restart();
  expect(await seeded()).toEqual([]);
});
