import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { clusterAddress } from '../src/platform/postgres/server.ts';
import { type Client, createClient } from '../test/support/client.ts';
import type { Env } from '../test/support/hango.ts';
import { query } from '../test/support/postgres.ts';
import { printedKey, privateInstall, spawnNode, startServer, TSX } from '../test/support/server-process.ts';
import { hangoChat, type OpenChat, processPerRunChat, relayChat } from './chats.ts';

/** The server under test and its baselines, all answered by one scripted model. */
export interface Rig {
  loop: OpenChat;
  subscription: OpenChat;
  relay: OpenChat;
  processPerRun: OpenChat;
  admin: Client;
  /** Of the default agent. */
  agentId: string;
  /** The key of a new member. */
  newKey(): Promise<string>;
  env: Env;
  modelUrl: string;
  relayUrl: string;
  url: () => string;
  /** Runs SQL on the private cluster. */
  sql: (text: string) => ReturnType<typeof query>;
  serverPid(): number;
  stop(): Promise<unknown>;
  /** Stops the server and its cluster, and gives the milliseconds from the new process's spawn until it is ready. */
  restart(moreSettings?: Env): Promise<number>;
}

export async function startRig(): Promise<Rig> {
  const modelUrl = await startService('model-process.ts', {});
  const { claude, env: install } = privateInstall(modelUrl);
  // Thousands of scripted turns would spend the default budget.
  const env = { ...install, HANGO_MONTHLY_BUDGET_USD: '1000000' };
  const { ANTHROPIC_API_KEY, ANTHROPIC_BASE_URL, HOME } = env;
  const relayUrl = await startService('relay-process.ts', { ANTHROPIC_API_KEY, ANTHROPIC_BASE_URL, HOME });
  let server = await startServer(env);
  const admin = createClient(() => server.url, await printedKey(server));
  const agents: { id: string; provider: string }[] = (await admin.get('/v1/agents')).data;

  function agentOn(provider: string): string {
    const agent = agents.find((each) => each.provider === provider);
    if (!agent) throw new Error(`The first start made no ${provider} agent.`);
    return agent.id;
  }
  function chatsOn(provider: string): OpenChat {
    return () => hangoChat(server.url, admin.key, agentOn(provider));
  }

  return {
    loop: chatsOn('anthropic'),
    subscription: chatsOn('claude_cli'),
    relay: () => relayChat(relayUrl),
    processPerRun: () => processPerRunChat(claude),
    admin,
    agentId: agentOn('anthropic'),
    async newKey() {
      const { id } = await admin.post('/v1/users', { name: 'Member' });
      return (await admin.post(`/v1/users/${id}/keys`)).key;
    },
    env,
    modelUrl,
    relayUrl,
    url: () => server.url,
    async sql(text) {
      const address = clusterAddress(join(env.HANGO_DATA_DIR, 'postgres'));
      return query(address.url, text).finally(() => address.release());
    },
    serverPid: () => server.pid,
    stop: () => server.stop(),
    async restart(moreSettings) {
      await server.stop();
      const started = performance.now();
      server = await startServer({ ...env, ...moreSettings });
      while (!(await fetch(`${server.url}/readyz`)).ok) await sleep(2);
      return performance.now() - started;
    },
  };
}

/** Runs a file of this folder in a process of its own, and gives the address that it prints. */
export async function startService(file: string, env: Env): Promise<string> {
  const path = fileURLToPath(new URL(file, import.meta.url));
  const [url] = await spawnNode([...TSX, path], { TMPDIR: process.env.TMPDIR, ...env }).line(/^http:\S+$/);
  return url;
}
