import { EventSourceParserStream } from 'eventsource-parser/stream';
import { HangoError } from '../errors.ts';

const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 2000;

interface FollowOptions {
  /** Requests the run's events with these headers. */
  open: (headers: Record<string, string>) => Promise<Response>;
  signal: AbortSignal;
  /** Told when the connection is lost, and when it is back. */
  onConnection?: ((isUp: boolean) => void) | undefined;
  /** How long requests may fail before the last failure is thrown. */
  patienceMs?: number;
}

/**
 * Yields a run's events up to `run-finished`, each once, and reconnects after a broken connection or a restart. The
 * command line and the console share it, since a browser's `EventSource` cannot send a key.
 */
export async function* followEvents<Event>(options: FollowOptions): AsyncGenerator<Event> {
  const { open, signal, onConnection, patienceMs = Infinity } = options;
  let lastId = '';
  let lostAt: number | undefined;
  for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(pause * 2, LONGEST_PAUSE_MS)) {
    try {
      const { body } = await open({ 'last-event-id': lastId });
      if (lostAt !== undefined) onConnection?.(true);
      [lostAt, pause] = [undefined, FIRST_PAUSE_MS];
      if (!body) return;
      // Not every browser can iterate over a stream.
      const reader = body.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream()).getReader();
      for (let next = await reader.read(); !next.done; next = await reader.read()) {
        const { id = lastId, event, data } = next.value;
        lastId = id;
        yield { id, type: event, data: JSON.parse(data) as unknown } as Event;
        if (event === 'run-finished') return;
      }
    } catch (error) {
      signal.throwIfAborted();
      const isRefusal = error instanceof HangoError && error.status < 500 && error.status !== 429;
      if (isRefusal || (lostAt !== undefined && performance.now() - lostAt > patienceMs)) throw error;
    }
    if (lostAt === undefined) onConnection?.(false);
    lostAt ??= performance.now();
    await new Promise((resolve) => setTimeout(resolve, pause));
    signal.throwIfAborted();
  }
}
