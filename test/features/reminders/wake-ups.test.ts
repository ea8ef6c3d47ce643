import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { never } from '../../support/probe-tools.ts';
import { startTelegramHango, type TelegramHango } from '../../support/telegram.ts';

let hango: TelegramHango;
let agent_id: string;
beforeAll(async () => {
  hango = await startTelegramHango();
  agent_id = (await hango.admin.get('/v1/agents')).data[0].id;
});
beforeEach(async () => {
  hango.model.reset();
  await hango.sql('delete from reminders');
});
afterAll(() => hango.stop());

const create = (...inputs: object[]) => ({ calls: inputs.map((input) => ({ name: 'reminder_create', input })) });
const wakeUp = (text: string) => ({ text, in_minutes: 1, wake_up: true });
const makeDue = () => hango.sql('update reminders set due_at = now()');
const lastResults = () => hango.model.requests.at(-1)!.toolResults;
const notified = async (client: TelegramHango['admin']) =>
  (await client.get('/v1/notifications')).data.map(({ text }) => text);

test.each([
  [
    'an outage',
    { status: 529, headers: { 'x-should-retry': 'false' }, error: { type: 'overloaded_error', message: 'Busy' } },
  ],
  ['a refusal', { text: '', stopReason: 'refusal' }],
])('a wake-up that meets %s arrives as a plain reminder', async (name, reply) => {
  const member = await hango.join(name);
  hango.model.queue(create(wakeUp('Call the dentist')), 'Set.', reply);
  await member.ask('later', 'Set.');
  await makeDue();
  expect((await member.next('⏰')).text).toMatch(/^⏰ Call the dentist\nI was to do this myself/);
});

test('a wake-up that is over budget, or loses its session, arrives as a plain reminder', async () => {
  const broke = await hango.member({ name: 'Broke', monthly_budget_usd: 0 });
  await broke.post('/v1/reminders', wakeUp('Water the plants'));
  await makeDue();
  await expect.poll(() => notified(broke)).toEqual([expect.stringMatching(/^⏰ Water the plants[^]*used up/)]);

  const member = await hango.member({ name: 'Tidy' });
  const { id: session_id } = await member.post('/v1/sessions', { agent_id });
  await member.post('/v1/reminders', { ...wakeUp('Feed the cat'), session_id });
  const started = hango.model.nextRequest();
  hango.model.queue(() => never);
  await makeDue();
  await started;
  await member.delete(`/v1/sessions/${session_id}`);
  expect(await notified(member)).toEqual(['⏰ Feed the cat']);
});

test('a wake-up that went past a question arrives as a plain reminder if the session is deleted', async () => {
  const member = await hango.member({ name: 'Silent' });
  const { id: session_id } = await member.post('/v1/sessions', { agent_id });
  await member.post('/v1/reminders', { ...wakeUp('Feed the cat'), session_id });
  hango.model.queue({ calls: [{ name: 'ask_user', input: { question: 'Which?' } }] }, () => never);
  await (await member.start({ session_id })).until('question');
  const started = hango.model.nextRequest();
  await makeDue();
  await started;
  await member.delete(`/v1/sessions/${session_id}`);
  expect(await notified(member)).toEqual(['⏰ Feed the cat']);
});

test('a chain of wake-ups cannot grow, and its links are an hour apart', async () => {
  const member = await hango.member({ name: 'Chained', timezone: 'UTC' });
  await member.post('/v1/reminders', wakeUp('first'));
  hango.model.script(({ toolResults }) => (toolResults.length > 0 ? 'done' : create(wakeUp('a'), wakeUp('b'))));
  for (let round = 1; round <= 2; round++) {
    await makeDue();
    await expect.poll(() => notified(member)).toHaveLength(round);
    const { data } = await member.get('/v1/reminders');
    expect(data.map(({ due_at }) => Date.parse(due_at) - Date.now() > 59 * 60_000)).toEqual([true]);
  }

  await hango.sql(`update reminders set cron = '0 0 1 1 *', timezone = 'UTC', due_at = now()`);
  await expect.poll(() => notified(member)).toHaveLength(3);
  expect((await member.get('/v1/reminders')).data).toHaveLength(1);
});

test('a wake-up recurs at most once an hour, also one that was stored before', async () => {
  const member = await hango.member({ name: 'Eager', timezone: 'UTC' });
  const status = async (cron: string, wake_up = true) =>
    (await member.request('POST', '/v1/reminders', { text: 'x', cron, wake_up })).status;
  for (const cron of ['* * * * *', '*/30 * * * *', '0,59 7 1 1 *'])
    expect([cron, await status(cron)]).toEqual([cron, 422]);
  expect([await status('* * * * *', false), await status('5 * * * *')]).toEqual([201, 201]);

  await hango.sql(`delete from reminders where not wake_up; update reminders set cron = '* * * * *', due_at = now()`);
  await expect.poll(() => notified(member)).toContain('ok');
  expect(Date.parse((await member.get('/v1/reminders')).data[0].due_at) - Date.now()).toBeGreaterThan(59 * 60_000);
});

test('a daily reminder that fired while the clock was a year ahead is due within a day', async () => {
  const member = await hango.member({ name: 'Punctual', timezone: 'Asia/Ho_Chi_Minh' });
  const set = [{ cron: '0 7 * * *' }, { cron: '0 7 29 2 *' }, { in_minutes: 600_000 }];
  for (const when of set) await member.post('/v1/reminders', { text: 'x', ...when });
  const before = (await member.get('/v1/reminders')).data;
  await hango.restart({}, () =>
    hango.sql(`update reminders set due_at = due_at + interval '1 year' where cron = '0 7 * * *'`),
  );
  await expect.poll(async () => (await member.get('/v1/reminders')).data).toEqual(before);
});

test("a zone that a reminder names is only that reminder's", async () => {
  const member = await hango.member({ name: 'Homebody' });
  const sydney = { text: 'Call', cron: '0 9 * * *', timezone: 'Australia/Sydney' };
  hango.model.queue(create(sydney));
  await member.run({ agent_id });
  await member.post('/v1/reminders', sydney);
  expect((await member.get('/v1/reminders')).data.map(({ timezone }) => timezone)).toEqual(
    Array(2).fill(sydney.timezone),
  );
  expect((await member.get('/v1/me')).timezone).toBeNull();
});

test('an argument that the tool lacks is named, and blank ones count as absent', async () => {
  const member = await hango.member({ name: 'Exact' });
  const blanks = { at: '', cron: '', timezone: null, wake_up: null, to: '' };
  hango.model.queue(
    create({ text: 'Pills', in_minutes: 60, to: 'Grandma' }, { text: 'Tea', in_minutes: 60, ...blanks }),
  );
  await member.run({ agent_id });
  expect(lastResults()).toMatchObject([
    { isError: true, text: expect.stringContaining('no argument to') },
    { isError: false },
  ]);
  expect((await member.get('/v1/reminders')).data).toMatchObject([{ text: 'Tea', wake_up: false }]);
});
