import pg from 'pg';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { createWorld } from '../../support/hango.ts';
import { type Server, startServer, stopAll } from '../../support/server-process.ts';
import { type Person, PIXEL, startTelegramApi, type TelegramApi } from '../../support/telegram-api.ts';
import { readiness, settled } from './rig.ts';

const LINK = /https:\/\/t\.me\/\w+\?start=(\S+)/;
let telegram: TelegramApi;
let world: Awaited<ReturnType<typeof createWorld>>;
let server: Server;
let an: Person;
let shown = 0;

beforeAll(async () => {
  telegram = await startTelegramApi();
  world = await createWorld({ env: telegram.env });
  telegram.down();
  server = await startServer(world.env);
  telegram.up();
  // The link that a start prints, late if Telegram was down, lets the admin in.
  const [, code] = await server.line(LINK);
  an = telegram.person('An');
  await an.ask(`/start ${code}`, 'Hello, An!');
});
beforeEach(async () => {
  await settled(world, telegram);
  world.model.reset();
  shown = an.texts().length;
});
afterAll(async () => {
  await stopAll();
  await Promise.all([telegram.close(), world.model.close()]);
});

async function expectAnsweredOnce(text: string) {
  await settled(world, telegram);
  expect(world.model.requests.map(({ transcript }) => transcript.split(text).length - 1)).toEqual([1]);
  expect(an.texts().slice(shown)).toEqual(['ok']);
}

/** Kills the server while the first statement of its that writes to `table` waits. */
async function killWriting(table: string, cause: () => unknown, meanwhile: () => unknown) {
  const locker = new pg.Client(world.env.DATABASE_URL);
  await locker.connect();
  await locker.query(`begin; lock ${table} in share mode`);
  cause();
  const waiting = `from pg_locks where relation = '${table}'::regclass and not granted
    and database = (select oid from pg_database where datname = current_database())`;
  await expect.poll(() => world.sql(`select ${waiting}`)).not.toEqual([]);
  await meanwhile();
  await server.kill();
  // Or the statement would go through once the lock is free.
  await world.sql(`select pg_terminate_backend(pid, 5000) ${waiting}`);
  await locker.end();
  server = await startServer(world.env);
}

test('kill -9 between fetch and commit', async () => {
  await killWriting(
    'telegram_inbox',
    () => an.say('fetched'),
    () => expect(telegram.pending()).toHaveLength(1),
  );
  await expectAnsweredOnce('fetched');
  expect(server.stdout()).not.toMatch(LINK);
});

test('kill -9 after the commit, before Telegram is told and before handling', async () => {
  const download = telegram.hold('download');
  const acknowledgement = telegram.hold(({ params }) => params.offset);
  an.photo(PIXEL, { caption: 'committed' });
  await Promise.all([download.reached, acknowledgement.reached]);
  await server.kill();
  server = await startServer(world.env);
  await expectAnsweredOnce('committed');
});

test('kill -9 inside the handling of an update that Telegram no longer has', async () => {
  await killWriting('files', () => an.photo(PIXEL, { caption: 'halfway' }), telegram.confirmed);
  await expectAnsweredOnce('halfway');
});

test('another node takes over from a frozen leader, and that one again when the other is killed', async () => {
  const other = await startServer(world.env);
  const download = telegram.hold('download');
  an.photo(PIXEL, { caption: 'frozen' });
  await download.reached;
  process.kill(server.pid, 'SIGSTOP');
  try {
    await expectAnsweredOnce('frozen');
  } finally {
    download.release();
    process.kill(server.pid, 'SIGCONT');
  }
  for (const { url } of [server, other]) await expect.poll(() => readiness(url)).toBe('200 ok');
  await expectAnsweredOnce('frozen');

  // No lease runs out for an hour, so only the holder's being gone can free it.
  await other.kill();
  await world.sql(`update leaders set lease_until = now() + interval '1 hour'`);
  await an.ask('killed', 'ok');
  expect(world.model.requests).toHaveLength(2);
});

test('an update that another node has handled meanwhile is not handled again', async () => {
  const download = telegram.hold('download');
  an.photo(PIXEL, { caption: 'taken' });
  await download.reached;
  await world.sql('update telegram_inbox set arrival = null');
  download.release();
  await an.ask('next', 'ok');
  expect(world.model.requests.map(({ transcript }) => transcript.includes('taken'))).toEqual([false]);
});
