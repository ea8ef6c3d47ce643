import { readFileSync } from 'node:fs';
import type { Page } from 'playwright-core';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { createClient } from '../support/client.ts';
import { ADMIN_KEY } from '../support/hango.ts';
import { scratchDir } from '../support/postgres.ts';
import { never } from '../support/probe-tools.ts';
import { gate } from '../support/scripted-model.ts';
import { startTelegramHango, type TelegramHango } from '../support/telegram.ts';
import { type Browser, startBrowser } from './browser.ts';

const PUBLIC_URL = 'https://hango.example';
let hango: TelegramHango;
let browser: Browser;
let page: Page;

beforeAll(async () => {
  hango = await startTelegramHango({ cli: true, env: { HANGO_PUBLIC_URL: PUBLIC_URL } });
  browser = await startBrowser(hango.url());
  page = await browser.open();
  await page.goto(hango.url());
});
afterEach(() => {
  hango.model.reset();
  if (browser.faults.length > 0) throw new Error(browser.faults.splice(0).join('\n'));
});
afterAll(async () => {
  await browser?.close();
  await hango.stop();
});

const press = (name: string) => page.getByRole('button', { name, exact: true }).dispatchEvent('click');
const fill = (label: string, text: string) => page.getByLabel(label, { exact: true }).fill(text);
const expectText = (selector: string, text: string, on = page) =>
  expect.poll(async () => (await on.locator(selector).allTextContents()).join('\n')).toContain(text);
const expectGone = (selector: string) => expect.poll(() => page.locator(selector).count()).toBe(0);
const expectIdle = () => expectGone('[aria-label=Stop]');
const answers = () => page.locator('.markdown').allTextContents();

async function visit(link: string, heading = link) {
  await page.getByRole('link', { name: link, exact: true }).press('Enter');
  await expectText('h1', heading);
}
const newChat = () => visit('New chat', 'What can I do');

async function say(text: string) {
  await fill('Message', text);
  await page.locator('[aria-label=Send]:enabled').waitFor();
  await page.keyboard.press('Enter');
  await expectText('.prompt', text);
}

test('is served under a strict policy, and signs in with a key', async () => {
  const { headers } = await fetch(hango.url());
  expect(headers.get('content-security-policy')).toMatch(/^default-src 'none';(?!.*unsafe).*frame-ancestors 'none'/);
  expect([headers.get('x-content-type-options'), headers.get('referrer-policy')]).toEqual(['nosniff', 'no-referrer']);
  expect((await fetch(hango.url(), { headers: { 'if-none-match': headers.get('etag')! } })).status).toBe(304);

  await fill('API key', 'wrong');
  await page.keyboard.press('Enter');
  await expectText('[role=alert]', 'That key is wrong');
  await fill('API key', ADMIN_KEY);
  await page.keyboard.press('Enter');
  await expectText('h1', 'What can I do');
  expect([await page.evaluate('localStorage.length'), await page.context().cookies()]).toEqual([0, []]);
});

test('hostile text stays text, streamed and stored', async () => {
  const html = '<script>alert(1)</script><img src=x onerror=alert(2)><style>*{color:red}</style>';
  const links = '[a](javascript:alert(3)) [b](data:text/html,x) [c](//x.example) ![d](https://x.example/d.png)';
  const text = `**bold** ${html}\n\n${links} [e](mailto:e@x.example)\n\n${'>'.repeat(5000)} deep`;
  hango.model.queue({ calls: [{ name: 'memory_search', input: { query: html } }] }, text);
  await say(html);
  for (const reload of [false, true]) {
    if (reload) await page.reload();
    await expectText('.markdown', `bold ${html}`);
    await expectIdle();
    await expectText('.call', html);
    await expectText('.markdown strong', 'bold');
    expect(await page.locator('main :is(script, img, style)').count()).toBe(0);
    const hrefs = await page.locator('main a').evaluateAll((all) => all.map((a) => a.getAttribute('href')));
    expect(hrefs).toEqual(['https://x.example/d.png', 'mailto:e@x.example']);
  }
});

