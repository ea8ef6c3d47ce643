import { once } from 'node:events';
import type { FastifyReply } from 'fastify';
import { HangoError } from '../platform/errors.ts';

/** A client that reads nothing between two heartbeats is disconnected. It can resume with `Last-Event-ID`. */
const HEARTBEAT_MS = 20_000;
const HEADERS = {
  'content-type': 'text/event-stream; charset=utf-8',
  'cache-control': 'no-store',
  'x-accel-buffering': 'no',
};

type Chunks = (signal: AbortSignal) => AsyncIterable<string>;

/** The event streams that are open on this node. */
export class Streams {
  /** The streams of each person, by user id. */
  readonly #open = new Map<string, Set<AbortController>>();

  constructor(private readonly limitPerPerson: number) {}

  /**
   * Sends the chunks that `prepare` gives. It is called after the check of the limit, so a request over the limit has
   * no effect, and before the headers are sent, so an error that it throws still gets its own status.
   */
  async send(reply: FastifyReply, prepare: () => Promise<Chunks>): Promise<void> {
    const { userId } = reply.request.actor;
    const open = this.#open.get(userId) ?? new Set();
    if (open.size >= this.limitPerPerson) {
      throw new HangoError('too_many_streams', `You have ${open.size} streams open. Close some, or poll the run.`, 429);
    }
    const stream = new AbortController();
    this.#open.set(userId, open.add(stream));
    try {
      await writeChunks(reply, await prepare(), stream);
    } finally {
      open.delete(stream);
    }
  }

  /** For shutdown. Clients reconnect with `Last-Event-ID`, to another node or to this one when it is back. */
  endAll(): void {
    for (const open of this.#open.values()) for (const stream of open) stream.abort();
  }
}

/** Asks for the next chunk only when the client has read the last one, so a stalled client holds one chunk in memory. */
async function writeChunks(reply: FastifyReply, chunks: Chunks, stream: AbortController): Promise<void> {
  const response = reply.hijack().raw;
  const stop = (): void => stream.abort();
  let stalled = false;
  const heartbeat = setInterval(() => {
    if (stalled) response.destroy();
    stalled = response.writableNeedDrain;
    if (!stalled) response.write(':\n\n');
  }, HEARTBEAT_MS);
  response.on('close', stop).writeHead(200, HEADERS);
  if (response.destroyed) stop();
  // Headers normally leave with the first chunk. A resumed stream may have none for a long time, so send them anyway.
  const flushHeaders = setImmediate(() => response.flushHeaders());
  try {
    for await (const chunk of chunks(stream.signal)) {
      clearImmediate(flushHeaders);
      if (!response.write(chunk)) await once(response, 'drain', { signal: stream.signal });
      stalled = false;
    }
  } catch (err) {
    if (!(stream.signal.aborted || err instanceof HangoError)) reply.log.error({ err }, 'an event stream failed');
  } finally {
    clearImmediate(flushHeaders);
    clearInterval(heartbeat);
    response.off('close', stop).end();
  }
}
