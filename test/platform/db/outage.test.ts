import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import pg from 'pg';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { defineTool } from '../../../src/core/tools/tool.ts';
import { Bus } from '../../../src/platform/db/bus.ts';
import { isOutage, openDatabase, raw, reportTo, sql, throughOutage } from '../../../src/platform/db/database.ts';
import { createLog } from '../../../src/platform/telemetry/log.ts';
import { type Hango, startHango } from '../../support/hango.ts';
import { query, scratchDir } from '../../support/postgres.ts';

const MISSING = join(scratchDir(), 'missing');
const LOOKALIKES: Record<string, () => Promise<unknown>> = {
  'a missing file': () => readFile(MISSING),
  'a refused connection': () => Promise.reject(Object.assign(new Error('connect'), { code: 'ECONNREFUSED' })),
  'an HTTP status as its code': () => Promise.reject(Object.assign(new Error('Not found'), { code: '404' })),
  "the driver's words": () => Promise.reject(new Error('Connection terminated unexpectedly')),
};

let calls = 0;
const tools = (['none', 'database'] as const).map((effect) =>
  defineTool({
    name: `throws_${effect}`,
    description: 'Throws.',
    input: z.object({ error: z.string() }),
    effect,
    run: async ({ error }) => {
      calls++;
      return String(await LOOKALIKES[error]());
    },
  }),
);

let hango: Hango;
beforeAll(async () => {
  hango = await startHango({ tools, env: { HANGO_RUN_DEADLINE: '5s' } });
});
afterAll(() => hango.stop());

async function recordingLog() {
  const lines: { level: number; msg: string }[] = [];
  return { lines, log: await createLog('info', { write: (line) => lines.push(JSON.parse(line)) }) };
}

test.each(tools.flatMap(({ name }) => Object.keys(LOOKALIKES).map((error) => [name, error])))(
  'the tool %s, which fails with %s, runs once and the model is told',
  async (name, error) => {
    calls = 0;
    hango.model.reset();
    hango.model.queue({ calls: [{ name, input: { error } }] });
    const run = await hango.admin.run({ agent_id: await hango.agent() });
    expect({ status: run.status, calls }).toEqual({ status: 'succeeded', calls: 1 });
    expect(hango.model.requests.at(-1)?.toolResults).toMatchObject([{ isError: true }]);
    expect(hango.logs.splice(0)).toContainEqual(expect.objectContaining({ level: 50, msg: 'a tool threw' }));
  },
);

test.each(Object.keys(LOOKALIKES))('background work that fails with %s is logged, and not repeated', async (name) => {
  const { lines, log } = await recordingLog();
  let tries = 0;
  const work = async () => (++tries > 1 ? undefined : LOOKALIKES[name]());
  await throughOutage(new AbortController().signal, work).catch(reportTo(log, 'it failed'));
  expect(lines).toMatchObject([{ level: 50, msg: 'it failed' }]);
});

test.each([
  ['57P01', true],
  ['40P01', true],
  ['53100', true],
  ['25006', true],
  ['08P01', false],
  ['53400', false],
  ['23505', false],
])('SQLSTATE %s, alone or in a transaction, is an outage: %s', async (code, expected) => {
  const { db } = hango.app().services;
  const failing = sql`${raw(`do $$ begin raise using errcode = '${code}'; end $$`)}`;
  expect(await db.rows(failing).catch(isOutage)).toBe(expected);
  expect(await db.transaction((tx) => tx.rows(failing)).catch(isOutage)).toBe(expected);
});

test('a parameter that cannot be sent is no outage', async () => {
  expect(
    await hango
      .app()
      .services.db.rows(sql`select ${{ big: 1n }}::json`)
      .catch(isOutage),
  ).toBe(false);
});

test('a server that refuses the user is an outage, which is logged once and waited out', async ({ onTestFinished }) => {
  const { lines, log } = await recordingLog();
  const url = new URL(hango.env.DATABASE_URL as string);
  url.username = `late_${process.pid}`;
  const db = openDatabase(url.href, log);
  onTestFinished(() => db.close());
  let tries = 0;
  const rows = await throughOutage(new AbortController().signal, async () => {
    if (++tries === 3) await query(hango.env.DATABASE_URL as string, `create role ${url.username} login`);
    return db.rows(sql`select 1 as one`);
  });
  expect(rows).toEqual([{ one: 1 }]);
  expect(lines).toMatchObject([{ level: 40, err: { message: expect.stringContaining('does not exist') } }]);
});

test('nothing waits for a pool that has been closed', async () => {
  const db = openDatabase(hango.env.DATABASE_URL as string, await createLog('silent'));
  await db.close();
  expect(await throughOutage(new AbortController().signal, () => db.rows(sql`select`)).catch(isOutage)).toBe(true);
});

test('no connection is given a query while it has one, which pg has deprecated', async ({ onTestFinished }) => {
  const { db, log } = hango.app().services;
  const bus = new Bus(hango.env.DATABASE_URL as string, log);
  await bus.connect();
  const client = pg.Client.prototype as unknown as { query: (...args: unknown[]) => unknown };
  const send = client.query;
  const busy = new Set<unknown>();
  let overlaps = 0;
  const spy = vi.spyOn(client, 'query').mockImplementation(function (this: unknown, ...args) {
    if (busy.has(this)) overlaps++;
    busy.add(this);
    return (send.apply(this, args) as Promise<unknown>).finally(() => busy.delete(this));
  });
  onTestFinished(() => spy.mockRestore());

  const rows = await db.transaction((tx) => Promise.all([1, 2, 3].map((n) => tx.rows(sql`select ${n}::int as n`))));
  expect(rows.flat()).toEqual([{ n: 1 }, { n: 2 }, { n: 3 }]);
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  for (const id of ['a', 'b', 'c']) {
    bus.publish('run', id);
    vi.advanceTimersByTime(10);
  }
  vi.useRealTimers();
  await bus.close();
  expect(overlaps).toBe(0);
});
