import { afterAll, beforeAll, expect, test } from 'vitest';
import { gate } from '../../support/scripted-model.ts';
import { startTelegramHango, type TelegramHango } from '../../support/telegram.ts';
import { readiness, settled } from './rig.ts';

let hango: TelegramHango;
let an: Awaited<ReturnType<TelegramHango['join']>>;

beforeAll(async () => {
  hango = await startTelegramHango();
  an = await hango.join('An');
});
afterAll(() => hango.stop());

const health = () => expect.poll(() => readiness(hango.url()));

test.each([
  [409, /^503 conflict/],
  [401, /^503 token rejected/],
  [502, /^503 unreachable/],
  [0, /^503 unreachable/],
])('a poll that fails twice with %i shows in /readyz, leaks no token, and recovers', async (status, shown) => {
  const { telegram } = hango;
  const failed = telegram.fail('getUpdates', { status, description: `Failed: /bot${telegram.token}/`, times: 2 });
  const third = telegram.hold('getUpdates');
  an.say('/help');
  await Promise.all([failed, third.reached]);
  expect(await readiness(hango.url())).toMatch(shown);
  third.release();
  await health().toBe('200 ok');
  await an.ask('hello', /^ok$/);
  expect(JSON.stringify(hango.logs)).not.toContain(telegram.token);
});

test('starts and serves while Telegram is down, and removes an old webhook when it is back', async () => {
  await hango.restart({}, () => hango.telegram.down());
  await health().toBe('503 unreachable');
  expect(await hango.admin.post(`/v1/users/${hango.ownerId}/invites`)).toMatchObject({ url: null });
  hango.telegram.settings.webhook = true;
  hango.telegram.up();
  await an.ask('hello', /^ok$/);
  await health().toBe('200 ok');
});

test('knows a repeat by its id, takes a lower id as new, and keeps only recent ids', async () => {
  const { telegram, model } = hango;
  model.reset();
  const message = { message_id: 1, date: 1, chat: { id: an.id, type: 'private' }, from: an.user, text: 'once' };
  for (const update_id of [7, 7, 3]) {
    telegram.push({ update_id, message });
    await settled(hango, telegram);
  }
  expect(model.requests).toHaveLength(2);
  await hango.sql(`update telegram_inbox set received_at = now() - interval '3 days' where update_id <> 3`);
  await hango.restart();
  await expect.poll(() => hango.sql('select update_id::int from telegram_inbox')).toEqual([{ update_id: 3 }]);
});

test('a drain takes nothing new, but sends the answer that finishes meanwhile', async () => {
  await hango.restart({ HANGO_DRAIN_TIMEOUT: '10s' });
  const rest = gate();
  hango.model.queue({ text: ['Last', ' words'], hold: rest.promise });
  an.say('hello');
  await an.nextDraft('Last');
  const restarted = hango.restart({}, () => {
    expect(an.texts().at(-1)).toBe('Last words');
    expect(hango.telegram.pending()).toHaveLength(1);
  });
  await health().toMatch(/^503/);
  const answered = an.ask('meanwhile', /^ok$/);
  rest.open();
  await Promise.all([restarted, answered]);
});

test('of two nodes one polls, both are ready and make links, and a drain hands over', async () => {
  const { telegram } = hango;
  await health().toBe('200 ok');
  const from = telegram.calls().length;
  const other = await hango.startNode();
  expect(await other.telegram?.inviteUrl('code')).toContain('?start=code');
  await an.ask('one', /^ok$/);
  expect(await readiness(other.url)).toBe('200 ok');
  await hango.app().stop();
  await an.ask('two', /^ok$/);
  await other.stop();
  expect(await hango.sql('select from leaders')).toEqual([]);
  expect(
    telegram
      .calls()
      .slice(from)
      .filter(({ status }) => status === 409),
  ).toEqual([]);
});
