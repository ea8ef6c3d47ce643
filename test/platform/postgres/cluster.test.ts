import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pino } from 'pino';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { startCluster } from '../../../src/platform/postgres/cluster.ts';
import { query, scratchDir } from '../../support/postgres.ts';

const log = pino({ level: 'silent' });

async function start(dataDir) {
  const cluster = await startCluster(dataDir, process.env, log);
  onTestFinished(() => cluster.stop());
  return cluster;
}

function startElsewhere(dataDir) {
  const args = ['--import', 'tsx', 'test/platform/postgres/cluster-holder.ts', dataDir];
  const child = spawn(process.execPath, args, { stdio: ['ignore', 'pipe', 'inherit'] });
  onTestFinished(() => void child.kill('SIGKILL'));
  return { kill: () => child.kill('SIGKILL'), ready: once(child.stdout, 'data') };
}

describe('an existing cluster', () => {
  const dataDir = join(scratchDir(), 'data');
  const folder = join(dataDir, 'postgres');
  const pidFile = join(folder, 'postmaster.pid');
  const serverPid = () => Number.parseInt(readFileSync(pidFile, 'utf8'), 10);
  const kept = (url) => query(url, 'select note from kept');
  const KEPT = [{ note: 'Việt' }];

  beforeAll(async () => {
    const cluster = await startCluster(dataDir, process.env, log);
    await query(cluster.url, `create table kept as select 'Việt' as note`);
    await cluster.stop();
  });

  test('is private, durable, unprivileged and keeps content out of its log', async () => {
    const { url } = await start(dataDir);
    expect(await query(url, 'show fsync')).toEqual([{ fsync: 'on' }]);
    expect(await query(url, 'show listen_addresses')).toEqual([{ listen_addresses: '' }]);
    expect(await query(url, `select lower('VIỆT') as note`)).toEqual([{ note: 'việt' }]);
    for (const path of [dataDir, folder, join(folder, '.s.PGSQL.5432')]) expect(statSync(path).mode & 0o77).toBe(0);
    expect(statSync(pidFile).uid).not.toBe(0);
    await expect(query(url, `select 'a secret'::int`)).rejects.toThrow('a secret');
    expect(readFileSync(join(dataDir, 'postgres.log'), 'utf8')).not.toContain('a secret');
  });

  test('stops cleanly, also with a client still connected', async () => {
    const cluster = await start(dataDir);
    const busy = query(cluster.url, 'select pg_sleep(60)').catch(() => 'cut off');
    await cluster.stop();
    expect(await busy).toBe('cut off');
    expect(existsSync(pidFile)).toBe(false);
  });

  test('refuses a second hango and leaves the first one running', async () => {
    const { url } = await start(dataDir);
    const pid = serverPid();
    await expect(start(dataDir)).rejects.toThrow(/Another hango is running.*HANGO_DATA_DIR/);
    expect(await kept(url)).toEqual(KEPT);
    expect(serverPid()).toBe(pid);
  });

  test('is adopted right after hango is killed, then restarted when it dies, then stopped', async () => {
    const other = startElsewhere(dataDir);
    await other.ready;
    const pid = serverPid();
    other.kill();
    const cluster = await start(dataDir);
    expect(serverPid()).toBe(pid);

    process.kill(pid, 'SIGKILL');
    await expect.poll(serverPid).not.toBe(pid);
    await expect.poll(() => kept(cluster.url)).toEqual(KEPT);
    await cluster.stop();
    expect(existsSync(pidFile)).toBe(false);
  });

  test('stays down when stopped in the middle of a restart', async () => {
    const cluster = await start(dataDir);
    const pid = serverPid();
    process.kill(pid, 'SIGKILL');
    await expect.poll(serverPid, { interval: 1 }).not.toBe(pid);
    await cluster.stop();
    await expect(kept(cluster.url)).rejects.toThrow(/ENOENT|ECONNREFUSED/);
  });

  test('recovers when both were killed and another process has the old pid', async () => {
    const other = startElsewhere(dataDir);
    await other.ready;
    const pid = serverPid();
    other.kill();
    process.kill(pid, 'SIGKILL');
    const { uid, gid } = statSync(folder);
    const bystander = spawn('sleep', ['60'], { uid, gid, cwd: '/' });
    onTestFinished(() => void bystander.kill());
    for (const file of [pidFile, join(folder, '.s.PGSQL.5432.lock')]) {
      writeFileSync(file, readFileSync(file, 'utf8').replace(String(pid), String(bystander.pid)));
    }

    const cluster = await start(dataDir);
    expect(await kept(cluster.url)).toEqual(KEPT);
    await cluster.stop();
    expect(bystander.signalCode).toBeNull();
  });

  test.each([
    ['PG_VERSION', '99\n', /made by PostgreSQL 99.*Install it with/],
    ['PG_VERSION', '', /holds no PostgreSQL cluster/],
    ['postgresql.auto.conf', 'nonsense = 1\n', /unrecognized configuration parameter.*postgres\.log/s],
  ])('with a wrong %s, says why it cannot start and starts once that is mended', async (name, content, message) => {
    const file = join(folder, name);
    const original = readFileSync(file);
    writeFileSync(file, content);
    const refusal = await start(dataDir).catch((error) => error.message);
    writeFileSync(file, original);
    expect(refusal).toMatch(message);
    expect(await kept((await start(dataDir)).url)).toEqual(KEPT);
  });

  test.each(['a b', 'a,b', `100% "Việt's" $x`, 'long'.repeat(40)])('works when moved to %s', async (name) => {
    const moved = join(dirname(dataDir), name);
    renameSync(dataDir, moved);
    onTestFinished(() => renameSync(moved, dataDir));
    expect(await kept((await start(moved)).url)).toEqual(KEPT);
  });
});

test('a first start that was killed midway is made again, in an awkward folder', async () => {
  const dataDir = join(scratchDir(), `a "b", $c's`, 'long'.repeat(30));
  const other = startElsewhere(dataDir);
  await expect.poll(() => existsSync(join(dataDir, 'postgres.new', 'PG_VERSION'))).toBe(true);
  other.kill();
  expect(await query((await start(dataDir)).url, 'select 1 as one')).toEqual([{ one: 1 }]);
  expect(existsSync(join(dataDir, 'postgres.new'))).toBe(false);
});

test('a data folder that cannot be made names the setting', async () => {
  const file = join(scratchDir(), 'file');
  writeFileSync(file, '');
  await expect(start(file)).rejects.toThrow('Set HANGO_DATA_DIR');
});
