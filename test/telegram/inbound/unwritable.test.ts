import { afterAll, beforeAll, expect, test } from 'vitest';
import { wordsIn } from '../../../src/core/words/index.ts';
import { connect } from '../../../src/platform/db/connection.ts';
import { startTelegramHango, type TelegramHango } from '../../support/telegram.ts';
import { readiness, settled } from './rig.ts';

const NO_ROOM = 'create function no_room() returns trigger language plpgsql as $$ begin raise disk_full; end $$';
const OTHER_NODE = crypto.randomUUID();

let hango: TelegramHango;

beforeAll(async () => {
  hango = await startTelegramHango();
});
afterAll(() => hango.stop());

test('while the disk is full, each sender is told once, and is answered when there is room', async () => {
  const [an, binh] = [await hango.join('An'), await hango.join('Binh', {}, { language_code: 'vi' })];
  await settled(hango, hango.telegram);
  await hango.sql(`${NO_ROOM};
    create trigger no_room before insert on telegram_inbox for each row execute function no_room()`);
  expect((await an.ask('first')).text).toBe(wordsIn('en').failures.database_unwritable);

  // Now the node loses its lead too.
  await hango.sql('create trigger no_room before insert on leaders for each row execute function no_room()');
  await expect.poll(() => readiness(hango.url())).toBe('503 connecting');
  an.say('second');
  expect((await binh.ask('third')).text).toBe(wordsIn('vi').failures.database_unwritable);

  await hango.sql('drop function no_room cascade');
  expect([(await an.next()).text, (await binh.next()).text]).toEqual(['ok', 'ok']);
  await settled(hango, hango.telegram);
  expect(hango.model.requests.map(({ lastUserText }) => lastUserText).join()).toContain('second');
});

test('so is one whose message found room, when its run does not', async () => {
  const chi = await hango.join('Chi');
  await hango.sql(`${NO_ROOM}; create trigger no_room before insert on runs for each row execute function no_room()`);
  expect((await chi.ask('hello')).text).toBe(wordsIn('en').failures.database_unwritable);
  await hango.sql('drop function no_room cascade');
  expect((await chi.next()).text).toBe('ok');
});

test('a node is not ready until it knows whether it leads, and is ready when another does', async () => {
  const holder = await connect(hango.env.DATABASE_URL as string);
  await hango.restart({}, async () => {
    await holder.query(`select pg_advisory_lock(hashtextextended('${OTHER_NODE}', 0))`);
    await holder.query(`begin; insert into leaders (role, node_id, lease_until)
      values ('telegram', '${OTHER_NODE}', now() + interval '1 hour')`);
  });
  expect(await readiness(hango.url())).toBe('503 connecting');
  await holder.query('commit');
  await expect.poll(() => readiness(hango.url())).toBe('200 ok');
  await holder.end();
});
