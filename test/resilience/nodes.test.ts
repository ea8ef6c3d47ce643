import { test } from 'vitest';
import { gate } from '../support/scripted-model.ts';
import { agentOn, createStage, finished } from './stage.ts';

test.concurrent('nodes that start at once make one admin, and share one cap', async ({ expect, onTestFinished }) => {
  const stage = await createStage(onTestFinished, { env: { HANGO_MAX_CONCURRENT: '2' } });
  const nodes = await Promise.all([stage.node(), stage.node(), stage.node()]);
  expect(nodes.filter(({ app }) => app.first)).toHaveLength(1);
  expect(await stage.sql('select role from users')).toEqual([{ role: 'admin' }]);

  const { promise: allAccepted, open } = gate();
  let [playing, most] = [0, 0];
  stage.model.script(async () => {
    most = Math.max(most, ++playing);
    await allAccepted;
    playing--;
    return 'ok';
  });
  const agent_id = await agentOn(nodes[0]);
  const runs = await Promise.all([...nodes, ...nodes, ...nodes].map((node) => node.start({ agent_id })));
  await expect.poll(() => playing).toBe(2);
  open();
  for (const run of runs) expect((await run.finish()).text).toBe('ok');
  expect([most, stage.model.requests.length]).toEqual([2, 9]);
});

test.concurrent('any node resumes a stream, and cancels a run', async ({ expect, onTestFinished }) => {
  const stage = await createStage(onTestFinished);
  const worker = await stage.node();
  const [resumed, cancelled] = [await stage.halfway(worker), await stage.halfway(worker)];
  const other = await stage.node();
  const rest = await other.follow(resumed.id, resumed.lastEventId);
  resumed.release();
  expect([...resumed.events, ...(await rest.finish()).events]).toEqual((await resumed.finish()).events);

  await other.post(`/v1/runs/${cancelled.id}/cancel`);
  expect((await cancelled.finish()).status).toBe('cancelled');
  await stage.model.requests[1].closed;
});

test.concurrent('only the node that serves the CLI claims its lane', async ({ expect, onTestFinished }) => {
  const stage = await createStage(onTestFinished, { cli: true });
  const front = await stage.node({ HANGO_CLAUDE_CLI_SERVE: 'false' });
  const { id } = await front.post('/v1/runs', { agent_id: await agentOn(front, 'claude_cli'), input: 'hi' });
  await front.run({ agent_id: await agentOn(front) });
  expect((await front.get(`/v1/runs/${id}`)).status).toBe('queued');
  const host = await stage.node();
  expect((await finished(front, id)).text).toBe('ok');
  expect(await stage.sql(`select node_id from runs where id = '${id}'`)).toEqual([{ node_id: host.id }]);
});
