import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { sql } from '../../../src/platform/db/database.ts';
import { startTelegramHango, type TelegramHango } from '../../support/telegram.ts';

let hango: TelegramHango;
let agent_id: string;
beforeAll(async () => {
  hango = await startTelegramHango({ cli: true });
  agent_id = await hango.agent('anthropic', { visibility: 'tenant' });
});
beforeEach(() => hango.model.reset());
afterAll(() => hango.stop());

const create = (input: object) => ({ calls: [{ name: 'reminder_create', input }] });
const lastRequest = () => hango.model.requests.at(-1)!;
const makeDue = (ago = '0') =>
  hango.sql(`update reminders set due_at = now() - interval '${ago}' where text like 'due %'`);
const notified = async (client: TelegramHango['admin']) =>
  (await client.get('/v1/notifications')).data.map(({ text }) => text);

test('a reminder costs no model call, and the model knows of it when the person replies', async () => {
  const member = await hango.join();
  hango.model.queue(create({ text: 'Take the pills', in_minutes: 0.01 }), 'Set.');
  await member.ask('remind me', 'Set.');
  expect((await member.next('⏰')).text).toBe('⏰ Take the pills');
  expect(hango.model.requests).toHaveLength(2);
  await member.ask('Done', 'ok');
  expect(lastRequest().lastUserText).toMatch(/reminder was sent.*Take the pills[^]*Done/);
  expect(await hango.sql('select from session_notes')).toEqual([]);
});

test('an unknown zone is asked for and kept, and /reminders lists and cancels', async () => {
  const member = await hango.join();
  const seven = { text: 'Wake up', cron: '0 7 * * *' };
  hango.model.queue(create(seven), create({ ...seven, timezone: 'Asia/Ho_Chi_Minh', person_is_there: true }), 'Set.');
  await member.ask('every day at 7am', 'Set.');
  const [refused, confirmed] = hango.model.requests.slice(1).map(({ toolResults }) => toolResults[0].text);
  expect([refused, confirmed]).toEqual([
    expect.stringContaining('Ask where'),
    expect.stringContaining('07:00 Asia/Ho_Chi_Minh'),
  ]);
  expect(await hango.sql('select due_at::time::text as utc from reminders')).toEqual([{ utc: '00:00:00' }]);
  expect((await hango.admin.get(`/v1/users/${member.userId}`)).timezone).toBe('Asia/Ho_Chi_Minh');

  member.press(await member.ask('/reminders', 'Wake up'), 'Cancel 1');
  await expect.poll(() => hango.sql('select from reminders')).toEqual([]);
});

test('with two nodes, each occurrence fires once; those missed in downtime fire once, marked late', async () => {
  const member = await hango.member({ timezone: 'UTC' });
  const { id } = await member.post('/v1/reminders', { text: 'due daily', cron: '0 0 1 1 *' });
  await hango.restart({}, () => makeDue('3 years'));
  await expect.poll(() => notified(member)).toEqual([expect.stringMatching(/^⏰ due daily\nThis is late/)]);
  expect(Date.parse((await member.get('/v1/reminders')).data[0].due_at)).toBeGreaterThan(Date.now());
  await member.delete(`/v1/reminders/${id}`);

  const other = await hango.startNode();
  for (let n = 0; n < 20; n++) await member.post('/v1/reminders', { text: `due ${n}`, in_minutes: 60 });
  await makeDue();
  await expect.poll(() => hango.sql('select from reminders')).toEqual([]);
  await other.stop();
  expect(await notified(member)).toHaveLength(21);
});

test("a wake-up runs as its creator: the owner's on the subscription, a member's never", async () => {
  const [owner, member] = [await hango.joinAdmin(), await hango.member()];
  hango.model.queue(create({ text: 'due weather', in_minutes: 60, wake_up: true }), 'Set.');
  await owner.ask('tell me the weather later', 'Set.');
  await member.post('/v1/reminders', { text: 'due news', in_minutes: 60, wake_up: true });
  hango.model.script(({ lastUserText }) => (lastUserText.includes('weather') ? 'Sunny.' : 'No news.'));
  await makeDue();

  await owner.next('Sunny.');
  await expect.poll(() => notified(member)).toEqual(['No news.']);
  expect(await hango.sql(`select created_by, lane from runs where origin = 'wakeup' order by lane`)).toEqual([
    { created_by: hango.ownerId, lane: 'claude_cli' },
    { created_by: member.id, lane: 'main' },
  ]);
});

