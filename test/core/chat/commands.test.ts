import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { createClient } from '../../support/client.ts';
import { never } from '../../support/probe-tools.ts';
import { startTelegramHango, type TelegramHango } from '../../support/telegram.ts';

let hango: TelegramHango;
let admin: Awaited<ReturnType<TelegramHango['joinAdmin']>>;

beforeAll(async () => {
  hango = await startTelegramHango();
  admin = await hango.joinAdmin();
});
beforeEach(() => hango.model.reset());
afterAll(() => hango.stop());

const lastRequest = () => hango.model.requests.at(-1)!;
const onSubscription = () => lastRequest().toolNames.some((name) => name.startsWith('mcp__hango__'));

test('/help lists what each person may use, where they are', async () => {
  const member = await hango.join();
  expect((await admin.ask('/help')).text).toContain('/invite');
  const { text } = await member.ask('/help');
  expect([text.includes('/timezone'), text.includes('/invite')]).toEqual([true, false]);
  expect((await admin.in(hango.telegram.group()).ask('/help')).text).not.toContain('/usage');
  expect(hango.model.requests).toEqual([]);
});

test('/stop ends the answer, and /new forgets the conversation', async () => {
  const member = await hango.join();
  expect((await member.ask('/stop')).text).toBe('Nothing is running.');
  hango.model.queue({ text: ['A long story', '…'], hold: never });
  member.say('tell me about bees');
  await member.sees('A long story');
  await member.ask('/stop', 'Stopped.');

  await member.ask('/new', 'New conversation with assistant.');
  await member.ask('hello', 'ok');
  expect(lastRequest().transcript).not.toContain('bees');
});

test('/agent offers only what the person may use, and the choice outlasts /new', async () => {
  await hango.agent('anthropic', { name: 'Cook', visibility: 'tenant', system_prompt: 'You cook.' });
  await hango.agent('anthropic', { name: 'Diary' });
  const member = await hango.join();
  const choices = await member.ask('/agent');
  expect(choices.buttons.map(({ text }) => text)).toEqual(['assistant', 'Cook']);
  member.press(choices, 'Cook');
  await member.next('New conversation with Cook.');
  await member.ask('/new', 'with Cook');
  await member.ask('dinner?', 'ok');
  expect(JSON.stringify(lastRequest().body.system)).toContain('You cook.');
  expect((await member.ask('/agent diary')).text).toContain('no such agent');
});

test("/memory shows and forgets a person's own, and in a group only the group's", async () => {
  const member = await hango.join();
  const inGroup = member.in(hango.telegram.group());
  hango.model.queue({ calls: [{ name: 'memory_save', input: { text: 'Gift idea: <b>a kite</b>' } }] });
  await member.ask('remember this', 'ok');
  expect((await inGroup.ask('/memory')).text).toContain('Nothing found');
  expect((await admin.ask('/memory kite')).text).toContain('Nothing found');

  const list = await member.ask('/memory KITE');
  expect(list.text).toContain('1. Gift idea: <b>a kite</b>');
  member.press(list, 'Forget 1');
  await member.next('Forgotten.');
  expect((await member.ask('/memory')).text).toContain('Nothing found');
});

test('/timezone, /language and /usage are personal', async () => {
  const member = await hango.join('Member', { monthly_budget_usd: 5 });
  expect((await member.ask('/timezone Hà Nội')).text).toContain('Asia/Ho_Chi_Minh');
  expect((await member.ask('/timezone Atlantis')).text).toContain('do not know that place');
  hango.model.queue({ text: 'ok', usage: { input_tokens: 500_000, output_tokens: 0 } });
  await member.ask('hi', 'ok');
  expect(lastRequest().lastUserText).toContain('Asia/Ho_Chi_Minh');
  expect((await member.ask('/usage')).text).toContain('You have used $1.00 of $5.00');
  expect((await member.in(hango.telegram.group()).ask('/usage')).text).toBe('Send me that in our private chat.');

  member.press(await member.ask('/language'), 'Tiếng Việt');
  await member.next('tiếng Việt');
  expect((await member.ask('/stop')).text).toBe('Không có gì đang chạy.');
});

