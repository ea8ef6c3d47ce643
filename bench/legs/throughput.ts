import type { OpenChat } from '../chats.ts';
import type { Figure } from '../report.ts';
import type { Rig } from '../rig.ts';
import { interleave } from '../sample.ts';

const SESSIONS = 32;
const TURNS_PER_SESSION = 5;
const WINDOW_MS = 1000;

export async function throughput({ loop, relay }: Rig): Promise<Figure[]> {
  const rate = await interleave(
    { hango: () => turnsPerSecond(loop), relay: () => turnsPerSecond(relay) },
    { warmUp: 3, rounds: 7, pauseMs: 50 },
  );
  return [
    {
      measure: `Turns a second, ${SESSIONS} sessions`,
      unit: '/s',
      hango: rate.hango,
      baseline: { name: 'relay', value: rate.relay },
      target: { atLeast: 1 / 2 },
    },
  ];
}

/** Every conversation is played to its end, so that both sides see the same mix of history lengths. */
export async function turnsPerSecond(open: OpenChat): Promise<number> {
  const started = performance.now();
  let turns = 0;
  async function converse(): Promise<void> {
    while (performance.now() - started < WINDOW_MS) {
      const chat = open();
      for (let turn = 0; turn < TURNS_PER_SESSION; turn++) await chat();
      turns += TURNS_PER_SESSION;
    }
  }
  await Promise.all(Array.from({ length: SESSIONS }, converse));
  return (turns * 1000) / (performance.now() - started);
}
