import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { test, vi } from 'vitest';
import { migrate } from '../../src/platform/db/migrate.ts';
import { startCluster } from '../../src/platform/postgres/cluster.ts';
import { createLog } from '../../src/platform/telemetry/log.ts';
import type { Client } from '../support/client.ts';
import { query, scratchDir } from '../support/postgres.ts';
import { spawnHango } from '../support/server-process.ts';
import { agentOn, createStage, finished } from './stage.ts';

// These mostly wait for hango's timeouts.
vi.setConfig({ maxConcurrency: 9, testTimeout: 60_000 });

const readiness = async (node: Client) => (await node.request('GET', '/readyz')).status;
const healed = (node: Client) => vi.waitUntil(async () => (await readiness(node)) === 200, 30_000);
const UNTOUCHED = [{ attempt: 1, crashes: 0 }];

test.concurrent('a crash and restart of PostgreSQL in mid-stream costs the run nothing', async ({
  expect,
  onTestFinished,
}) => {
  const dir = scratchDir();
  const cluster = await startCluster(dir, process.env, await createLog('silent'));
  onTestFinished(() => cluster.stop());
  const stage = await createStage(onTestFinished, { env: { DATABASE_URL: cluster.url } });
  const node = await stage.node();
  const run = await stage.halfway(node);
  process.kill(Number.parseInt(readFileSync(join(dir, 'postgres/postmaster.pid'), 'utf8'), 10), 'SIGQUIT');
  await expect.poll(() => node.app.services.bus.connected, { interval: 1 }).toBe(false);
  run.release();
  expect(await run.finish()).toMatchObject({ status: 'succeeded', text: 'Half done' });
  await healed(node);
  expect(await query(cluster.url, 'select attempt, crashes from runs')).toEqual(UNTOUCHED);
});

test.concurrent('an outage longer than a lease is told as such, and the first node back takes no run', async ({
  expect,
  onTestFinished,
}) => {
  const stage = await createStage(onTestFinished);
  const proxies = [await stage.proxy(), await stage.proxy()];
  const worker = await stage.node({ DATABASE_URL: proxies[0].url });
  const run = await stage.halfway(worker);
  const other = await stage.node({ DATABASE_URL: proxies[1].url });
  for (const proxy of proxies) proxy.drop();
  run.release();

  expect(await worker.request('GET', '/readyz')).toMatchObject({
    status: 503,
    body: { checks: { database: 'out of reach' } },
  });
  expect(await worker.request('POST', '/v1/runs', { session_id: run.sessionId, input: 'more' })).toMatchObject({
    status: 503,
    body: { error: { code: 'unavailable' } },
  });
  await expect.poll(() => stage.sql(`select from runs where lease_until < now()`), { interval: 250 }).toHaveLength(1);
  proxies[1].reopen();
  await healed(other);
  proxies[0].reopen();
  expect(await run.finish()).toMatchObject({ status: 'succeeded', text: 'Half done' });
  await healed(worker);
  expect(await stage.tries()).toEqual(UNTOUCHED);
});

test.concurrent('connections that go silent are replaced', async ({ expect, onTestFinished }) => {
  const stage = await createStage(onTestFinished);
  const proxy = await stage.proxy();
  const node = await stage.node({ DATABASE_URL: proxy.url });
  const run = await stage.halfway(node);
  // Fills the pool.
  await Promise.all(Array.from({ length: 32 }, () => node.get('/v1/runs')));
  proxy.hang();
  run.release();
  expect((await node.request('GET', '/readyz')).body.checks.database).toBe('not answering');
  proxy.reopen();
  expect(await run.finish()).toMatchObject({ status: 'succeeded', text: 'Half done' });
  await healed(node);
  expect((await node.run({ session_id: run.sessionId })).output).toBe('ok');
  expect(await stage.tries()).toEqual([...UNTOUCHED, ...UNTOUCHED]);
});

test.concurrent('a lost LISTEN comes back', async ({ expect, onTestFinished }) => {
  const stage = await createStage(onTestFinished);
  const [speaker, listener] = [await stage.node(), await stage.node()];
  const cut = await stage.sql(`select pg_terminate_backend(pid, 5000) from pg_stat_activity
    where datname = current_database() and application_name = 'hango bus'`);
  expect(cut).toHaveLength(2);
  const heard: string[] = [];
  listener.app.services.bus.on('run', (id) => heard.push(id));
  await expect
    .poll(() => {
      speaker.app.services.bus.publish('run', 'hint');
      return heard;
    })
    .toContain('hint');
  await healed(listener);
});

test.concurrent('a run whose claim was never heard of goes on, and no crash is counted', async ({
  expect,
  onTestFinished,
}) => {
  const stage = await createStage(onTestFinished);
  const node = await stage.node();
  const { id } = await node.run({ agent_id: await agentOn(node) });
  await stage.sql(`update runs set status = 'running', finished_at = null, lease_until = now()`);
  await expect.poll(() => stage.tries(), { interval: 250 }).toEqual([{ attempt: 2, crashes: 0 }]);
  expect((await finished(node, id)).status).toBe('succeeded');
});

test.concurrent('SIGTERM lets a short run finish and requeues a long one', async ({ expect, onTestFinished }) => {
  const stage = await createStage(onTestFinished);
  const leaving = await stage.spawn({ HANGO_DRAIN_TIMEOUT: '4s' });
  const [short, long] = [await stage.halfway(leaving), await stage.halfway(leaving)];
  const exit = leaving.stop();
  await expect.poll(() => readiness(leaving)).toBe(503);
  short.release();
  expect((await short.finish()).output).toBe('Half done');
  expect((await exit).code).toBe(0);
  expect((await finished(await stage.node(), long.id)).text).toBe('ok');
  expect(await stage.tries()).toEqual([...UNTOUCHED, { attempt: 2, crashes: 0 }]);
});

test.concurrent.for(['drop', 'hang'] as const)(
  'SIGTERM ends the process when connections %s, and loses no run',
  async (fault, { expect, onTestFinished }) => {
    const stage = await createStage(onTestFinished);
    const proxy = await stage.proxy();
    const leaving = await stage.spawn({ DATABASE_URL: proxy.url });
    const run = await stage.halfway(leaving);
    proxy[fault]();
    expect((await leaving.stop()).signal).toBe(null);
    proxy.drop();
    expect((await finished(await stage.node(), run.id)).text).toBe('ok');
  },
);

test.concurrent('SIGTERM ends a process that would wait for ever', async ({ expect, onTestFinished }) => {
  const stage = await createStage(onTestFinished);
  await migrate(stage.env.DATABASE_URL as string);
  const blocker = new pg.Client(stage.env.DATABASE_URL);
  await blocker.connect();
  onTestFinished(() => blocker.end());
  await blocker.query('begin; lock table hango_migrations');
  const stuck = spawnHango(['serve'], stage.env);
  onTestFinished(async () => {
    await stuck.kill();
  });
  const waiting = `select from pg_stat_activity where datname = current_database() and wait_event = 'relation'`;
  await expect.poll(() => stage.sql(waiting), { interval: 250 }).toHaveLength(1);
  expect(await stuck.stop()).toMatchObject({ code: 1, stderr: expect.stringContaining('could not stop cleanly') });
});
