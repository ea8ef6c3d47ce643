import { setTimeout as sleep } from 'node:timers/promises';
import { createClient } from '../../test/support/client.ts';
import { streamTurn } from '../chats.ts';
import { megabytes, treeMegabytes } from '../memory.ts';
import type { Figure } from '../report.ts';
import type { Rig } from '../rig.ts';

/** Does `job` `count` times, 32 at once. */
async function many(count: number, job: (index: number) => Promise<unknown>): Promise<void> {
  let next = 0;
  await Promise.all(
    Array.from({ length: 32 }, async () => {
      while (next < count) await job(next++);
    }),
  );
}

async function countRuns(rig: Rig, where: string): Promise<number> {
  return (await rig.sql(`select count(*)::int from runs where ${where}`))[0].count;
}

/** Runs pile up behind a lane of one that is kept busy; a restart with the usual lane then works them off. */
export async function deepQueue(rig: Rig): Promise<Figure[]> {
  const people = await Promise.all(
    Array.from({ length: 10 }, async () => {
      const { id } = await rig.admin.post('/v1/users', { name: 'Member' });
      return createClient(rig.url, (await rig.admin.post(`/v1/users/${id}/keys`)).key);
    }),
  );
  async function drainRate(depth: number): Promise<number> {
    await rig.restart({ HANGO_MAX_CONCURRENT: '1', HANGO_DRAIN_TIMEOUT: '0' });
    const blocker = await rig.admin.post('/v1/runs', { agent_id: rig.agentId, input: 'hang' });
    await many(depth, (index) =>
      people[index % people.length].post('/v1/runs', { agent_id: rig.agentId, input: 'hi' }),
    );
    await rig.restart();
    const [started, queued] = [performance.now(), await countRuns(rig, `status = 'queued'`)];
    await rig.admin.post(`/v1/runs/${blocker.id}/cancel`);
    // Only the first 900 are timed, while the queue is at its deepest.
    while ((await countRuns(rig, `status = 'queued'`)) > Math.max(0, queued - 900)) await sleep(100);
    const rate = (Math.min(queued, 900) * 1000) / (performance.now() - started);
    while ((await countRuns(rig, `status in ('queued', 'running')`)) > 0) await sleep(500);
    return rate;
  }
  const baseline = { name: '1,000 queued', value: await drainRate(1000) };
  return [
    {
      measure: 'Runs a second, 10,000 queued',
      unit: '/s',
      hango: await drainRate(10_000),
      baseline,
      target: { atLeast: 0.5 },
    },
  ];
}

export async function slowStreams(rig: Rig): Promise<Figure[]> {
  const STREAMS = 1000;
  await rig.restart({ HANGO_MAX_CONCURRENT: String(STREAMS), HANGO_CLAUDE_CLI_IDLE: '0' });
  const peak = { megabytes: 0, running: 0 };
  let done = false;
  const turns = Promise.all(
    Array.from({ length: STREAMS }, async (_, index) => {
      await sleep(index * 4);
      await streamTurn(`${rig.url()}/v1/runs`, { agent_id: rig.agentId, input: 'slowly', stream: true }, rig.admin.key);
    }),
  ).finally(() => (done = true));
  while (!done) {
    peak.megabytes = Math.max(peak.megabytes, treeMegabytes(rig.serverPid()));
    peak.running = Math.max(peak.running, await countRuns(rig, `status = 'running'`));
    await Promise.race([sleep(1000), turns]);
  }
  if (peak.running < STREAMS) throw new Error(`Only ${peak.running} streams were open at once.`);
  await rig.restart();
  return [
    {
      measure: 'Peak memory, 1,000 slow streams',
      unit: ' MB',
      hango: peak.megabytes,
      baseline: { name: 'limit', value: 500 },
      target: { atMost: 1 },
    },
  ];
}

export async function manyRuns(rig: Rig): Promise<Figure[]> {
  await rig.restart();
  async function after(turns: number): Promise<number> {
    await many(turns / 5, async () => {
      const chat = rig.loop();
      for (let turn = 0; turn < 5; turn++) await chat();
    });
    return megabytes(rig.serverPid());
  }
  const baseline = { name: 'after 10,000', value: await after(10_000) };
  return [
    {
      measure: 'Server memory after 20,000 runs',
      unit: ' MB',
      hango: await after(10_000),
      baseline,
      target: { atMost: 1.1 },
    },
  ];
}

/** Each one waits for the disk. Accepting, claiming and ending a run need one each. */
export async function commits(rig: Rig): Promise<Figure[]> {
  const TURNS = 50;
  // A backend reports its counts when it ends.
  async function syncs(): Promise<number> {
    await rig.restart();
    const [{ later }] = await rig.sql(`select current_setting('server_version_num')::int >= 180000 as later`);
    const count = later
      ? `select sum(fsyncs)::int from pg_stat_io where object = 'wal'`
      : 'select wal_sync::int as sum from pg_stat_wal';
    return (await rig.sql(count))[0].sum;
  }
  const idle = -(await syncs()) + (await syncs());
  const before = await syncs();
  for (let turn = 0; turn < TURNS; turn++) await rig.loop()();
  const hango = ((await syncs()) - before - idle) / TURNS;
  return [
    {
      measure: 'Syncs to disk for each turn',
      unit: '',
      hango,
      baseline: { name: 'least', value: 3 },
      target: { atMost: 1.1 },
    },
  ];
}
