import type { TestContext } from 'vitest';
import { startApp } from '../../src/app/app.ts';
import { parseConfig } from '../../src/platform/config/config.ts';
import { createLog } from '../../src/platform/telemetry/log.ts';
import { type Client, createClient } from '../support/client.ts';
import { ADMIN_KEY, createWorld, type Env, type HangoOptions, MODELS } from '../support/hango.ts';
import { scratchDir } from '../support/postgres.ts';
import { gate } from '../support/scripted-model.ts';
import { startServer } from '../support/server-process.ts';
import { startDatabaseProxy } from './database-proxy.ts';

/** A world for one test, and nodes on it that end with the test. */
export async function createStage(onTestFinished: TestContext['onTestFinished'], options: HangoOptions = {}) {
  const world = await createWorld(options);
  onTestFinished(() => world.model.close());
  const log = await createLog('silent');
  const clientOf = ({ url }: { url: string }) => createClient(() => url, ADMIN_KEY);

  return {
    ...world,
    /** A node in a process of its own. */
    async spawn(env: Env = {}) {
      const server = await startServer({ ...world.env, ...env });
      onTestFinished(async () => {
        await server.kill();
      });
      return { ...server, ...clientOf(server) };
    },
    /** A node in this process, with its own data folder. */
    async node(env: Env = {}) {
      const app = await startApp(parseConfig({ ...world.env, HANGO_DATA_DIR: scratchDir(), ...env }), log);
      onTestFinished(() => app.stop());
      return { app, id: app.services.bus.nodeId, ...clientOf(app) };
    },
    async proxy() {
      const proxy = await startDatabaseProxy(world.env.DATABASE_URL as string);
      onTestFinished(() => proxy.close());
      return proxy;
    },
    /** A run that has streamed "Half", and says " done" after `release`. */
    async halfway(node: Client, provider?: keyof typeof MODELS) {
      const { promise, open } = gate();
      world.model.queue({ text: ['Half', ' done'], hold: promise });
      const run = await node.start({ agent_id: await agentOn(node, provider) });
      return { ...run, lastEventId: (await run.until('text-delta')).id, release: open };
    },
    tries: () => world.sql('select attempt, crashes from runs order by seq'),
  };
}

export async function agentOn(node: Client, provider: keyof typeof MODELS = 'anthropic'): Promise<string> {
  return (await node.post('/v1/agents', { name: 'test', provider, model: MODELS[provider] })).id;
}

export async function finished(node: Client, runId: string, lastEventId?: string) {
  return (await node.follow(runId, lastEventId)).finish();
}
