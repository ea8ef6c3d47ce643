import { createClient } from '../../test/support/client.ts';
import type { Env } from '../../test/support/hango.ts';
import { startReceiver } from '../../test/support/otlp.ts';
import { printedKey, privateInstall, startServer } from '../../test/support/server-process.ts';
import { hangoChat, type OpenChat } from '../chats.ts';
import type { Figure } from '../report.ts';
import type { Rig } from '../rig.ts';
import { interleave } from '../sample.ts';
import { turnsPerSecond } from './throughput.ts';

/** Two new servers, so that neither has more rows or warmer code. The runs are the owner's, so spans hold content. */
export async function tracing({ modelUrl }: Rig): Promise<Figure[]> {
  const langfuse = await startReceiver({ decode: false });
  const [traced, plain] = await Promise.all([serve(modelUrl, langfuse.langfuseEnv), serve(modelUrl, {})]);
  const rate = await interleave(
    { on: () => turnsPerSecond(traced.loop), off: () => turnsPerSecond(plain.loop) },
    { warmUp: 4, rounds: 11, pauseMs: 50 },
  );
  await Promise.all([traced.stop(), plain.stop()]);
  await langfuse.close();
  if (langfuse.requests.length === 0 || langfuse.requests.some(({ status }) => status !== 200))
    throw new Error('The traces did not reach the stand-in for Langfuse.');
  return [
    {
      measure: 'Turns a second, exporting to Langfuse',
      unit: '/s',
      hango: rate.on,
      baseline: { name: 'no export', value: rate.off },
      target: { atLeast: 0.9 },
    },
  ];
}

async function serve(modelUrl: string, settings: Env): Promise<{ loop: OpenChat; stop(): Promise<unknown> }> {
  const server = await startServer({
    ...privateInstall(modelUrl).env,
    HANGO_CLAUDE_CLI_ENABLED: 'false',
    HANGO_MONTHLY_BUDGET_USD: '1000000',
    ...settings,
  });
  const admin = createClient(() => server.url, await printedKey(server));
  const [agent] = (await admin.get('/v1/agents')).data;
  return { loop: () => hangoChat(server.url, admin.key, agent.id), stop: server.stop };
}
