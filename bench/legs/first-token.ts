import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '../../test/support/client.ts';
import { checkAnswer, QUESTION } from '../answer.ts';
import type { Chat, OpenChat } from '../chats.ts';
import type { Figure } from '../report.ts';
import type { Rig } from '../rig.ts';
import { interleave, type Sampler } from '../sample.ts';

/** Less than anyone needs to type a message after /new. */
const HUMAN_PAUSE_MS = 1000;

/** The first turn of a conversation. */
function fresh(open: OpenChat): Sampler {
  return () => open()();
}

/** The first turn of a session that was created a moment before. */
function afterPause(admin: Client, agentId: string): Sampler {
  return async () => {
    const { id } = await admin.post('/v1/sessions', { agent_id: agentId });
    await sleep(HUMAN_PAUSE_MS);
    const started = performance.now();
    const run = await admin.start({ session_id: id, input: QUESTION });
    await run.until('text-delta');
    const firstTokenMs = performance.now() - started;
    checkAnswer('a new session', (await run.finish()).text);
    return firstTokenMs;
  };
}

/** A later turn. A new conversation starts after every `turns` samples, which keeps the history short. */
function warm(open: OpenChat, turns: number): Sampler {
  let chat: Chat;
  let sampled = 0;
  return async () => {
    if (sampled++ % turns === 0) {
      chat = open();
      await chat();
    }
    return chat();
  };
}

export async function firstTokenOnLoop({ loop, relay }: Rig): Promise<Figure[]> {
  const ms = await interleave(
    { warm: warm(loop, 4), relayWarm: warm(relay, 4), fresh: fresh(loop), relayFresh: fresh(relay) },
    { warmUp: 40, rounds: 100, pauseMs: 2 },
  );
  const figure = (session: string, hango: number, value: number): Figure => ({
    measure: `First token, loop, ${session} session`,
    unit: ' ms',
    hango,
    baseline: { name: 'relay', value },
    target: { atMost: 3 },
  });
  return [figure('warm', ms.warm, ms.relayWarm), figure('new', ms.fresh, ms.relayFresh)];
}

export async function firstTokenOnSubscription({ subscription, processPerRun, admin }: Rig): Promise<Figure[]> {
  const agents: { id: string; provider: string }[] = (await admin.get('/v1/agents')).data;
  const [agent] = agents.filter(({ provider }) => provider === 'claude_cli');
  const plan = { warmUp: 2, rounds: 12, pauseMs: 50 };
  // Apart, or the new sessions would push the warm one's process out of the idle ones.
  const later = await interleave({ warm: warm(subscription, Infinity), perRun: warm(processPerRun, Infinity) }, plan);
  const first = await interleave(
    { ahead: afterPause(admin, agent.id), atOnce: fresh(subscription), perRun: warm(processPerRun, Infinity) },
    plan,
  );
  const figure = (session: string, hango: number, value: number, atMost?: number): Figure => ({
    measure: `First token, subscription, ${session}`,
    unit: ' ms',
    hango,
    baseline: { name: 'process per run', value },
    target: atMost === undefined ? undefined : { atMost },
  });
  return [
    figure('warm session', later.warm, later.perRun, 1 / 5),
    figure('new session', first.ahead, first.perRun, 1 / 2),
    // This one has to start a process too.
    figure('no session', first.atOnce, first.perRun),
  ];
}
