import { afterAll, beforeAll, expect, test } from 'vitest';
import { type Hango, startHango } from '../support/hango.ts';
import { never } from '../support/probe-tools.ts';

let hango: Hango;
beforeAll(async () => {
  hango = await startHango();
  // A `now()` that comes before PostgreSQL's own in the search path is a clock that the tests can set.
  await hango.restart({}, () =>
    hango.sql(`
      create table clock as select interval '0' as error;
      create function public.now() returns timestamptz language sql stable as 'select pg_catalog.now() + error from clock';
      do $$ begin execute format('alter database %I set search_path = public, pg_catalog', current_database()); end $$`),
  );
});
afterAll(() => hango.stop());

const setClock = (error: string) => hango.sql(`update clock set error = '${error}'`);

test.each([
  ['ahead', '1 year', 1],
  ['behind', '-1 year', 0],
])('a daily reminder is due as before once the clock has been a year %s', async (name, error, fired) => {
  const member = await hango.member({ name, timezone: 'UTC' });
  const cron = `0 ${(new Date().getUTCHours() + 12) % 24} * * *`;
  const { id, due_at } = await member.post('/v1/reminders', { text: 'Pills', cron });
  const dueAt = async () => (await member.get('/v1/reminders')).data[0].due_at;
  await setClock(error);
  await expect.poll(dueAt).not.toBe(due_at);
  await setClock('0');
  await expect.poll(dueAt).toBe(due_at);
  expect((await member.get('/v1/notifications')).data).toHaveLength(fired);
  await member.delete(`/v1/reminders/${id}`);
});

test('a lease still ends after the clock was set back to before PostgreSQL started', async () => {
  await setClock('-1 year');
  const started = hango.model.nextRequest();
  hango.model.queue(() => never, 'Taken over.');
  const { id } = await hango.admin.start({ agent_id: await hango.agent() });
  await started;
  await hango.sql(`update runs set attempt = attempt + 1, lease_until = now() where id = '${id}'`);
  await expect.poll(async () => (await hango.admin.get(`/v1/runs/${id}`)).output).toBe('Taken over.');
});
