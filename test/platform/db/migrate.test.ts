import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { checkServer } from '../../../src/platform/db/connection.ts';
import { migrate } from '../../../src/platform/db/migrate.ts';
import { createDatabase, query, scratchDir } from '../../support/postgres.ts';

const applied = (url) => query(url, 'select * from hango_migrations where version > 0 order by version');
const tables = (url) => query(url, `select tablename from pg_tables where schemaname = 'public'`);

test('nodes that start at once apply each migration once, and a later start changes nothing', async () => {
  const url = await createDatabase();
  await Promise.all([1, 2, 3, 4].map(() => migrate(url)));
  const first = await applied(url);
  expect(first).toHaveLength(readdirSync('migrations').length);
  await migrate(url);
  expect(await applied(url)).toEqual(first);
});

test('a migration that fails leaves nothing behind', async () => {
  const url = await createDatabase();
  await query(url, 'create table runs ()');
  await expect(migrate(url)).rejects.toThrow('"runs" already exists');
  expect(await tables(url)).toEqual([{ tablename: 'runs' }]);
});

test('refuses a database that a later release has migrated', async () => {
  const url = await createDatabase();
  await migrate(url);
  await query(url, 'insert into hango_migrations (version) values (999)');
  await expect(migrate(url)).rejects.toThrow(/version 999.*Upgrade hango/);
});

test('refuses a database that is not in UTF8', async () => {
  const url = await createDatabase(`encoding 'LATIN1' locale 'C'`);
  await expect(migrate(url)).rejects.toThrow(/LATIN1.*createdb -E UTF8/);
  expect(await tables(url)).toEqual([]);
});

test('refuses a server older than 15', () => {
  expect(() => checkServer({ major: 14, encoding: 'UTF8' })).toThrow(/PostgreSQL 14.*15 or later/);
});

test('tells a user without rights how to get them', async () => {
  const url = new URL(await createDatabase());
  url.username = `guest_${url.pathname.slice(1)}`;
  await query(await createDatabase(), `create role ${url.username} login`);
  await expect(migrate(url.href)).rejects.toThrow(/DATABASE_URL.*OWNER TO/);
});

test.each([
  ['nothing listens', () => `postgres://me:hunter2@localhost/db?host=${scratchDir()}`],
  ['the password breaks the URL', () => 'postgres://127.0.0.1:hunter2#x@127.0.0.1/db'],
  ['the database is missing', async () => (await createDatabase()).replace('@', ':hunter2@').replace('/test_', '/no_')],
])('names DATABASE_URL and never the password when %s', async (_, url) => {
  const error = await migrate(await url()).catch((thrown) => thrown);
  expect(error).toMatchObject({ code: 'database_unreachable', message: expect.stringContaining('DATABASE_URL') });
  expect(error.stack).not.toContain('hunter2');
});
