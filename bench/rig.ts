import { fileURLToPath } from 'node:url';
import { type Client, createClient } from '../test/support/client.ts';
import type { Env } from '../test/support/hango.ts';
import { printedKey, privateInstall, spawnNode, startServer, TSX } from '../test/support/server-process.ts';
import { hangoChat, type OpenChat, processPerRunChat, relayChat } from './chats.ts';

/** The server under test and its baselines, all answered by one scripted model. */
export interface Rig {
  loop: OpenChat;
  subscription: OpenChat;
  relay: OpenChat;
  processPerRun: OpenChat;
  admin: Client;
  modelUrl: string;
  serverPid(): number;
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

  function chatsOn(provider: string): OpenChat {
    const agent = agents.find((each) => each.provider === provider);
    if (!agent) throw new Error(`The first start made no ${provider} agent.`);
    return () => hangoChat(server.url, admin.key, agent.id);
  }

  return {
    loop: chatsOn('anthropic'),
    subscription: chatsOn('claude_cli'),
    relay: () => relayChat(relayUrl),
    processPerRun: () => processPerRunChat(claude),
    admin,
    modelUrl,
    serverPid: () => server.pid,
    async restart(moreSettings) {
      await server.stop();
      const started = performance.now();
      server = await startServer({ ...env, ...moreSettings });
      await admin.get('/readyz');
      return performance.now() - started;
    },
  };
}

/** Runs a file of this folder in a process of its own, and gives the address that it prints. */
async function startService(file: string, env: Env): Promise<string> {
  const path = fileURLToPath(new URL(file, import.meta.url));
  const [url] = await spawnNode([...TSX, path], { TMPDIR: process.env.TMPDIR, ...env }).line(/^http:\S+$/);
  return url;
}
