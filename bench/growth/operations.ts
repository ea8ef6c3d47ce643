import type { Figure } from '../report.ts';
import type { Rig } from '../rig.ts';
import { interleave, timed } from '../sample.ts';
import { LINE, lengthen } from './fill.ts';

const [SHORT, LONG] = [20, 2000];
const PLAN = { warmUp: 3, rounds: 9, pauseMs: 5 };

/** What can be done with a session, on a short one and a long one. */
export async function sessionOperations(rig: Rig): Promise<Figure[]> {
  const { admin } = rig;
  await rig.restart();
  const sessions = new Map<number, string>();
  for (const length of [SHORT, LONG]) {
    const { session_id } = await admin.run({ agent_id: rig.agentId });
    await lengthen(rig, session_id, length);
    sessions.set(length, session_id);
  }
  const path = (length: number): string => `/v1/sessions/${sessions.get(length)}`;
  const onFork = (action: string) => async (length: number) =>
    admin.post(`/v1/sessions/${(await admin.post(`${path(length)}/fork`)).id}/${action}`);
  const history = (length: number): object[] =>
    Array.from({ length: length + 1 }, (_, n) => ({ role: n % 2 ? 'assistant' : 'user', content: LINE }));
  const operations: Record<string, (length: number) => Promise<unknown>> = {
    'a page of messages': (length) => admin.get(`${path(length)}/messages?limit=20`),
    'fork and rewind': onFork('rewind'),
    'fork and clear': onFork('clear'),
    'a chat completion': (length) =>
      admin.post('/v1/chat/completions', { model: 'assistant', messages: history(length) }),
  };
  const figures: Figure[] = [];
  for (const [name, work] of Object.entries(operations)) {
    const { short, long } = await interleave({ short: timed(() => work(SHORT)), long: timed(() => work(LONG)) }, PLAN);
    const baseline = { name: `${SHORT} messages`, value: short };
    figures.push({ measure: `2,000 messages: ${name}`, unit: ' ms', hango: long, baseline });
  }
  return figures;
}
