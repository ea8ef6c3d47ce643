import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import pg from 'pg';
import { type TestContext, test } from 'vitest';
import { migrate } from '../../src/platform/db/migrate.ts';
import { createClient } from '../support/client.ts';
import { ADMIN_KEY } from '../support/hango.ts';
import { createStage } from './stage.ts';

const WAITING = `from pg_stat_activity where datname = current_database() and wait_event = 'advisory'`;

async function freePort(): Promise<number> {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

/** A first start that listens, and is held up just before it makes the admin. */
async function heldStart({ expect, onTestFinished }: Pick<TestContext, 'expect' | 'onTestFinished'>) {
  const stage = await createStage(onTestFinished);
  await migrate(stage.env.DATABASE_URL as string);
  const blocker = new pg.Client(stage.env.DATABASE_URL);
  await blocker.connect();
  onTestFinished(() => blocker.end());
  await blocker.query(`begin; select pg_advisory_xact_lock(hashtext('hango first start'))`);
  const address = `127.0.0.1:${await freePort()}`;
  const started = stage.node({ HANGO_ADDR: address }).catch((error: Error) => error);
  await expect.poll(() => stage.sql(`select ${WAITING}`)).toHaveLength(1);
  const admin = createClient(() => `http://${address}`, ADMIN_KEY);
  return { stage, admin, started, release: () => blocker.query('commit') };
}

test('a node is not ready before its admin exists, and an early request waits for it', async (context) => {
  const { expect } = context;
  const { admin, started, release } = await heldStart(context);
  const early = admin.request('GET', '/v1/agents');
  const [alive, ready] = [await admin.request('GET', '/healthz'), await admin.request('GET', '/readyz')];
  await release();
  await started;
  expect(alive.status).toBe(200);
  expect(ready).toMatchObject({ status: 503, body: { checks: { scheduler: 'starting' } } });
  expect((await early).status).toBe(200);
  expect((await admin.request('GET', '/readyz')).status).toBe(200);
  expect(await admin.run({ agent_id: (await early).body.data[0].id })).toMatchObject({ status: 'succeeded' });
});

test('a start that fails answers an early request with 503, and makes no key', async (context) => {
  const { expect } = context;
  const { stage, admin, started } = await heldStart(context);
  const early = admin.request('GET', '/v1/me');
  await admin.request('GET', '/readyz');
  await stage.sql(`select pg_terminate_backend(pid) ${WAITING}`);
  expect(await started).toMatchObject({ code: 'unavailable' });
  expect(await early).toMatchObject({ status: 503, body: { error: { code: 'unavailable' } } });
  expect(await stage.sql('select from api_keys')).toEqual([]);
});
