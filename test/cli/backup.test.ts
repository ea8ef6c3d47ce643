import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { basename, join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { backUpIfDue } from '../../src/app/daily-backup.ts';
import { markUnfinished } from '../../src/app/finish-restore.ts';
import { wordsIn } from '../../src/core/words/index.ts';
import { findClients } from '../../src/platform/postgres/binaries.ts';
import { type Hango, startHango } from '../support/hango.ts';
import { createDatabase, query, scratchDir } from '../support/postgres.ts';
import { gate } from '../support/scripted-model.ts';
import { runHango, startServer, stopAll } from '../support/server-process.ts';

let hango: Hango;
let file: string;
let cliRun: { session_id: string };
let unfinishedId: string;

const refusal = (words: RegExp) => ({ code: 1, stderr: expect.stringMatching(words) });
const EARLY = 'before the backup, tiếng Việt \\.';
const DONE = { code: 0, stderr: '' };

beforeAll(async () => {
  hango = await startHango({ cli: true });
  cliRun = await hango.admin.run({
    agent_id: await hango.agent('claude_cli'),
    input: EARLY,
  });
  await hango.admin.post('/v1/reminders', { text: 'Order the gift', in_minutes: 60, wake_up: true });
  await hango.sql('create schema other; create table other.kept ()');
  const held = gate();
  hango.model.queue(() => held.promise.then(() => 'late'));
  const unfinished = await hango.admin.start({ agent_id: await hango.agent() });
  unfinishedId = unfinished.id;
  const made = await runHango(['backup'], hango.env);
  held.open();
  await unfinished.finish();
  if (made.code !== 0) throw new Error(made.stderr);
  file = made.stdout.trim();
});
afterAll(async () => {
  await stopAll();
  await hango.stop();
});

test('a backup is private, and replaces no file', async () => {
  expect(fs.statSync(file).mode & 0o777).toBe(0o600);
  expect(fs.readdirSync(join(hango.dir, 'backups'))).toEqual([basename(file)]);
  expect(await runHango(['backup', file], hango.env)).toMatchObject(refusal(/already exists/));
});

test('neither a backup nor a restore of a bad file makes a cluster', async () => {
  const dir = scratchDir();
  const env = { ...hango.env, DATABASE_URL: undefined, HANGO_DATA_DIR: join(dir, 'data') };
  fs.writeFileSync(join(dir, 'cut'), fs.readFileSync(file).subarray(0, -40));
  fs.writeFileSync(join(dir, 'text'), 'select 1;');
  const pgDump = join(findClients(env, 15).at(-1)!, 'pg_dump');
  const dump = (name: string, url: string) => execFileSync(pgDump, ['-Fc', '-f', join(dir, name), url], { env: {} });
  const other = await createDatabase();
  dump('other', other);
  await query(other, 'create table hango_migrations as select 999 as version, 1 as name');
  dump('newer', other);
  const commands = [
    ['backup'],
    ...['absent', 'cut', 'text', 'other', 'newer'].map((name) => ['restore', join(dir, name)]),
  ];
  expect(await Promise.all(commands.map((args) => runHango(args, env)))).toMatchObject(
    [/no database in/, /ENOENT/, /not a whole/, /not a whole/, /something else/, /999.*Upgrade hango/].map(refusal),
  );
  expect(fs.existsSync(env.HANGO_DATA_DIR)).toBe(false);
});

test('after a restore, unfinished runs have failed and the CLI knows no later turn', async () => {
  const say = (input: string) => hango.admin.run({ session_id: cliRun.session_id, input });
  await say('after the backup');
  expect(await runHango(['restore', '--replace', file], hango.env)).toMatchObject(refusal(/Stop every node/));
  await hango.restart({}, async () => {
    expect(await runHango(['restore', file], hango.env)).toMatchObject(refusal(/--replace/));
    await hango.sql('create table recipes ()');
    expect(await runHango(['restore', '--replace', file], hango.env)).toMatchObject(refusal(/such as recipes/));
    await hango.sql('drop table recipes');
    const restored = await runHango(['restore', '--replace', file], hango.env);
    expect(restored).toMatchObject(DONE);
    expect(fs.existsSync(restored.stdout.match(/Saved the present data as (.*)/)![1])).toBe(true);
  });
  const { status, error } = await hango.admin.get(`/v1/runs/${unfinishedId}`);
  expect([status, error.code]).toEqual(['failed', 'restored_from_backup']);
  expect(await say('and now?')).toMatchObject({ status: 'succeeded' });
  const { transcript } = hango.model.requests.at(-1)!;
  expect(transcript).toContain(JSON.stringify(EARLY));
  expect(transcript).not.toContain('after the backup');
});

test('a wake-up that came due before a restore is not played again', async () => {
  await hango.restart({}, () => hango.sql(`update reminders set due_at = now(); ${markUnfinished(undefined)}`));
  await expect.poll(async () => (await hango.admin.get('/v1/notifications')).data[0]?.text).toContain('Order the gift');
  expect(await hango.sql(`select from runs where origin = 'wakeup'`)).toEqual([]);
  await hango.sql('delete from deliveries');
});

test('a plain role restores into its own database, wholly or not at all', async () => {
  const role = `role_${randomUUID().slice(0, 8)}`;
  await hango.sql(`create role ${role} login`);
  const url = new URL(await createDatabase(`owner ${role}`));
  url.username = role;
  const env = { ...hango.env, DATABASE_URL: url.href };
  const tables = () => query(url.href, `select distinct tableowner from pg_tables where schemaname = 'public'`);
  await query(url.href, 'create sequence runs_queue');
  expect(await runHango(['restore', file], env)).toMatchObject(refusal(/Nothing was restored.*runs_queue/));
  expect(await tables()).toEqual([]);
  await query(url.href, 'drop sequence runs_queue');
  expect(await runHango(['restore', file], env)).toMatchObject(DONE);
  expect(await tables()).toEqual([{ tableowner: role }]);
});

test('the private cluster is restored when its programs are gone, and backed up running or not', async () => {
  const dir = scratchDir();
  const env = { ...hango.env, DATABASE_URL: undefined, HANGO_DATA_DIR: dir, HANGO_CLAUDE_CLI_ENABLED: 'false' };
  fs.mkdirSync(join(dir, 'postgres'));
  fs.writeFileSync(join(dir, 'postgres/PG_VERSION'), '9\n');
  const restored = await runHango(['restore', '--replace', file], env);
  expect(restored).toMatchObject(DONE);
  expect(fs.readdirSync(restored.stdout.match(/old cluster is in (\S+)\. /)![1])).toEqual(['PG_VERSION']);
  expect(await runHango(['backup'], env)).toMatchObject(DONE);
  expect(fs.existsSync(join(dir, 'postgres/postmaster.pid'))).toBe(false);

  const server = await startServer(env);
  expect(await Promise.all([runHango(['backup'], env), runHango(['restore', '--replace', file], env)])).toMatchObject([
    DONE,
    refusal(/Stop it first/),
  ]);
  const headers = { authorization: `Bearer ${hango.admin.key}` };
  expect((await fetch(`${server.url}/v1/runs/${unfinishedId}`, { headers })).status).toBe(200);
});

test('daily backups keep seven, lose none to a failure, and tell of each outage once', async () => {
  const { services } = hango.app();
  const dataDir = scratchDir();
  const folder = join(dataDir, 'backups');
  const look = (url = hango.env.DATABASE_URL!) =>
    backUpIfDue({ ...services, config: { ...services.config, dataDir } }, url, new AbortController().signal);
  const notices = async () => (await hango.admin.get('/v1/notifications')).data.map(({ text }) => text);
  const old = Array.from({ length: 8 }, (_, day) => `daily-2020-01-0${day + 1}.dump`);
  fs.mkdirSync(folder);
  for (const name of [...old, `${old[0]}.ab.partial`, 'mine.dump']) fs.writeFileSync(join(folder, name), '');
  const broken = await createDatabase();

  await look(broken);
  await look(broken);
  expect(fs.readdirSync(folder)).toEqual([...old, 'mine.dump']);
  expect(await notices()).toEqual([wordsIn('en').alerts.backup_failed]);

  await look();
  await look(broken);
  const kept = fs.readdirSync(folder);
  expect(kept).toEqual([...old.slice(2), expect.stringMatching(/^daily-.*dump$/), 'mine.dump']);
  expect(await notices()).toHaveLength(1);

  fs.rmSync(join(folder, kept[6]));
  await look(broken);
  expect(await notices()).toHaveLength(2);
});
