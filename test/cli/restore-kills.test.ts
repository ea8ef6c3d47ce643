import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { connect } from '../../src/platform/db/connection.ts';
import { claimDataDir, startCluster } from '../../src/platform/postgres/cluster.ts';
import { createLog } from '../../src/platform/telemetry/log.ts';
import { type Hango, startHango } from '../support/hango.ts';
import { query, scratchDir } from '../support/postgres.ts';
import { runHango, spawnHango, stopAll } from '../support/server-process.ts';

const log = await createLog('silent');
const ASIDE = 'postgres.old-2020-01-02T000000000Z';
const EARLIER_ASIDE = 'postgres.old-2020-01-01T000000000Z';

let hango: Hango;
let file: string;

const entries = (dir: string) => fs.readdirSync(dir).filter((name) => name !== 'postgres.log');
const privateEnv = (dir: string) => ({ ...hango.env, DATABASE_URL: undefined, HANGO_DATA_DIR: dir });

beforeAll(async () => {
  hango = await startHango();
  file = (await runHango(['backup'], hango.env)).stdout.trim();
});
afterAll(async () => {
  await stopAll();
  await hango.stop();
});

test.each([
  ['while initdb runs', { postgres: 'old', 'incoming.new': 'half' }, 'old', []],
  ['while the backup loads', { postgres: 'old', incoming: 'half' }, 'old', []],
  ['while a first restore loads', { [EARLIER_ASIDE]: 'older', incoming: 'half' }, undefined, ['older']],
  ['once the new cluster is whole', { postgres: 'old', restored: 'new' }, 'new', ['old']],
  ['between the two renames', { [ASIDE]: 'old', restored: 'new' }, 'new', ['old']],
  ['after the renames', { [ASIDE]: 'old', postgres: 'new' }, 'new', ['old']],
  ['in 0.1.0, while initdb runs', { postgres: 'old', 'restoring.new': 'half' }, 'old', []],
  ['in 0.1.0, while the backup loads', { postgres: 'old', restoring: 'half' }, 'old', []],
  ['in 0.1.0, between the renames', { [EARLIER_ASIDE]: 'older', [ASIDE]: 'old', restoring: 'new' }, 'old', ['older']],
])('a restore killed %s is finished or undone', async (_, folders, current, kept) => {
  const dir = scratchDir();
  for (const [name, mark] of Object.entries(folders)) {
    fs.mkdirSync(join(dir, name));
    fs.writeFileSync(join(dir, name, 'mark'), mark);
  }
  fs.closeSync(await claimDataDir(dir));
  const found = entries(dir).map((name) => [name.split('-')[0], fs.readFileSync(join(dir, name, 'mark'), 'utf8')]);
  expect(found).toEqual([...(current ? [['postgres', current]] : []), ...kept.map((mark) => ['postgres.old', mark])]);
});

test('a host command clears up after a first restore that was killed', async () => {
  const dir = scratchDir();
  fs.mkdirSync(join(dir, 'incoming'));
  expect((await runHango(['backup'], privateEnv(dir))).stderr).toContain('There is no database');
  expect(entries(dir)).toEqual([]);
});

describe('on a real cluster', () => {
  const dir = scratchDir();
  const people = async () => {
    const cluster = await startCluster(dir, process.env, log);
    return query(cluster.url, 'select name from users').finally(() => cluster.stop());
  };
  const folders = () => entries(dir).filter((name) => name !== 'backups');

  beforeAll(async () => {
    const { code, stderr } = await runHango(['restore', file], privateEnv(dir));
    if (code !== 0) throw new Error(stderr);
  });

  test('the next start and a host command both finish a swap', async () => {
    fs.renameSync(join(dir, 'postgres'), join(dir, 'restored'));
    expect(await people()).toEqual([{ name: 'Admin' }]);
    fs.renameSync(join(dir, 'postgres'), join(dir, 'restored'));
    expect(await runHango(['backup'], privateEnv(dir))).toMatchObject({ code: 0 });
    expect(folders()).toEqual(['postgres']);
  });

  test('SIGKILL while the new cluster runs leaves the old data, and no folder or server', async () => {
    const restoring = spawnHango(['restore', '--replace', file], privateEnv(dir));
    const socket = join(dir, 'incoming/.s.PGSQL.5432');
    await expect.poll(() => fs.existsSync(socket), { interval: 2 }).toBe(true);
    await restoring.kill();
    const pid = Number.parseInt(fs.readFileSync(join(dir, 'incoming/postmaster.pid'), 'utf8'), 10);
    expect(await people()).toEqual([{ name: 'Admin' }]);
    expect(folders()).toEqual(['postgres']);
    // Nothing may be there to reap it.
    const state = () => execFileSync('sh', ['-c', `ps -o stat= -p ${pid} || true`], { encoding: 'utf8' });
    await expect.poll(state).toMatch(/^(Z|$)/);
  });
});

describe('a backup', () => {
  /** Starts a backup into `folder` that cannot end until `release`. */
  async function heldBackup(folder: string) {
    const holder = await connect(hango.env.DATABASE_URL!);
    await holder.query('begin; lock table memory_terms');
    const backup = spawnHango(['backup', join(folder, 'held.dump')], hango.env);
    const waiting = `select from pg_locks where not granted and relation = 'memory_terms'::regclass`;
    await expect.poll(() => hango.sql(waiting)).toHaveLength(1);
    return { ...backup, release: () => holder.end() };
  }

  test('that is killed leaves no file', async () => {
    const folder = scratchDir();
    const backup = await heldBackup(folder);
    expect(entries(folder)).toHaveLength(1);
    await backup.kill();
    await backup.release();
    await expect.poll(() => entries(folder)).toEqual([]);
  });

  test("removes what a power cut left in its folder, and nobody else's file", async () => {
    const folder = scratchDir();
    for (const name of ['cut.dump.0123abcd.partial', 'film.mp4.partial']) fs.writeFileSync(join(folder, name), 'x');
    const backup = await heldBackup(folder);
    await backup.release();
    expect(await backup.exited).toMatchObject({ code: 0 });
    expect(entries(folder)).toEqual(['film.mp4.partial', 'held.dump']);
  });

  test('that is being written outlasts the clearing up at a start', async () => {
    const dir = scratchDir();
    const folder = join(dir, 'backups');
    const backup = await heldBackup(folder);
    fs.writeFileSync(join(folder, 'hango-2020.dump.0123abcd.partial'), 'x');
    fs.closeSync(await claimDataDir(dir));
    await backup.release();
    expect(await backup.exited).toMatchObject({ code: 0 });
    expect(entries(folder)).toEqual(['held.dump']);
  });
});
