import { setTimeout as sleep } from 'node:timers/promises';
import sharp from 'sharp';
import { photo } from '../../test/support/sample-files.ts';
import { QUESTION } from '../answer.ts';
import { withWorkersMegabytes } from '../memory.ts';
import type { Figure } from '../report.ts';
import type { Rig } from '../rig.ts';
import { interleave } from '../sample.ts';
import { bodyOf, csvOf, heavyPdf, play, SUM, statement, workbookOf } from './uploads.ts';

const PLAN = { warmUp: 1, rounds: 7, pauseMs: 300 };
const SECOND = { name: 'goal', value: 1000 };

/** Each sample is a new person's, so it includes the start of their worker process. */
export async function fileSpeed(rig: Rig): Promise<Figure[]> {
  const sampler = (input: string, name: string, bytes: Buffer, printed = ''): (() => Promise<number>) => {
    const body = bodyOf({ agent_id: rig.agentId }, input, { [name]: bytes });
    return async () => {
      const { ms, refusal, toolResult = '' } = await play(rig, await rig.newKey(), body);
      if (refusal || !toolResult.includes(printed)) throw new Error(`${name} gave ${refusal ?? toolResult}`);
      return ms;
    };
  };
  const summing = async (length: number, format: 'xlsx' | 'csv'): Promise<() => Promise<number>> => {
    const { rows, sum } = statement(length);
    return sampler(SUM, `bank.${format}`, format === 'csv' ? csvOf(rows) : await workbookOf(rows), sum);
  };
  const pairs = [
    [
      'Photo of 12 megapixels',
      sampler(QUESTION, 'a.jpg', await photo(4000, 3000)),
      sampler(QUESTION, 'b.jpg', await hugePhoto()),
    ],
    ['Workbook of 10,000 rows, summed', await summing(10_000, 'xlsx'), await summing(100_000, 'xlsx')],
    ['CSV of 10,000 rows, summed', await summing(10_000, 'csv'), await summing(100_000, 'csv')],
  ] as const;
  const figures: Figure[] = [];
  for (const [measure, small, large] of pairs) {
    // They do not take turns, since the database's work on a large file goes on well into the next sample.
    const ms = {
      ...(await interleave({ small }, PLAN)),
      ...(await interleave({ large }, { ...PLAN, warmUp: 0, rounds: 3 })),
    };
    const baseline = { name: 'the above', value: ms.small };
    figures.push(
      { measure, unit: ' ms', hango: ms.small, baseline: SECOND, target: { atMost: 1 } },
      { measure: 'Ten times that', unit: ' ms', hango: ms.large, baseline, target: { atMost: 10 } },
    );
  }
  return figures;
}

/** 120 megapixels, compressed to fit in a message. */
export async function hugePhoto(): Promise<Buffer> {
  return sharp(await photo(4000, 3000))
    .resize(12_640, 9480)
    .jpeg({ quality: 70 })
    .toBuffer();
}

/** Thirty PDFs of 20 MB in one chat, and then a greeting, beside the same greeting after one. */
export async function manyPdfs(rig: Rig): Promise<Figure[]> {
  await rig.restart();
  const [key, pdf] = [await rig.newKey(), heavyPdf()];
  let sent = 0;
  // Each has a name of its own, since a conversation keeps one copy of the same file.
  const upload = async (target: object): Promise<object> => {
    const { run, refusal } = await play(rig, key, bodyOf(target, 'short', { [`lease-${++sent}.pdf`]: pdf }));
    if (refusal) throw new Error(`A PDF was refused with ${refusal}.`);
    return { session_id: run?.session_id };
  };
  const peak = { server: 0, total: 0 };
  let isUploading = true;
  const watching = (async () => {
    for (; isUploading; await sleep(20)) {
      const { server, total } = await withWorkersMegabytes(rig.serverPid());
      Object.assign(peak, { server: Math.max(peak.server, server), total: Math.max(peak.total, total) });
    }
  })();
  const [one, thirty] = [await upload({ agent_id: rig.agentId }), await upload({ agent_id: rig.agentId })];
  while (sent <= 30) await upload(thirty);
  isUploading = false;
  await watching;

  const tokens = new Map<object, number>();
  const greet = (target: object) => async (): Promise<number> => {
    const { ms, run } = await play(rig, key, bodyOf(target, 'short'));
    const { input_tokens, cache_read_input_tokens, cache_creation_input_tokens } = run!.usage;
    if (!tokens.has(target)) tokens.set(target, input_tokens + cache_read_input_tokens + cache_creation_input_tokens);
    return ms;
  };
  const ms = await interleave({ one: greet(one), thirty: greet(thirty) }, { warmUp: 2, rounds: 15, pauseMs: 20 });
  const limit = { unit: ' MB', baseline: { name: 'goal', value: 500 }, target: { atMost: 1 } };
  const after = (value: number) => ({ baseline: { name: 'after one', value }, target: { atMost: 2 } });
  return [
    { measure: 'Peak memory through thirty PDFs of 20 MB, server', hango: peak.server, ...limit },
    { measure: 'The same, with its worker processes', hango: peak.total, ...limit },
    { measure: 'First token after them', unit: ' ms', hango: ms.thirty, ...after(ms.one) },
    { measure: 'Prompt after them', unit: ' tokens', hango: tokens.get(thirty)!, ...after(tokens.get(one)!) },
  ];
}
