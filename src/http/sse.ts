import { once } from 'node:events';
import type { FastifyReply } from 'fastify';
import { HangoError } from '../common/errors.ts';

const HEARTBEAT_MS = 15_000;
const HEADERS = {
  'content-type': 'text/event-stream; charset=utf-8',
  'cache-control': 'no-store',
  'x-accel-buffering': 'no',
};

/** The event streams that are open on this node. */
export class Streams {
  readonly #open = new Set<AbortController>();

  /** Writes each chunk as it comes, and asks for the next only when the client has taken it. */
  async send(reply: FastifyReply, chunks: (signal: AbortSignal) => AsyncIterable<string>): Promise<void> {
    const response = reply.hijack().raw;
    const stream = new AbortController();
    const stop = (): void => stream.abort();
    const heartbeat = setInterval(() => response.writableNeedDrain || response.write(':\n\n'), HEARTBEAT_MS);
    this.#open.add(stream);
    response.on('close', stop).writeHead(200, HEADERS);
    if (response.destroyed) stop();
    try {
      // A resumed stream may have nothing to say for a long time, and its client waits for the headers.
      response.cork();
      response.flushHeaders();
      setImmediate(() => response.uncork());
      for await (const chunk of chunks(stream.signal)) {
        if (!response.write(chunk)) await once(response, 'drain', { signal: stream.signal });
      }
    } catch (err) {
      if (!(stream.signal.aborted || err instanceof HangoError)) reply.log.error({ err }, 'an event stream failed');
    } finally {
      clearInterval(heartbeat);
      this.#open.delete(stream);
      response.off('close', stop).end();
    }
  }

  /** Clients reconnect with `Last-Event-ID`, to another node or to this one when it is back. */
  endAll(): void {
    for (const stream of this.#open) stream.abort();
  }
}
