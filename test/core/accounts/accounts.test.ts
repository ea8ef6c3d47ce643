import { afterAll, beforeAll, expect, test } from 'vitest';
import { createTenant } from '../../../src/core/accounts/tenants.ts';
import { createClient } from '../../support/client.ts';
import { type Hango, startHango } from '../../support/hango.ts';

let hango: Hango;
beforeAll(async () => {
  hango = await startHango();
});
afterAll(() => hango.stop());

const refusal = (status: number, code: string) => ({ status, body: { error: { code } } });

test('a key is stored as a hash, and stops working the moment that it is revoked', async () => {
  const member = await hango.member();
  const { id, key } = await member.post(`/v1/users/${member.id}/keys`, { name: 'laptop' });
  const laptop = createClient(hango.url, key);
  expect(await laptop.get('/v1/me')).toMatchObject({ id: member.id, role: 'member' });
  expect(JSON.stringify(await hango.sql('select k::text, encode(hash, $$escape$$) from api_keys k'))).not.toContain(
    key,
  );

  await member.delete(`/v1/users/${member.id}/keys/${id}`);
  expect(await laptop.request('GET', '/v1/me')).toMatchObject(refusal(401, 'unauthorized'));
  expect((await member.get(`/v1/users/${member.id}/keys`)).data).toHaveLength(1);
});

test('an admin can issue a key only until the account is first used', async () => {
  const member = await hango.member();
  expect((await hango.admin.request('POST', `/v1/users/${member.id}/keys`)).status).toBe(201);
  await member.get('/v1/me');
  expect(await hango.admin.request('POST', `/v1/users/${member.id}/keys`)).toMatchObject(
    refusal(403, 'account_in_use'),
  );
});

test('a member changes their own settings, and nothing that is for an admin', async () => {
  const member = await hango.member({ language: 'vi' });
  const me = `/v1/users/${member.id}`;
  expect(await member.patch(me, { timezone: 'Asia/Ho_Chi_Minh' })).toMatchObject({
    timezone: 'Asia/Ho_Chi_Minh',
    language: 'vi',
  });
  expect(await member.request('PATCH', me, { role: 'admin' })).toMatchObject(refusal(403, 'forbidden'));
  expect(await member.request('PATCH', me, { monthly_budget_usd: null })).toMatchObject(refusal(403, 'forbidden'));
  expect(await member.request('POST', '/v1/users', { name: 'Guest' })).toMatchObject(refusal(403, 'forbidden'));
  expect((await member.request('POST', `/v1/users/${hango.ownerId}/keys`)).status).toBe(404);
});

test('the last admin cannot step down', async () => {
  expect(await hango.admin.request('PATCH', `/v1/users/${hango.ownerId}`, { role: 'member' })).toMatchObject(
    refusal(409, 'last_admin'),
  );
});

test('a shared agent is for everyone to use, and for its creator or an admin to change', async () => {
  const member = await hango.member();
  const [shared, secret] = [await hango.agent('anthropic', { visibility: 'tenant' }), await hango.agent()];
  const { session_id, status } = await member.run({ agent_id: shared });
  expect(status).toBe('succeeded');
  expect((await member.request('PATCH', `/v1/agents/${shared}`, { name: 'x' })).status).toBe(403);
  expect((await member.request('GET', `/v1/agents/${secret}`)).status).toBe(404);

  await hango.admin.delete(`/v1/agents/${shared}`);
  expect((await member.request('POST', '/v1/runs', { session_id, input: 'hi' })).status).toBe(404);
  expect(await member.messages(session_id)).toHaveLength(2);
});

test("no admin, member or other tenant reaches a person's conversation or memory", async () => {
  const person = await hango.member();
  const agent_id = await hango.agent('anthropic', { visibility: 'tenant' });
  hango.model.queue({ calls: [{ name: 'memory_save', input: { text: 'a secret gift' } }] });
  const run = await person.run({ agent_id, input: 'a secret plan' });
  const [memory] = (await person.get('/v1/memories')).data;
  const stranger = createClient(hango.url, (await createTenant(hango.app().services.db, 'Next door', {})).key);

  for (const other of [hango.admin, await hango.member(), stranger]) {
    const tries = await Promise.all([
      ...[
        `runs/${run.id}`,
        `runs/${run.id}/events`,
        `sessions/${run.session_id}`,
        `sessions/${run.session_id}/messages`,
      ].map((path) => other.request('GET', `/v1/${path}`)),
      other.request('POST', `/v1/runs/${run.id}/cancel`),
      other.request('POST', '/v1/runs', { session_id: run.session_id, input: 'hi' }),
      other.request('DELETE', `/v1/memories/${memory.id}`),
    ]);
    expect(new Set(tries.map(({ status }) => status))).toEqual(new Set([404]));
    const lists = await Promise.all(
      ['runs', 'sessions', 'memories', 'memories?query=gift', 'audit'].map((path) => other.get(`/v1/${path}`)),
    );
    expect(JSON.stringify(lists)).not.toMatch(new RegExp(`secret|${run.session_id}`));
  }
  expect((await hango.admin.get(`/v1/audit?run_id=${run.id}`)).data).toMatchObject([{ target: 'memory_save' }]);
  for (const other of [stranger, await hango.member()])
    expect((await other.get(`/v1/audit?run_id=${run.id}`)).data).toEqual([]);
  expect((await stranger.request('GET', `/v1/agents/${agent_id}`)).status).toBe(404);
  expect((await stranger.request('POST', `/v1/users/${person.id}/keys`)).status).toBe(404);
  expect(JSON.stringify(hango.logs)).not.toContain('secret');
});