test('an answer outlasts a reload, a broken connection and a retry, and can be stopped', async () => {
  await newChat();
  const rest = gate();
  hango.model.queue(
    { text: ['First', ' try'], hold: rest.promise, cut: 'text' },
    { text: ['Second', ' try'], hold: never },
  );
  await say('go');
  await expectText('.markdown', 'First');
  await page.reload();
  await expectText('.markdown', 'First');
  const resumed = page.waitForRequest((request) => Boolean(request.headers()['last-event-id']));
  await page.evaluate('window.stop()');
  await resumed;
  expect(await answers()).toEqual(['First']);
  rest.open();
  await expect.poll(answers).toEqual(['Second']);
  await press('Stop');
  await expectText('.notice', 'Stopped.');
  expect(await page.locator('.prompt').allTextContents()).toEqual(['go']);
});

test('a refused file loses no draft; a question is answered; a file is saved; a conversation is deleted', async () => {
  await newChat();
  const attach = (name: string, buffer: Buffer) =>
    page.setInputFiles('[type=file]', { name, buffer, mimeType: 'text/plain' });
  await attach('torn.pdf', Buffer.from('%PDF-1.4'));
  await fill('Message', 'paint it');
  await press('Send');
  await expectText('[role=alert]', 'torn.pdf');
  expect(await page.getByLabel('Message').inputValue()).toBe('paint it');
  await press('Remove torn.pdf');
  await attach('room.txt', Buffer.from('four walls'));
  hango.model.queue({ calls: [{ name: 'ask_user', input: { question: 'Which?', choices: ['Red', 'Blue'] } }] });
  hango.model.queue({ calls: [{ name: 'file_create', input: { name: 'plan.html', content: '<b>Blue</b>' } }] });
  await say('paint it');
  await press('Blue');
  await expectText('.markdown', 'ok');
  expect(hango.model.requests.at(-1)!.transcript).toMatch(/four walls[\s\S]*answered: Blue/);
  await page.reload();
  const [download] = await Promise.all([page.waitForEvent('download'), press('plan.html')]);
  expect([download.suggestedFilename(), readFileSync(await download.path(), 'utf8')]).toEqual([
    'plan.html',
    '<b>Blue</b>',
  ]);
  await expectText('.conversations', 'paint it');
  await press('Delete conversation');
  await expectGone('.conversations a:has-text("paint it")');
});

test('on the subscription: an approval, its diff, a subagent and the meter', async () => {
  const workspace = scratchDir();
  await hango.agent('claude_cli', { name: 'Coder', native_tools: ['Write', 'Agent'], workspace });
  await page.reload();
  await page.getByLabel('Agent', { exact: true }).selectOption({ label: 'Coder' });
  const write = { calls: [{ name: 'Write', input: { file_path: `${workspace}/list.txt`, content: 'milk\n' } }] };
  // An approved call is made again.
  hango.model.queue(
    write,
    write,
    { calls: [{ name: 'Agent', input: { description: 'Check', prompt: 'Check the time' } }] },
    { calls: [{ name: 'mcp__hango__current_time', input: {} }] },
  );
  await say('write a list');
  await press('Allow');
  await expectText('.diff ins', '+milk');
  await expectText('.steps', 'current_time');
  await expectIdle();
  await visit('Usage');
  await expectText('.tile', 'API-equivalent value');
});

test('memory and reminders', async () => {
  await visit('Memory');
  await fill('New memory', 'Bins go out on Monday');
  await press('Remember');
  await press('Share');
  await expectGone('button:text-is("Share")');
  await expectText('.rows', 'Household');
  expect((await hango.admin.get('/v1/memories')).data).toMatchObject([{ shared: true }]);
  await fill('Search memory', 'zebra');
  await expectText('.rows', 'Nothing matches');
  await fill('Search memory', 'bins');
  await press('Forget');
  await expectText('.rows', 'Nothing matches');

  await visit('Reminders');
  await fill('Remind me to', 'Water the plants');
  await fill('When', '2099-01-05T07:30');
  await page.getByLabel('Repeat').selectOption('weekly');
  await press('Set');
  await expectText('.rows', 'Water the plants');
  expect((await hango.admin.get('/v1/reminders')).data).toMatchObject([{ cron: '30 7 * * 1' }]);
  await press('Cancel');
  await expectText('.rows', 'No reminders');
});

