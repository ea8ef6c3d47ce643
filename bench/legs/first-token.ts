import type { Chat, OpenChat } from '../chats.ts';
import type { Figure } from '../report.ts';
import type { Rig } from '../rig.ts';
import { interleave, type Sampler } from '../sample.ts';

/** The first turn of a conversation. */
function fresh(open: OpenChat): Sampler {
  return () => open()();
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

export async function firstTokenOnSubscription({ subscription, processPerRun }: Rig): Promise<Figure[]> {
  const ms = await interleave(
    { warm: warm(subscription, Infinity), fresh: fresh(subscription), perRun: warm(processPerRun, Infinity) },
    { warmUp: 2, rounds: 12, pauseMs: 50 },
  );
  const figure = (session: string, hango: number, atMost: number): Figure => ({
    measure: `First token, subscription, ${session} session`,
    unit: ' ms',
    hango,
    baseline: { name: 'process per run', value: ms.perRun },
    target: { atMost },
  });
  return [figure('warm', ms.warm, 1 / 5), figure('new', ms.fresh, 1 / 2)];
}
