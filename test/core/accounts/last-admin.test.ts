import { afterAll, beforeAll, expect, test } from 'vitest';
import { redeemInvite } from '../../../src/core/accounts/codes.ts';
import { issueKey } from '../../../src/core/accounts/keys.ts';
import { createTenant } from '../../../src/core/accounts/tenants.ts';
import { findActor } from '../../../src/core/accounts/users.ts';
import { createClient } from '../../support/client.ts';
import { type Hango, startHango } from '../../support/hango.ts';

let hango: Hango;
beforeAll(async () => {
  hango = await startHango();
});
afterAll(() => hango.stop());

const db = () => hango.app().services.db;
const REFUSED = { status: 409, body: { error: { code: 'last_admin' } } };

/** The ways in which an admin can give up their access, using their own key. */
function adminAt(id: string, key: string) {
  const client = createClient(hango.url, key);
  const path = `/v1/users/${id}`;
  return {
    ...client,
    path,
    stepDown: () => client.request('PATCH', path, { role: 'member' }),
    leave: () => client.request('DELETE', path),
    firstKey: async () => `${path}/keys/${(await client.get(`${path}/keys`)).data[0].id}`,
  };
}

/** A new household with its first admin, and a second admin who has no way in yet. */
async function household() {
  const { admin, key } = await createTenant(db(), 'Home', {});
  const first = adminAt(admin.userId, key);
  const { id } = await first.post('/v1/users', { name: 'Second', role: 'admin' });
  const issue = () => first.post(`/v1/users/${id}/keys`);
  async function signIn() {
    const second = adminAt(id, (await issue()).key);
    await second.get('/v1/me');
    return second;
  }
  return { first, id, issue, signIn, invite: () => first.post(`/v1/users/${id}/invites`) };
}
type Household = Awaited<ReturnType<typeof household>>;

test.each<[string, (home: Household) => Promise<unknown>]>([
  ['no key', async () => {}],
  ['an open invite', ({ invite }) => invite()],
  ['a key that was never used', ({ issue }) => issue()],
  ['a revoked key', async ({ first, signIn }) => first.delete(await (await signIn()).firstKey())],
  [
    'only a key that expires',
    async ({ id }) => {
      const expiresAt = new Date(Date.now() + 86_400_000);
      const { key } = await issueKey(db(), (await findActor(db(), id))!, id, { expiresAt });
      await createClient(hango.url, key).get('/v1/me');
    },
  ],
])('beside an admin with %s, the other cannot step down, leave or revoke their last key', async (_, prepare) => {
  const home = await household();
  const { first } = home;
  await prepare(home);
  expect(await first.stepDown()).toMatchObject(REFUSED);
  expect(await first.leave()).toMatchObject(REFUSED);
  expect(await first.request('DELETE', await first.firstKey())).toMatchObject(REFUSED);
  expect((await first.request('DELETE', `/v1/users/${home.id}`)).status).toBe(204);
});

test.each<[string, (home: Household) => Promise<unknown>]>([
  ['has used a key', ({ signIn }) => signIn()],
  ['has joined a chat', async ({ invite }) => redeemInvite(db(), (await invite()).code, 'telegram:1')],
])('an admin can step down once another %s', async (_, prepare) => {
  const home = await household();
  await prepare(home);
  expect((await home.first.stepDown()).status).toBe(200);
});

test('the only admin can replace their key', async () => {
  const { first } = await household();
  await first.post(`${first.path}/keys`);
  expect((await first.request('DELETE', await first.firstKey())).status).toBe(204);
});

test.each(['stepDown', 'leave', 'revoke'] as const)('of two admins who %s at once, one is refused', async (way) => {
  const home = await household();
  const admins = [home.first, await home.signIn()];
  const keys = await Promise.all(admins.map((admin) => admin.firstKey()));
  const answers = await Promise.all(
    admins.map((admin, index) => (way === 'revoke' ? admin.request('DELETE', keys[index]) : admin[way]())),
  );
  expect(answers.filter(({ status }) => status >= 400)).toMatchObject([REFUSED]);
});
