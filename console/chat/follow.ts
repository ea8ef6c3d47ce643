import { EventSourceParserStream } from 'eventsource-parser/stream';
import { Refusal, send } from '../api.ts';
import type { RunEvent } from '../types.ts';

const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 5000;

interface Follower {
  signal: AbortSignal;
  onEvent: (event: RunEvent) => void;
  onConnection: (isUp: boolean) => void;
}

/** Reports each event of a run once, however often the connection breaks. `EventSource` cannot send a key. */
export async function follow(runId: string, { signal, onEvent, onConnection }: Follower): Promise<void> {
  let lastId = '';
  for (let pause = FIRST_PAUSE_MS; !signal.aborted; pause = Math.min(pause * 2, LONGEST_PAUSE_MS)) {
    try {
      const { body } = await send(`runs/${runId}/events`, { signal, headers: { 'last-event-id': lastId } });
      if (!body) return;
      onConnection(true);
      pause = FIRST_PAUSE_MS;
      const reader = body.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream()).getReader();
      for (let next = await reader.read(); !next.done; next = await reader.read()) {
        const { id, event, data } = next.value;
        lastId = id ?? lastId;
        onEvent({ type: event, data: JSON.parse(data) as unknown } as RunEvent);
        if (event === 'run-finished') return;
      }
    } catch (error) {
      if (error instanceof Refusal && error.status < 500 && error.status !== 429) throw error;
    }
    if (signal.aborted) return;
    onConnection(false);
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}