test('an admin manages people and agents, and sees runs and spend without content', async () => {
  await visit('People');
  await press('Add a person');
  await fill('Name', 'Guest');
  await fill('Monthly budget in dollars', '5');
  await page.keyboard.press('Enter');
  await expectText('.rows', '$0.00 of $5.00');
  await page.locator('li:has-text("Guest") button:text("Invite")').press('Enter');
  expect(await page.locator('dialog input[readonly]').inputValue()).toMatch(/^https:\/\/t\.me\/.*start=/);
  await page.keyboard.press('Escape');

  await visit('Agents');
  await press('Add an agent');
  await fill('Name', 'Cook');
  await fill('Model', 'claude-sonnet-5-6');
  await page.getByLabel('For the whole household').press('Space');
  await press('Save');
  await expectText('.rows', 'Cook');

  const member = await hango.member();
  const agent_id = (await member.get('/v1/agents')).data.find(({ name }) => name === 'Cook').id;
  const rest = gate();
  hango.model.queue({ text: 'secret answer', hold: rest.promise });
  const run = await member.start({ agent_id, input: 'secret question' });
  await visit('Live runs');
  await expectText('[aria-label=Now]', 'Member');
  rest.open();
  await run.finish();
  const activity = await hango.admin.get('/v1/activity');
  expect(activity.latest[0]).toMatchObject({ id: run.id, user_id: member.id, status: 'succeeded' });
  expect(JSON.stringify(activity)).not.toContain('secret');
  expect((await member.request('GET', '/v1/activity')).status).toBe(403);
  await visit('Usage');
  await expectText('.chart th', 'Member');
  await expectText('.tile', '100.00 this month');
});

test("Telegram's link works once, and signing out revokes its key", async () => {
  const member = await hango.join('Phone');
  const newCode = async () => (await member.ask('/console')).text.split(`${PUBLIC_URL}/#code=`)[1];
  const redeem = (code: string) => createClient(hango.url, '').request('POST', '/v1/sign-in', { code });
  const statusOf = async (key: string) => (await createClient(hango.url, key).request('GET', '/v1/me')).status;
  const admin = await hango.joinAdmin();
  expect((await admin.in(hango.telegram.group()).ask('/console')).text).not.toContain('#code');

  const code = await newCode();
  const phone = await browser.open({ viewport: { width: 360, height: 700 } });
  await phone.goto(`${hango.url()}/#code=${code}`);
  await phone.getByLabel('Menu').click();
  await expectText('nav footer', 'Phone', phone);
  expect(await phone.locator('nav').textContent()).not.toContain('People');
  expect(phone.url()).not.toContain(code);
  expect((await redeem(code)).status).toBe(401);
  const { key } = JSON.parse(await phone.evaluate('localStorage["hango-key"]'));
  expect(await statusOf(key)).toBe(200);
  await phone.getByLabel('Sign out').click();
  await phone.getByLabel('API key').waitFor();
  expect(await statusOf(key)).toBe(401);

  const { body } = await redeem(await newCode());
  expect(await statusOf(body.key)).toBe(200);
  const late = await newCode();
  await hango.sql('update sign_in_codes set expires_at = now()');
  await hango.sql('update api_keys set expires_at = now() where expires_at is not null');
  expect([await statusOf(body.key), (await redeem(late)).status]).toEqual([401, 401]);
});

test('shows a reminder in its conversation, and the words of a run that was queued elsewhere', async () => {
  const member = await hango.member();
  const { session_id } = await member.run({ agent_id: (await member.get('/v1/me')).default_agent_id });
  await member.post('/v1/reminders', { text: 'Water the fern', in_minutes: 0.001, session_id });
  await expect.poll(async () => (await member.get('/v1/notifications')).data).toHaveLength(1);
  const held = gate();
  hango.model.queue({ text: ['First', ' answer'], hold: held.promise });
  for (const input of ['one', 'queued words']) await member.post('/v1/runs', { session_id, input });

  const theirs = await browser.open();
  await theirs.goto(hango.url());
  await theirs.getByLabel('API key').fill(member.key);
  await theirs.keyboard.press('Enter');
  await theirs.getByRole('link', { name: 'hi', exact: true }).press('Enter');
  await expectText('.markdown', 'First', theirs);
  held.open();
  await expectText('.prompt', 'queued words', theirs);
  await expectText('.notice', 'Water the fern', theirs);
});
