import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { findActor } from '../../../src/core/accounts/users.ts';
import { deleteSession } from '../../../src/core/runs/session-operations.ts';
import { createSession } from '../../../src/core/sessions/sessions.ts';
import { createReminder, sourceFor } from '../../../src/features/reminders/reminders.ts';
import { never, probeTools } from '../../support/probe-tools.ts';
import { startTelegramHango, type TelegramHango } from '../../support/telegram.ts';

const { probe, tools } = probeTools();
let hango: TelegramHango;
beforeAll(async () => {
  hango = await startTelegramHango({ tools });
});
beforeEach(() => hango.model.reset());
afterAll(() => hango.stop());

const lastRequest = () => hango.model.requests.at(-1)!;
const question = {
  text: 'Two things.',
  calls: [{ name: 'ask_user', input: { question: 'Tea?', choices: ['Green', 'Black'] } }],
};

test('a question is answered by typing, and what came before it is said once', async () => {
  const member = await hango.join();
  hango.model.queue(question, 'Coffee it is.');
  const asked = await member.ask('breakfast', 'Tea?');
  await member.ask('coffee, please', 'Coffee it is.');
  expect(asked.buttons.map(({ text }) => text)).toEqual(['Green', 'Black']);
  expect(lastRequest().toolResults[0]?.text).toContain('coffee, please');
  expect(member.texts().slice(1)).toEqual(['Two things.', 'Tea?', 'Coffee it is.']);
});

test('in a group, only the person asked can press a button, and only once', async () => {
  const group = hango.telegram.group();
  const [asker, other] = [(await hango.join()).in(group), (await hango.join()).in(group)];
  hango.model.queue({ calls: [{ name: 'pay', input: { text: 'rent' } }] }, 'Paid.');
  const asked = await asker.ask(`@${hango.telegram.bot.username} pay`, 'May I do this?');
  other.press(asked, 'Allow');
  await group.next('for someone else');
  expect(probe.ran).toEqual([]);

  asker.press(asked, 'Allow');
  await group.next('Paid.');
  asker.press(asked, 'Allow');
  await group.next('no longer open');
  expect(probe.ran).toEqual(['pay rent']);
});

test('/undo takes back a turn', async () => {
  const member = await hango.join();
  await member.ask('a slip of the tongue', 'ok');
  await member.ask('/undo', 'taken back');
  await member.ask('again', 'ok');
  expect(lastRequest().transcript).not.toContain('slip');
});

test('/steer redirects an answer, and /compact summarises', async () => {
  const member = await hango.join();
  hango.model.queue({ text: ['Going north', '…'], hold: never }, 'Going south.', 'A trip was planned.');
  member.say('plan a trip');
  await member.sees('Going north');
  await member.ask('/steer south instead', 'Going south.');
  expect(member.texts()).not.toContain('Stopped.');
  await member.ask('/compact', 'summarised');
  expect(lastRequest().transcript).toMatch(/Going north[^]*south instead[^]*Going south/);
});

test('the chat is told when its oldest messages do not fit a summary', async () => {
  const member = await hango.join();
  for (const text of ['one', 'two', 'three']) await member.ask(text, 'ok');
  hango.model.queue({ status: 400, error: { type: 'invalid_request_error', message: 'prompt is too long' } });
  await member.ask('/compact', 'summarised');
  expect((await member.next('lost sight of them')).text).toContain('Send again');
});

test('"ok" after a reminder approves nothing, unless it replies to the question', async () => {
  const member = await hango.join();
  async function remindedWhileAsked(text: string) {
    probe.reset();
    hango.model.queue({ calls: [{ name: 'pay', input: { text } }] }, `After ${text}.`);
    const asked = await member.ask('pay', text);
    await hango.sql(`insert into reminders (id, space_id, user_id, text, wake_up, due_at)
      values (gen_random_uuid(), '${member.userId}', '${member.userId}', 'Pills', false, now())`);
    return { asked, reminder: await member.next('Pills') };
  }
  await remindedWhileAsked('rent');
  await member.ask('ok', 'After rent.');
  expect([probe.ran, lastRequest().lastUserText]).toEqual([[], expect.stringContaining('Pills')]);

  await member.ask('ok', 'After gas.', { replyTo: (await remindedWhileAsked('gas')).reminder });
  expect(probe.ran).toEqual([]);

  await member.ask('ok', 'After water.', { replyTo: (await remindedWhileAsked('water')).asked });
  expect(probe.ran).toEqual(['pay water']);
});