test('an occurrence that another node is firing is left to it', async () => {
  const member = await hango.member();
  for (const text of ['due held', 'due free']) await member.post('/v1/reminders', { text, in_minutes: 60 });
  const { db } = hango.app().services;
  await hango.sql(`update reminders set due_at = now() + interval '300 ms' where text = 'due held'`);
  await db.transaction(async (tx) => {
    await tx.rows(sql`delete from reminders where text = 'due held'`);
    await hango.sql(`update reminders set due_at = now() + interval '400 ms' where text = 'due free'`);
    await expect.poll(() => notified(member), { timeout: 2500 }).toEqual(['⏰ due free']);
  });
});

test('a recurring wake-up keeps to one session, sets no other that recurs, and never moves to the API', async () => {
  const owner = await hango.member({ timezone: 'UTC' });
  await hango.restart({ HANGO_CLAUDE_CLI_OWNER_USER_ID: owner.id });
  const { id } = await owner.post('/v1/reminders', { text: 'due yearly', cron: '0 0 1 1 *', wake_up: true });
  const fire = async (count: number) => {
    await makeDue();
    await expect.poll(() => notified(owner)).toHaveLength(count);
  };
  hango.model.queue({
    calls: [{ name: 'mcp__hango__reminder_create', input: { text: 'spin', cron: '* * * * *', wake_up: true } }],
  });
  await fire(1);
  expect(lastRequest().toolResults[0].text).toContain('recurring');
  await fire(2);
  expect((await owner.get('/v1/sessions')).data).toHaveLength(1);

  await hango.restart({ HANGO_CLAUDE_CLI_ENABLED: 'false' });
  await fire(3);
  expect((await owner.get('/v1/usage')).data.map(({ provider }) => provider)).toEqual(['claude_cli']);
  await owner.delete(`/v1/reminders/${id}`);
  await hango.restart();
});

test("a reminder shows in its session, and a sandbox's never fires", async () => {
  const member = await hango.member();
  const sandbox = await member.post('/v1/sessions', { agent_id, sandbox: true });
  hango.model.queue(create({ text: 'due in the sandbox', in_minutes: 60 }));
  await member.run({ session_id: sandbox.id });
  const { session_id } = await member.run({ agent_id });
  await member.post('/v1/reminders', { text: 'due for real', in_minutes: 60, session_id });
  await makeDue();
  await expect.poll(() => notified(member)).toEqual([expect.stringContaining('for real')]);
  expect(JSON.stringify((await member.messages(session_id)).at(-1))).toContain('for real');
  expect(await hango.sql('select text from reminders')).toEqual([{ text: 'due in the sandbox' }]);
});

test('a wake-up keeps its agent when its session is gone, and a broken reminder holds up no other', async () => {
  const member = await hango.member();
  const agent = { name: 'own', provider: 'anthropic', model: 'claude-haiku-5-5' };
  const { id: session_id } = await member.post('/v1/sessions', {
    agent_id: (await member.post('/v1/agents', agent)).id,
  });
  await member.post('/v1/reminders', { text: 'due orphan', in_minutes: 60, wake_up: true, session_id });
  await member.post('/v1/reminders', { text: 'broken', in_minutes: 60 });
  await member.delete(`/v1/sessions/${session_id}`);
  await hango.sql(`update reminders set cron = 'nonsense', due_at = now() - interval '1 hour' where text = 'broken'`);
  await makeDue();
  await expect.poll(() => notified(member)).toEqual(['ok']);
  expect(lastRequest().body.model).toBe(agent.model);
  expect(hango.logs.splice(0).filter(({ level }) => level === 50)).toHaveLength(1);
});
