import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { createClient } from '../../support/client.ts';
import { never, probeTools } from '../../support/probe-tools.ts';
import { gate } from '../../support/scripted-model.ts';
import { joinTelegram, startTelegramHango, type TelegramHango } from '../../support/telegram.ts';

const { probe, tools } = probeTools();
let hango: TelegramHango;
let bot: string;
beforeAll(async () => {
  hango = await startTelegramHango({ tools, cli: true });
  bot = `@${hango.telegram.bot.username}`;
});
beforeEach(() => {
  hango.model.reset();
  probe.reset();
});
afterAll(() => hango.stop());

const pay = (text: string, name = 'pay') => ({ calls: [{ name, input: { text } }] });
const lastRequest = () => hango.model.requests.at(-1)!;
const makeDue = () => hango.sql('update reminders set due_at = now()');

/** A member who is on Telegram and has a key too. */
async function joinWithKey(name: string) {
  const { id } = await hango.admin.post('/v1/users', { name });
  const seat = await joinTelegram(hango.telegram, hango.admin, id);
  const code = (await seat.ask('/console', '#code=')).text.split('#code=')[1];
  const { key } = await createClient(hango.url, '').post('/v1/sign-in', { code });
  return { ...seat, api: createClient(hango.url, key) };
}

test('"yes" after a wake-up that was queued before the question approves nothing', async () => {
  const member = await joinWithKey('Early');
  const agent_id = (await member.api.get('/v1/agents')).data[0].id;
  const { id: session_id } = await member.api.post('/v1/sessions', { agent_id });
  await member.api.post('/v1/reminders', { text: 'weather', in_minutes: 60, wake_up: true, session_id });
  const [held, started] = [gate(), hango.model.nextRequest()];
  hango.model.queue(() => held.promise.then(() => 'Rain. Shall I remind you?'), pay('rent'), 'Reminding.');
  await makeDue();
  await started;
  await member.ask('pay', 'May I');
  held.open();
  await member.next('Shall I remind you?');
  await member.ask('yes', 'Reminding.');
  expect(probe.ran).toEqual([]);
  expect(lastRequest().lastUserText).toMatch(/Shall I remind you[^]*yes/);
});

test('"yes" approves nothing after a command\'s reply, or when the question was put over HTTP', async () => {
  const member = await joinWithKey('Distracted');
  hango.model.queue(pay('rent'), 'First.');
  await member.ask('pay', 'May I');
  await member.ask('/language', 'Which language');
  await member.ask('yes', 'First.');

  hango.model.queue(pay('gas'), 'Second.');
  const run = await member.api.start({ session_id: (await member.api.get('/v1/sessions')).data[0].id });
  await run.until('question');
  await member.ask('yes', 'Second.');
  expect(probe.ran).toEqual([]);
});

test('an "ok" that was written before the question, and arrives after it, approves nothing', async () => {
  const member = await hango.join('Hasty');
  hango.model.queue(pay('rent'), 'Left it.', 'Noted.');
  const question = await member.ask('pay', 'May I');
  await expect.poll(() => hango.sql('select from deliveries where chat_id is not null')).toEqual([]);
  member.say('ok', { fields: { message_id: question.id - 1 } });
  member.press(question, 'Deny');
  await member.next('Noted.');
  expect(probe.ran).toEqual([]);
});

test("a message that was written before the model's question is not its answer", async () => {
  const member = await hango.join('Previous');
  hango.model.queue({ calls: [{ name: 'ask_user', input: { question: 'Cancel the trip?' } }] }, 'Noted.');
  const question = await member.ask('plan', 'Cancel the trip?');
  await expect.poll(() => hango.sql('select from deliveries where chat_id is not null')).toEqual([]);
  await member.ask('sure', 'Noted.', { fields: { message_id: question.id - 1 } });
  expect(lastRequest().transcript).toMatch(/did not answer[^]*sure/);
});

test('"yes" approves nothing while a wake-up is still writing below the question', async () => {
  const member = await joinWithKey('Prompt');
  await member.api.post('/v1/reminders', { text: 'weather', in_minutes: 60, wake_up: true });
  const held = gate();
  hango.model.queue(pay('rent'), { text: ['Shall I remind you?', ' Say so.'], hold: held.promise }, 'Reminding.');
  await member.ask('pay', 'May I');
  const started = hango.model.nextRequest();
  await makeDue();
  await started;
  await member.ask('yes', 'Reminding.');
  held.open();
  await member.next('Say so.');
  expect(probe.ran).toEqual([]);
});

test.each([
  ['the loop', () => hango.join('Waiting'), 'pay'],
  ['the subscription', () => hango.joinAdmin(), 'mcp__hango__pay'],
])('on %s, a wake-up does not wait for a question, which stays open', async (_, join, tool) => {
  const member = await join();
  const wakeUp = {
    name: tool.replace('pay', 'reminder_create'),
    input: { text: 'weather', in_minutes: 60, wake_up: true },
  };
  hango.model.queue({ calls: [wakeUp] }, 'Set.', pay('rent', tool), 'Rain today.', 'Paid.');
  await member.ask('I live by the sea', 'Set.');
  const question = await member.ask('pay', 'May I');
  await makeDue();
  await member.next('Rain today.');
  expect(lastRequest().transcript).toMatch(/by the sea[^]*not answered yet[^]*weather/);

  member.press(question, 'Allow');
  await member.next('Paid.');
  await member.ask('and?', 'ok');
  expect([probe.ran, lastRequest().lastUserText]).toEqual([['pay rent'], expect.stringContaining('Rain today.')]);
  expect(hango.model.refusals).toEqual([]);
});

