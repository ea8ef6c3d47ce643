import { startCluster } from '../../src/platform/postgres/cluster.ts';
import { createLog } from '../../src/platform/telemetry/log.ts';
import { createClient } from '../../test/support/client.ts';
import { ADMIN_KEY, type Env, MODELS } from '../../test/support/hango.ts';
import { scratchDir } from '../../test/support/postgres.ts';
import { never } from '../../test/support/probe-tools.ts';
import { type ScriptedModel, startScriptedModel } from '../../test/support/scripted-model.ts';
import { privateInstall, type Server, startServer } from '../../test/support/server-process.ts';
import { checkAnswer, DELTAS } from '../answer.ts';
import type { Figure } from '../report.ts';
import { interleave } from '../sample.ts';

type Provider = keyof typeof MODELS;

/** Recorded once, not measured by this benchmark: see docs/performance.md. */
const OPENCLAW = { name: 'OpenClaw (recorded)', value: 14_000 };
const PLAN = { warmUp: 0, rounds: 3, pauseMs: 0 };

/** It has servers of its own to kill, and a model that can stop in mid-answer. */
export async function recovery(): Promise<Figure[]> {
  const model = await startScriptedModel(() => ({ text: DELTAS }));
  const { loop, subscription } = await restarts(model);
  const takeover = await takeovers(model);
  await model.close();
  const figure = (how: string, hango: number, targetMs: number): Figure => ({
    measure: `Kill to answer, ${how}`,
    unit: ' ms',
    hango,
    baseline: OPENCLAW,
    target: { atMost: targetMs / OPENCLAW.value },
  });
  return [
    figure('restart, loop', loop, 3000),
    figure('restart, subscription', subscription, 3000),
    figure('another node', takeover, 5000),
  ];
}

async function restarts(model: ScriptedModel): Promise<Record<'loop' | 'subscription', number>> {
  const env = install(model);
  let server = await startServer(env);
  const on = (provider: Provider) => async (): Promise<number> => {
    const runId = await startHalfway(model, server, provider);
    const killedAt = performance.now();
    await server.kill();
    server = await startServer(env);
    return (await answeredAt(server, runId)) - killedAt;
  };
  const ms = await interleave({ loop: on('anthropic'), subscription: on('claude_cli') }, PLAN);
  await server.stop();
  return ms;
}

async function takeovers(model: ScriptedModel): Promise<number> {
  const cluster = await startCluster(scratchDir(), process.env, await createLog('error'));
  try {
    const env = { ...install(model), DATABASE_URL: cluster.url, HANGO_CLAUDE_CLI_ENABLED: 'false' };
    let server = await startServer(env);
    async function takeover(): Promise<number> {
      const doomed = server;
      const runId = await startHalfway(model, doomed, 'anthropic');
      server = await startServer(env);
      const killedAt = performance.now();
      await doomed.kill();
      return (await answeredAt(server, runId)) - killedAt;
    }
    const ms = await interleave({ takeover }, PLAN);
    await server.stop();
    return ms.takeover;
  } finally {
    await cluster.stop();
  }
}

function install(model: ScriptedModel): Env {
  return { ...privateInstall(model.url).env, HANGO_ADMIN_KEY: ADMIN_KEY };
}

async function startHalfway(model: ScriptedModel, { url }: Server, provider: Provider): Promise<string> {
  const admin = createClient(() => url, ADMIN_KEY);
  const agent = await admin.post('/v1/agents', { name: 'recovery', provider, model: MODELS[provider] });
  model.queue({ text: DELTAS, hold: never });
  const run = await admin.start({ agent_id: agent.id });
  await run.until('text-delta');
  await run.close();
  return run.id;
}

async function answeredAt({ url }: Server, runId: string): Promise<number> {
  const stream = await createClient(() => url, ADMIN_KEY).follow(runId);
  checkAnswer('The recovered run', (await stream.finish()).text);
  return performance.now();
}
