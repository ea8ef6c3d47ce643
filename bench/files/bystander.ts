import { setTimeout as sleep } from 'node:timers/promises';
import { photo } from '../../test/support/sample-files.ts';
import { joinTelegram } from '../../test/support/telegram.ts';
import { startTelegramApi } from '../../test/support/telegram-api.ts';
import { QUESTION } from '../answer.ts';
import { hangoChat } from '../chats.ts';
import type { Figure } from '../report.ts';
import { type Rig, startService } from '../rig.ts';
import { interleave } from '../sample.ts';
import { hugePhoto } from './speed.ts';
import { bodyOf, csvOf, heavyPdf, play, SUM, statement, workbookOf } from './uploads.ts';

const MOST_DELAY_MS = 100;
const PAUSE_MS = 10;

/**
 * One person's slowest first token while another sends a heavy file or runs heavy code. The bystander has a model
 * stand-in of their own, since one that is parsing the other's request would be slow to answer.
 */
export async function bystander(rig: Rig): Promise<Figure[]> {
  const telegram = await startTelegramApi();
  const OPENAI_BASE_URL = `${await startService('model-process.ts', {})}/v1`;
  await rig.restart({ ...telegram.env, OPENAI_BASE_URL });
  const agent = await rig.admin.post('/v1/agents', { name: 'bystander', provider: 'openai', model: 'gpt-test' });
  const firstToken = (): Promise<number> => hangoChat(rig.url(), rig.admin.key, agent.id)();
  const { idle } = await interleave({ idle: firstToken }, { warmUp: 30, rounds: 30, pauseMs: PAUSE_MS });

  const key = await rig.newKey();
  const sending = (input: string, files?: Record<string, Buffer>, times = 1): (() => Promise<unknown>) => {
    const body = bodyOf({ agent_id: rig.agentId }, input, files);
    return async () => {
      const played = await Promise.all(Array.from({ length: times }, () => play(rig, key, body)));
      if (played.some(({ refusal }) => refusal)) throw new Error(`A file was refused: ${JSON.stringify(played)}`);
    };
  };
  const pdf = heavyPdf();
  const album = Array(20)
    .fill(await photo(2000, 1500))
    .map((bytes, index) => [`${index}.jpg`, bytes]);
  const person = await joinTelegram(telegram, rig.admin, (await rig.admin.post('/v1/users', { name: 'Member' })).id);
  const cases = {
    'nothing, for five seconds': () => sleep(5000),
    'five PDFs of 20 MB at once': sending(QUESTION, { 'lease.pdf': pdf }, 5),
    'a PDF of 20 MB to and from Telegram': async () => {
      person.document(pdf, { name: `${Date.now()}.pdf`, caption: 'send' });
      await person.next('200');
    },
    'a photo of 120 megapixels': sending(QUESTION, { 'a.jpg': await hugePhoto() }),
    'twenty photos': sending(QUESTION, Object.fromEntries(album)),
    'a workbook of 100,000 rows, summed': sending(SUM, { 'bank.xlsx': await workbookOf(statement(100_000).rows) }),
    'a CSV of 19 MB, summed': sending(SUM, { 'bank.csv': csvOf(statement(400_000).rows) }),
    'code that never ends': sending('run for (;;);'),
    'code that fills its memory': sending('run for (const all = []; ; ) all.push("x".repeat(1e6) + all.length);'),
  };
  const figures: Figure[] = [];
  for (const [name, work] of Object.entries(cases)) {
    const slowestDuring = async (): Promise<number> => {
      let [isWorking, slowest] = [true, 0];
      const watch = async (): Promise<void> => {
        for (; isWorking; await sleep(PAUSE_MS)) slowest = Math.max(slowest, await firstToken());
      };
      await Promise.all([work().finally(() => (isWorking = false)), watch()]);
      return slowest;
    };
    const { slowest } = await interleave({ slowest: slowestDuring }, { warmUp: 0, rounds: 5, pauseMs: PAUSE_MS });
    const target = { atMost: (idle + MOST_DELAY_MS) / idle };
    figures.push({
      measure: `Slowest first token beside ${name}`,
      unit: ' ms',
      hango: slowest,
      baseline: { name: 'idle', value: idle },
      target,
    });
  }
  await rig.restart();
  await telegram.close();
  return figures;
}