test('in a group, nobody waits for a question, and each person can answer their own', async () => {
  const group = hango.telegram.group();
  const [first, second] = [(await hango.join('First')).in(group), (await hango.join('Second')).in(group)];
  hango.model.queue(pay('rent'), 'At seven.', pay('gas'), 'Gas paid.', 'Rent paid.');
  const forRent = await first.ask(`${bot} pay the rent`, 'May I');
  await second.ask(`${bot} when is dinner?`, 'At seven.');
  expect(lastRequest().transcript).toContain('pay the rent');
  await second.ask(`${bot} pay the gas`, 'May I');
  await second.ask(`${bot} yes`, 'Gas paid.');
  expect(probe.ran).toEqual(['pay gas']);

  await first.ask('yes', 'Rent paid.', { replyTo: forRent });
  expect(probe.ran).toEqual(['pay gas', 'pay rent']);
  await second.ask(`${bot} all done?`, 'ok');
  expect(lastRequest().transcript).toMatch(/dinner[^]*Gas paid[^]*Rent paid[^]*all done/);
  expect(hango.model.refusals).toEqual([]);
});

test('a message that was queued before the question came does not wait for it either', async () => {
  const group = hango.telegram.group();
  const [first, second] = [(await hango.join('Slow')).in(group), (await hango.join('Quick')).in(group)];
  const [held, started] = [gate(), hango.model.nextRequest()];
  hango.model.queue(() => held.promise.then(() => pay('rent')), 'At seven.');
  first.say(`${bot} pay`);
  await started;
  second.say(`${bot} when is dinner?`);
  await expect.poll(() => hango.sql(`select from runs where status = 'queued'`)).toHaveLength(1);
  held.open();
  await group.next('At seven.');
  await first.ask('/stop', 'Stopped.');
});

test("in a group, a turn is for its own person to undo or steer, and an admin's undo names them", async () => {
  const group = hango.telegram.group();
  const [asker, other] = [(await hango.join('Asker')).in(group), (await hango.join('Other')).in(group)];
  const admin = (await hango.join('Keeper', { role: 'admin' })).in(group);
  await asker.ask(`${bot} first words`, 'ok');
  await asker.ask(`${bot} second words`, 'ok');
  await other.ask('/undo', "someone else's");
  await admin.ask('/undo', 'Keeper has taken back the last message from Asker');

  hango.model.queue({ text: ['Going', '…'], hold: never });
  asker.say(`${bot} go`);
  await group.next('Going');
  expect(lastRequest().transcript).toMatch(/^(?![^]*second words)[^]*first words/);
  await other.ask('/steer south', "someone else's");
  expect(await hango.sql(`select from runs where status = 'running' and not cancel_requested`)).toHaveLength(1);
  await asker.ask('/stop', 'Stopped.');
});

test("in a group, /stop ends one's own turn, and another's only for an admin", async () => {
  const group = hango.telegram.group();
  const [asked, other] = [(await hango.join('Asked')).in(group), (await hango.join('Stopper')).in(group)];
  const admin = (await hango.join('Chair', { role: 'admin' })).in(group);
  hango.model.queue(pay('rent'), pay('gas'), 'Paid.', pay('water'));
  const forRent = await asked.ask(`${bot} pay the rent`, 'May I');
  await other.ask(`${bot} pay the gas`, 'May I');
  await other.ask('/stop', 'Stopped.');
  await other.ask('/stop', "someone else's");
  asked.press(forRent, 'Allow');
  await group.next('Paid.');
  expect(probe.ran).toEqual(['pay rent']);

  await asked.ask(`${bot} pay the water`, 'May I');
  await admin.ask('/stop', 'Stopped.');
});

test("in a group, a reminder is for its own person to cancel, and an admin's cancel names them", async () => {
  const group = hango.telegram.group();
  const [setter, other] = [(await hango.join('Setter')).in(group), (await hango.join('Meddler')).in(group)];
  const admin = (await hango.join('Warden', { role: 'admin' })).in(group);
  hango.model.queue({ calls: [{ name: 'reminder_create', input: { text: 'Bins', in_minutes: 600 } }] });
  await setter.ask(`${bot} remind us`, 'ok');
  const [{ id }] = await hango.sql(`select id from reminders where text = 'Bins'`);
  const list = await other.ask('/reminders', 'Bins');
  other.press(list, 'Cancel 1');
  await group.next("someone else's");
  hango.model.queue({ calls: [{ name: 'reminder_cancel', input: { id } }] });
  await other.ask(`${bot} cancel it`, 'ok');
  expect(lastRequest().toolResults[0].isError).toBe(true);

  admin.press(list, 'Cancel 1');
  await group.next('Warden has cancelled a reminder that Setter set: Bins');
  expect(await hango.sql(`select from reminders where text = 'Bins'`)).toEqual([]);
});

test('the caption of a refused file is answered, approves nothing, and the model is told of the file', async () => {
  const member = await hango.join('Sender');
  hango.model.queue(pay('rent'), 'I could not open it.');
  await member.ask('pay', 'May I');
  member.document('%PDF-1.4', { name: 'plan.pdf', caption: 'yes' });
  await member.next('I could not open it.');
  expect(member.texts().join()).toContain('is damaged');
  expect([probe.ran, lastRequest().lastUserText]).toEqual([[], expect.stringMatching(/left out.*plan\.pdf[^]*yes/)]);
});