test('/invite lets one person in, and /people removes them at once', async () => {
  const [, lost] = /start=(\S+)/.exec((await admin.ask('/invite Grandma')).text) ?? [];
  const [, code] = /start=(\S+)/.exec((await admin.ask('/invite Grandma')).text) ?? [];
  await hango.telegram.person().ask(`/start ${lost}`, 'has been used or has expired');
  const grandma = hango.telegram.person();
  await grandma.ask(`/start ${code}`, 'Hello, Grandma!');
  expect((await grandma.ask('/invite Someone')).text).toBe('Only an admin can do that.');

  const people = await admin.ask('/people');
  expect(people.text.match(/Grandma/g)).toHaveLength(1);
  hango.model.queue({ text: ['Thinking', '…'], hold: never });
  grandma.say('a private matter');
  await grandma.sees('Thinking');
  admin.press(people, 'Remove Grandma');
  admin.press(await admin.next('deleted for good'), 'Remove Grandma');
  await admin.next('Grandma has been removed.');

  await lastRequest().closed;
  await grandma.ask('hello?', 'private assistant');
  expect(hango.model.requests).toHaveLength(1);
  expect(await hango.sql(`select from messages where content::text like '%a private matter%'`)).toEqual([]);
});

test('redeeming an invite revokes the keys that others issued, and those made with them', async () => {
  const member = await hango.member();
  // An admin can make these with the key that they issued.
  const derived = createClient(hango.url, (await member.post(`/v1/users/${member.id}/keys`)).key);
  const { code, url } = await derived.post(`/v1/users/${member.id}/invites`);
  expect(url).toBe(`https://t.me/${hango.telegram.bot.username}?start=${code}`);
  await hango.telegram.person().ask(`/start ${code}`, 'Hello');
  for (const client of [member, derived]) expect((await client.request('GET', '/v1/me')).status).toBe(401);
  expect((await hango.admin.request('POST', `/v1/users/${member.id}/invites`)).status).toBe(403);
});

test("a new Telegram account shuts out the keys of the old one's /console", async () => {
  const old = await hango.join();
  const [, code] = /#code=(\S+)/.exec((await old.ask('/console')).text)!;
  const signedIn = createClient(hango.url, (await hango.admin.post('/v1/sign-in', { code })).key);
  const lasting = createClient(hango.url, (await signedIn.post(`/v1/users/${old.userId}/keys`)).key);
  await hango.telegram.person().ask(`/start ${(await lasting.post(`/v1/users/${old.userId}/invites`)).code}`, 'Hello');
  for (const client of [signedIn, lasting]) expect((await client.request('GET', '/v1/me')).status).toBe(401);
});

test('the admin is told once of a rejected key, and again if it comes back', async () => {
  const member = await hango.join();
  const otherAdmin = await hango.member({ role: 'admin' });
  const rejected = { status: 401, error: { type: 'authentication_error', message: 'invalid x-api-key' } };
  hango.model.queue(rejected, rejected, 'ok', rejected);
  for (const reply of ['no longer works', 'no longer works', 'ok', 'no longer works']) await member.ask('hi', reply);
  await expect.poll(() => admin.texts().filter((text) => text.includes('rejects the API key'))).toHaveLength(2);
  expect((await otherAdmin.get('/v1/notifications')).data).toHaveLength(2);
});

test("the owner's private chat follows the subscription on, and off only when asked", async () => {
  await admin.ask('before the switch', 'ok');
  await hango.restart({ HANGO_CLAUDE_CLI_ENABLED: 'true' });
  await admin.ask('after the switch', 'ok');
  expect([onSubscription(), lastRequest().transcript.includes('before the switch')]).toEqual([true, true]);
  const inGroup = admin.in(hango.telegram.group());
  await inGroup.ask('/agent claude', 'no such agent');
  await inGroup.ask(`@${hango.telegram.bot.username} hello`, 'ok');
  expect(onSubscription()).toBe(false);

  await hango.restart();
  hango.model.reset();
  await admin.ask('still there?', 'Send /new');
  expect(hango.model.requests).toEqual([]);
  await admin.ask('/new', 'with assistant');
  await admin.ask('and now?', 'ok');
});
