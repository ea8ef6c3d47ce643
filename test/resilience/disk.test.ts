import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { join, resolve } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { checkDatabase } from '../../src/cli/doctor/database.ts';
import { parseConfig } from '../../src/platform/config/config.ts';
import type { Client } from '../support/client.ts';
import { query, scratchDir } from '../support/postgres.ts';
import { agentOn, createStage } from './stage.ts';

const MB = 1e6;
const GB = 1e9;

/** Only root can mount a small file system, so the kernel's answer about free space is a stand-in. */
function setDisk(free: number, size: number): void {
  const stats = {
    type: 0,
    bsize: 1000,
    blocks: size / 1000,
    bfree: free / 1000,
    bavail: free / 1000,
    files: 0,
    ffree: 0,
  };
  vi.spyOn(fs, 'statfsSync').mockReturnValue(stats);
  syncBuiltinESMExports();
}
afterEach(() => {
  vi.restoreAllMocks();
  syncBuiltinESMExports();
});

const readiness = (node: Client) => node.request('GET', '/readyz');
const refusal = (words: RegExp) => ({
  status: 503,
  body: { error: { code: 'unavailable', message: expect.stringMatching(words) } },
});

test('admins are warned once of a disk that fills, and again after it was mended; /readyz tells', async (context) => {
  const stage = await createStage(context.onTestFinished);
  setDisk(20 * GB, 4000 * GB);
  const node = await stage.node();
  await node.post('/v1/users', { name: 'Member' });
  const warnings = async () =>
    (await stage.sql('select payload from deliveries order by seq')).map(({ payload }) => payload.text);
  expect(await readiness(node)).toMatchObject({ status: 200, body: { checks: { disk: 'ok' } } });

  setDisk(500 * MB, 4000 * GB);
  expect(await readiness(node)).toMatchObject({ status: 200, body: { checks: { disk: 'nearly full' } } });
  await expect.poll(warnings).toEqual([expect.stringContaining('nearly full (500 MB left)')]);
  setDisk(0, 4000 * GB);
  expect(await readiness(node)).toMatchObject({ status: 503, body: { checks: { disk: 'full' } } });
  await node.app.stop();
  const restarted = await stage.node({ HANGO_DATA_DIR: node.app.services.config.dataDir });

  setDisk(20 * GB, 4000 * GB);
  expect((await readiness(restarted)).status).toBe(200);
  await expect.poll(() => stage.sql('select from told')).toEqual([]);
  expect(await warnings()).toHaveLength(1);
  setDisk(1.5 * GB, 4000 * GB);
  await readiness(restarted);
  await expect.poll(warnings).toEqual([expect.any(String), expect.stringContaining('(1.5 GB left)')]);
});

test.each([
  [5 * GB, 8000 * GB, 'ok'],
  [400 * MB, 1 * GB, 'ok'],
  [1 * GB, 32 * GB, 'failed'],
  [50 * MB, 200 * MB, 'failed'],
])('with %d bytes free of %d, doctor finds the disk %s', async (free, size, status) => {
  setDisk(free, size);
  const config = parseConfig({ PATH: process.env.PATH, HANGO_DATA_DIR: scratchDir() });
  expect(await checkDatabase(config)).toMatchObject({ status });
});

test('a read-only database shows in /readyz and in refusals, and a run outlasts it', async (context) => {
  const stage = await createStage(context.onTestFinished);
  const node = await stage.node();
  const run = await stage.halfway(node);
  const name = new URL(stage.env.DATABASE_URL as string).pathname.slice(1);
  const setReadOnly = (on: boolean) =>
    query(
      process.env.HANGO_TEST_CLUSTER_URL as string,
      `alter database ${name} set default_transaction_read_only = ${on}`,
    );
  await setReadOnly(true);
  await stage.sql(`select pg_terminate_backend(pid, 5000) from pg_stat_activity
    where datname = current_database() and application_name = 'hango'`);
  run.release();

  await expect.poll(() => readiness(node)).toMatchObject({ status: 503, body: { checks: { database: 'read-only' } } });
  expect(await node.request('POST', '/v1/runs', { session_id: run.sessionId, input: 'more' })).toMatchObject(
    refusal(/read-only/),
  );
  await setReadOnly(false);
  expect(await run.finish()).toMatchObject({ status: 'succeeded', text: 'Half done' });
  await expect.poll(async () => (await readiness(node)).status).toBe(200);
});

test('a database that has no room shows in /readyz and in refusals, until it has', async (context) => {
  const stage = await createStage(context.onTestFinished);
  const node = await stage.node();
  const request = { agent_id: await agentOn(node), input: 'hi' };
  await stage.sql(`
    create function no_room() returns trigger language plpgsql as $$ begin raise disk_full; end $$;
    create trigger no_room before insert on runs for each row execute function no_room()`);
  expect(await node.request('POST', '/v1/runs', request)).toMatchObject(refusal(/disk is full/));
  expect(await readiness(node)).toMatchObject({ status: 503, body: { checks: { database: 'out of space' } } });
  await stage.sql('drop trigger no_room on runs');
  expect(await node.run(request)).toMatchObject({ status: 'succeeded' });
  await expect.poll(async () => (await readiness(node)).status, { interval: 200 }).toBe(200);
});

test('a log that cannot be written does not end the server', async (context) => {
  const { env, dir } = await createStage(context.onTestFinished);
  fs.writeFileSync(join(dir, 'log'), '');
  const readOnly = fs.openSync(join(dir, 'log'), 'r');
  const server = spawn(process.execPath, [resolve('dist/main.js'), 'serve'], {
    env,
    cwd: dir,
    stdio: ['ignore', 'pipe', readOnly],
  });
  fs.closeSync(readOnly);
  context.onTestFinished(() => void server.kill('SIGKILL'));
  await once(server.stdout!, 'data');
  // A drain starts with a line in the log.
  server.kill('SIGTERM');
  expect(await once(server, 'exit')).toEqual([0, null]);
});
