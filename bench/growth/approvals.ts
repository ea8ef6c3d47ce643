import { joinTelegram } from '../../test/support/telegram.ts';
import { startTelegramApi } from '../../test/support/telegram-api.ts';
import { QUESTION } from '../answer.ts';
import type { Figure } from '../report.ts';
import type { Rig } from '../rig.ts';
import { interleave, timed } from '../sample.ts';
import { LINE, lengthen } from './fill.ts';

const PLAN = { warmUp: 2, rounds: 9, pauseMs: 20 };
/** A first page of a result: about 12,000 characters, with 100 links. */
const PAGE = Array.from({ length: 100 }, (_, n) => `${LINE} [More](https://news.invalid/story/${n})`).join(' ');

/** How long the rule for words that leave a space takes to ask, beside a plain turn in the same conversation. */
export async function approvals(rig: Rig): Promise<Figure[]> {
  const telegram = await startTelegramApi({ floodLimits: false });
  await rig.restart({ ...telegram.env, HANGO_COMPACT_TOKENS: '1000000' });
  const figures = [await overHttp(rig, 1), await overHttp(rig, 100), await inTelegram(rig, telegram)];
  await rig.restart();
  await telegram.close();
  return figures;
}

async function overHttp(rig: Rig, pages: number): Promise<Figure> {
  const { admin } = rig;
  const { session_id } = await admin.run({ agent_id: rig.agentId });
  await lengthen(rig, session_id, 2 * pages, { type: 'note', text: PAGE, provenance: ['outside'] });
  const until = (input: string, event: string) => async () => {
    const started = performance.now();
    const run = await admin.start({ session_id, input });
    await run.until(event);
    const elapsed = performance.now() - started;
    await admin.post(`/v1/runs/${run.id}/cancel`);
    if (event !== 'run-finished') await run.finish();
    return elapsed;
  };
  const { asked, plain } = await interleave(
    { asked: until('open', 'question'), plain: until(QUESTION, 'run-finished') },
    PLAN,
  );
  const measure = `An approval after ${pages} ${pages === 1 ? 'page' : 'pages'}`;
  return { measure, unit: ' ms', hango: asked, baseline: { name: 'a plain turn', value: plain } };
}

/** People take turns, so that nobody meets hango's own pacing. */
async function inTelegram(rig: Rig, telegram: Awaited<ReturnType<typeof startTelegramApi>>): Promise<Figure> {
  const people = [];
  for (let n = 0; n < 2 * (PLAN.warmUp + PLAN.rounds); n++) {
    const { id } = await rig.admin.post('/v1/users', { name: `Reader ${n}` });
    people.push(await joinTelegram(telegram, rig.admin, id));
  }
  const { id } = await rig.admin.post('/v1/memories', { text: LINE, shared: true });
  const { asked, plain } = await interleave(
    { asked: timed(() => people.pop().ask('open', 'May I')), plain: timed(() => people.pop().ask(QUESTION, '200')) },
    PLAN,
  );
  await rig.admin.delete(`/v1/memories/${id}`);
  return {
    measure: 'An approval in Telegram',
    unit: ' ms',
    hango: asked,
    baseline: { name: 'a plain turn', value: plain },
  };
}
