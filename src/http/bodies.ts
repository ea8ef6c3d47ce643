import type { Readable } from 'node:stream';
import type { FastifyRequest } from 'fastify';
import { z } from 'zod';
import { type Api, LARGE_BODY_LIMIT } from '../core/api.ts';
import { MB } from '../core/files/file.ts';
import { HangoError } from '../platform/errors.ts';
import { Queues } from '../platform/queues.ts';
import { inWorker } from '../platform/workers/workers.ts';
import type parse from './large-body.worker.ts';

/** Parsing and decoding take about 15 ms a megabyte, for which every other request would wait. */
const LARGEST_ON_MAIN_THREAD = MB;
const SMALLEST_CHUNK = 4096;

const parseLargeBody = inWorker<typeof parse>('large-body', {
  timeoutMs: 30_000,
  tooMuch: () => new HangoError('body_too_large', 'The body is too complex to read. Send less at a time.', 413),
});

/** The schema of a field that holds a file. In a large body, the worker has decoded it already. */
export function fileField(decode: (text: string) => Buffer | undefined, problem: string): z.ZodType<Buffer> {
  return z
    .unknown()
    .meta({ type: 'string' })
    .transform((value, context) => {
      const bytes = typeof value === 'string' ? decode(value) : value;
      if (Buffer.isBuffer(bytes)) return bytes;
      context.addIssue(problem);
      return z.NEVER;
    });
}

/** Accepts JSON bodies only. An empty body is valid, since many clients send the JSON content type with every request. */
export function acceptJson(api: Api): void {
  const parseHere = api.getDefaultJsonParser('error', 'error');
  const uploads = new Queues();

  async function receiveAndParse(request: FastifyRequest, payload: Readable): Promise<unknown> {
    const { chunks, size } = await receive(payload, request.routeOptions.bodyLimit);
    if (holdsFiles(request, size)) return parseLargeBody(chunks, { owner: request.actor.userId });
    if (size === 0) return undefined;
    return new Promise((resolve, reject) => {
      void parseHere(request, Buffer.concat(chunks).toString(), (error, body) =>
        error ? reject(error) : resolve(body),
      );
    });
  }

  api.removeAllContentTypeParsers();
  api.addContentTypeParser('application/json', async (request: FastifyRequest, payload: Readable) => {
    const declared = Number(request.headers['content-length']);
    if (declared > request.routeOptions.bodyLimit) throw tooLarge();
    if (!holdsFiles(request, declared)) return receiveAndParse(request, payload);
    // One at a time for each person, so that a batch of uploads waits in their client and not in memory.
    return uploads.add(request.actor.userId, () => receiveAndParse(request, payload));
  });
}

function holdsFiles({ routeOptions }: FastifyRequest, bytes: number): boolean {
  return bytes > LARGEST_ON_MAIN_THREAD && routeOptions.bodyLimit === LARGE_BODY_LIMIT;
}

/** Fastify would join the chunks, which for a large body takes 40 ms in one go. */
async function receive(payload: Readable, limit: number): Promise<{ chunks: Buffer[]; size: number }> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    // Destroying the stream would close the connection before the refusal is sent.
    for await (const chunk of payload.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
      // A body that is sent a byte at a time would otherwise hold a buffer for each.
      const small = (chunks.at(-1)?.length ?? Infinity) < SMALLEST_CHUNK ? chunks.pop() : undefined;
      chunks.push(small ? Buffer.concat([small, chunk]) : chunk);
      size += chunk.length;
      if (size > limit) break;
    }
  } catch {
    throw new HangoError('bad_request', 'The body broke off. Send it again.');
  }
  if (size > limit) throw tooLarge();
  return { chunks, size };
}

function tooLarge(): HangoError {
  return new HangoError('body_too_large', 'The body is over the limit for this route. Send less at a time.', 413);
}
