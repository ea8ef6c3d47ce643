import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import { createParser } from 'eventsource-parser';
import writeXlsx from 'write-excel-file/node';
import { pdfOf } from '../../test/support/sample-files.ts';
import type { Rig } from '../rig.ts';

export interface Played {
  /** From the request's first byte to the answer's first token, or to the refusal. */
  ms: number;
  /** The error code of a refused request. */
  refusal?: string;
  toolResult?: string;
  run?: { session_id: string; usage: Record<string, number> };
}

/** Encoded ahead of time, since that would stall the client that also takes the time. */
export function bodyOf(target: object, input: string, files: Record<string, Buffer> = {}): Buffer {
  const attachments = Object.entries(files).map(([name, bytes]) => ({ name, data: bytes.toString('base64') }));
  return Buffer.from(JSON.stringify({ ...target, input, attachments, stream: true }));
}

/** Plays a run to its end. Throws if it is accepted and does not succeed. */
export async function play(rig: Rig, key: string, body: Buffer): Promise<Played> {
  const started = performance.now();
  const headers = { authorization: `Bearer ${key}`, 'content-type': 'application/json' };
  const sent = request(`${rig.url()}/v1/runs`, { method: 'POST', headers }).end(body);
  const [response] = (await once(sent, 'response')) as [IncomingMessage];
  // The server hangs up on the rest of a body that is too large.
  sent.on('error', () => {});
  const played: Played = { ms: 0 };
  const parser = createParser({
    onEvent({ event, data }) {
      if (event === 'text-delta') played.ms ||= performance.now() - started;
      if (event === 'tool-result') played.toolResult = JSON.parse(data).text;
      if (event === 'run-finished') played.run = JSON.parse(data);
    },
  });
  for await (const chunk of response.setEncoding('utf8')) {
    if (response.statusCode !== 200) return { ms: performance.now() - started, refusal: JSON.parse(chunk).error.code };
    parser.feed(chunk);
  }
  if (!played.ms) throw new Error(`The run gave no answer: ${JSON.stringify(played.run)}`);
  return played;
}

/** Sixty pages of text, padded to just under 20 MB as pictures would. */
export function heavyPdf(): Buffer {
  const page = (number: number): string =>
    `Section ${number}: the tenant shall keep the garden in good order.\n`.repeat(40);
  const pages = Array.from({ length: 60 }, (_, index) => page(index + 1));
  return pdfOf(pages, 19_990_000 - pdfOf(pages).length);
}

export const SUM = 'run console.log(files[0].rows.slice(1).reduce((sum, row) => sum + row[3], 0).toFixed(2))';

/** A bank statement, and what `SUM` must print for it. */
export function statement(length: number): { rows: (string | number)[][]; sum: string } {
  const cents = (index: number): number => ((index * 7919) % 50_000) - 30_000;
  const indexes = Array.from({ length }, (_, index) => index);
  const rows = indexes.map((index) => [
    new Date(1.7e12 + index * 3.6e6).toISOString().slice(0, 10),
    `Card payment ${(index * 104_729) % 9973}`,
    ['Food', 'Rent', 'School', 'Travel'][index % 4],
    cents(index) / 100,
    index,
  ]);
  const sum = (indexes.reduce((total, index) => total + cents(index), 0) / 100).toFixed(2);
  return { rows: [['Date', 'Text', 'Kind', 'Amount', 'Number'], ...rows], sum };
}

export function workbookOf(rows: (string | number)[][]): Promise<Buffer> {
  return writeXlsx(rows).toBuffer();
}

export function csvOf(rows: (string | number)[][]): Buffer {
  return Buffer.from(rows.map((row) => row.join(',')).join('\n'));
}
