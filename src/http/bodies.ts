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
  const parse = api.getDefaultJsonParser('error', 'error');
  api.removeAllContentTypeParsers();
  api.addContentTypeParser<Buffer>('application/json', { parseAs: 'buffer' }, (request, body, done) => {
    if (body.length === 0) done(null, undefined);
    else if (!holdsFiles(request, body.length)) void parse(request, body.toString(), done);
    else parseLargeBody(body, { owner: request.actor.userId }).then((parsed) => done(null, parsed), done);
  });
  receiveInTurn(api);
}

function holdsFiles({ routeOptions }: FastifyRequest, bytes: number): boolean {
  return bytes > LARGEST_ON_MAIN_THREAD && routeOptions.bodyLimit === LARGE_BODY_LIMIT;
}

/** Receives each person's large bodies one at a time, so that a batch of uploads waits in their client and not in memory. */
function receiveInTurn(api: Api): void {
  const queues = new Queues();
  const endTurn = new WeakMap<FastifyRequest, () => void>();
  api.addHook('preParsing', (request, { raw: response }, _payload, receive) => {
    const length = Number(request.headers['content-length']);
    if (!holdsFiles(request, length) || length > LARGE_BODY_LIMIT) return receive();
    const ended = new Promise<void>((resolve) => {
      endTurn.set(request, resolve);
      response.once('close', resolve);
    });
    void queues.add(request.actor.userId, () => {
      receive();
      return ended;
    });
  });
  api.addHook('preValidation', (request, _reply, done) => {
    endTurn.get(request)?.();
    done();
  });
}
