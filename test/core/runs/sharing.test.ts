import { afterAll, beforeAll, expect, test } from 'vitest';
import { startTelegramHango, type TelegramHango } from '../../support/telegram.ts';

let hango: TelegramHango;
beforeAll(async () => {
  hango = await startTelegramHango();
});
afterAll(() => hango.stop());

const shared = { provider: 'anthropic', model: 'claude-haiku-5-5', visibility: 'tenant' };

test("a removed person's shared memories stay, for an admin to remove, and their own go", async () => {
  const [leaver, other] = [await hango.member({ name: 'Leaver' }), await hango.member({ name: 'Stayer' })];
  const { id } = await leaver.post('/v1/memories', { text: 'The stopcock is under the sink', shared: true });
  await leaver.post('/v1/memories', { text: 'A diary' });
  await hango.admin.delete(`/v1/users/${leaver.id}`);
  expect((await other.get('/v1/memories?query=stopcock')).data).toMatchObject([{ id, shared: true, shared_by: null }]);
  expect((await other.request('DELETE', `/v1/memories/${id}`)).status).toBe(403);
  await hango.admin.delete(`/v1/memories/${id}`);
  expect(await hango.sql('select from memories')).toEqual([]);
});

test("a removed person's reminders in a group stay there, at nobody's cost", async () => {
  const [group, bot] = [hango.telegram.group(), `@${hango.telegram.bot.username}`];
  const [leaver, other] = [await hango.join('Mover'), await hango.join('Remainer')];
  await other.in(group).ask(`${bot} hello`, 'ok');
  hango.model.queue({ calls: [{ name: 'reminder_create', input: { text: 'Bins', in_minutes: 60, wake_up: true } }] });
  await leaver.in(group).ask(`${bot} remind us`, 'ok');
  await hango.admin.delete(`/v1/users/${leaver.userId}`);
  expect((await hango.admin.get('/v1/reminders')).data).toEqual([]);
  await hango.sql('update reminders set due_at = now()');
  await group.next('⏰ Bins');
});

test("an admin cannot make another's shared agent private, and gets one whose creator is gone", async () => {
  const member = await hango.member({ name: 'Maker' });
  const { id } = await member.post('/v1/agents', { name: 'cook', ...shared });
  const hide = () => hango.admin.request('PATCH', `/v1/agents/${id}`, { visibility: 'private' });
  expect(await hide()).toMatchObject({ status: 403, body: { error: { message: expect.stringContaining('creator') } } });
  await hango.admin.delete(`/v1/users/${member.id}`);
  expect((await hide()).status).toBe(200);
  expect(await hango.admin.get(`/v1/agents/${id}`)).toMatchObject({ visibility: 'private', created_by: hango.ownerId });
});
