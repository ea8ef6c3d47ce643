import { test, vi } from 'vitest';
import { shownText } from '../support/client.ts';
import { never } from '../support/probe-tools.ts';
import { agentOn, createStage, finished } from './stage.ts';

// These start many processes.
vi.setConfig({ testTimeout: 60_000 });

test.concurrent('after kill -9 and a restart, the runs of both runtimes are answered once', async ({
  expect,
  onTestFinished,
}) => {
  const stage = await createStage(onTestFinished, { cli: true });
  const first = await stage.spawn();
  const runs = [await stage.halfway(first), await stage.halfway(first, 'claude_cli')];
  await first.kill();
  const second = await stage.spawn();
  for (const run of runs) {
    const { status, events } = await finished(second, run.id, run.lastEventId);
    expect([status, shownText([...run.events, ...events])]).toEqual(['succeeded', 'ok']);
    expect((await second.messages(run.sessionId)).filter(({ role }) => role === 'assistant')).toHaveLength(1);
  }
  expect(await stage.tries()).toEqual(Array(2).fill({ attempt: 2, crashes: 1 }));
});

test.concurrent('another node takes over from a killed one, under an open stream', async ({
  expect,
  onTestFinished,
}) => {
  const stage = await createStage(onTestFinished);
  const doomed = await stage.spawn();
  const run = await stage.halfway(doomed);
  const stream = await (await stage.node()).follow(run.id);
  await stream.until('text-delta');
  await doomed.kill();
  expect(await stream.finish()).toMatchObject({ status: 'succeeded', text: 'ok' });
  expect(await stage.tries()).toEqual([{ attempt: 2, crashes: 1 }]);
});

test.concurrent('a frozen node that wakes writes nothing, and its client gets the answer that counts', async ({
  expect,
  onTestFinished,
}) => {
  const stage = await createStage(onTestFinished);
  const frozen = await stage.spawn();
  const run = await stage.halfway(frozen);
  const other = await stage.node();
  process.kill(frozen.pid, 'SIGSTOP');
  run.release();
  await finished(other, run.id);
  const tables = ['runs', 'sessions', 'messages', 'run_events', 'usage_records'];
  const stored = () => Promise.all(tables.map((table) => stage.sql(`select * from ${table}`)));
  const before = await stored();

  process.kill(frozen.pid, 'SIGCONT');
  expect(await run.finish()).toMatchObject({ output: 'ok', text: 'ok' });
  expect((await frozen.stop()).code).toBe(0);
  expect(await stored()).toEqual(before);
  expect(await stage.tries()).toEqual([{ attempt: 2, crashes: 0 }]);
});

test.concurrent('a run that keeps killing its node fails, and the runs beside it do not', async ({
  expect,
  onTestFinished,
}) => {
  const stage = await createStage(onTestFinished);
  const { model } = stage;
  let node = await stage.spawn();
  const agent_id = await agentOn(node);
  const ids: string[] = [];
  model.script(() => never);
  for (const input of ['POISON', 'innocent', 'innocent']) {
    const asked = model.nextRequest();
    ids.push((await node.post('/v1/runs', { agent_id, input })).id);
    await asked;
  }
  for (let deaths = 1; deaths < 4; deaths++) {
    await node.kill();
    const poisoned = model.nextRequest(({ transcript }) => transcript.includes('POISON'));
    node = await stage.spawn();
    await poisoned;
  }
  await node.kill();
  model.script(() => 'ok');
  const last = await stage.node();
  const ends = await Promise.all(ids.map((id) => finished(last, id)));
  expect(ends.map(({ error, output }) => error?.code ?? output)).toEqual(['too_many_crashes', 'ok', 'ok']);
});

test.concurrent('a run whose end cannot be stored fails, and is not tried for ever', async ({
  expect,
  onTestFinished,
}) => {
  const stage = await createStage(onTestFinished);
  const node = await stage.node();
  await stage.sql(`alter table runs add check (status <> 'succeeded')`);
  expect((await node.run({ agent_id: await agentOn(node) })).error.code).toBe('too_many_crashes');
});