test('a chat is told when its session is deleted under a run', async () => {
  const member = await hango.join();
  hango.model.queue({ text: ['Going', '…'], hold: never });
  member.say('go');
  await member.sees('Going');
  const { services } = hango.app();
  const [{ id }] = await hango.sql(`select id from sessions where space_id = '${member.userId}'`);
  await deleteSession(services, (await findActor(services.db, member.userId))!, id);
  expect((await member.next('Stopped')).text).toBe('Stopped.');
});

test("a steered run's line of activity does not stay in a group", async () => {
  const group = hango.telegram.group();
  const member = (await hango.join()).in(group);
  probe.act = () => never;
  hango.model.queue({ calls: [{ name: 'look' }] }, 'Going south.');
  member.say(`@${hango.telegram.bot.username} look`);
  await group.next('look');
  await member.ask('/steer south', 'Going south.');
  expect(group.texts().filter((text) => text.includes('look'))).toEqual([]);
});

test('a question that could not be sent is not left open, and a sender hears of a message that was dropped', async () => {
  const [member, sender] = [await hango.join('Blocker'), await hango.join()];
  probe.reset();
  hango.model.queue(() => {
    member.block();
    return { calls: [{ name: 'pay' }] };
  });
  member.say('pay');
  const statuses = () => hango.sql(`select status from runs where created_by = '${member.userId}'`);
  await expect.poll(statuses).toEqual([{ status: 'cancelled' }]);

  hango.model.queue({
    calls: [{ name: 'message_peer', input: { to: 'Blocker', text: 'https://maps.example/@10,106' } }],
  });
  sender.say('send them https://maps.example/@10,106');
  await expect.poll(() => sender.texts().join()).toMatch(/maps.example\/@10,106[^]*did not reach Blocker/);
  member.block(false);
  await member.ask('ok', 'ok');
  expect(probe.ran).toEqual([]);
});

test("a group's reminder can be cancelled in private once the bot has left the group", async () => {
  const [group, member] = [hango.telegram.group(), await hango.join()];
  hango.model.queue({
    calls: [{ name: 'reminder_create', input: { text: 'Bins', cron: '0 0 1 1 *', timezone: 'UTC' } }],
  });
  await member.in(group).ask(`@${hango.telegram.bot.username} remind us`, 'ok');
  group.removeBot();
  await hango.sql(`update reminders set due_at = now() where text = 'Bins'`);
  await member.next('no longer write');
  member.press(await member.ask('/reminders', 'Bins'), 'Cancel 1');
  await expect.poll(() => hango.sql(`select from reminders where text = 'Bins'`)).toEqual([]);
});

test("a wake-up in another session asks nothing in the chat, and the chat's model knows what it sent", async () => {
  const member = await hango.join();
  await member.ask('hello', 'ok');
  const { db } = hango.app().services;
  const actor = (await findActor(db, member.userId))!;
  const { id: sessionId } = await createSession(db, actor, await hango.agent('anthropic', { visibility: 'tenant' }));
  hango.model.queue('Take the umbrella.');
  const wakeUp = { text: 'weather', in_minutes: 0.001, wake_up: true };
  await createReminder(db, actor, wakeUp, await sourceFor(db, null, actor, sessionId));
  await member.next('umbrella');
  expect(lastRequest().toolNames).not.toContain('ask_user');
  await member.ask('why?', 'ok');
  expect(lastRequest().lastUserText).toMatch(/umbrella[^]*why/);
});

test("/new in a group tells whoever's message it has stopped", async () => {
  const group = hango.telegram.group();
  const [asker, other] = [(await hango.join()).in(group), (await hango.join()).in(group)];
  hango.model.queue({ text: ['Going', '…'], hold: never });
  asker.say(`@${hango.telegram.bot.username} go`);
  await group.next('Going');
  other.say('/new');
  await expect.poll(() => group.texts()).toContain('Stopped.');
});
