import { EventSourceParserStream } from 'eventsource-parser/stream';

export type Client = ReturnType<typeof createClient>;
export type Stream = ReturnType<typeof readStream>;

export interface StreamEvent {
  id: string;
  type: string;
  data: ReturnType<typeof JSON.parse>;
}

/** The text that a client shows: deltas, less what a reset took back. A tool call ends a message. */
export function shownText(events: StreamEvent[]): string {
  let [finished, unfinished] = ['', ''];
  for (const { type, data } of events) {
    if (type === 'text-delta') unfinished += data.text;
    if (type === 'tool-call') finished += unfinished;
    if (type === 'tool-call' || type === 'text-reset') unfinished = '';
  }
  return finished + unfinished;
}

function readStream(response: Response) {
  const reader = response
    .body!.pipeThrough(new TextDecoderStream())
    .pipeThrough(new EventSourceParserStream())
    .getReader();
  const events: StreamEvent[] = [];
  /** Reads on to the next event of `type`; throws if the stream ends first. */
  async function until(type: string): Promise<StreamEvent> {
    for (;;) {
      const { value } = await reader.read();
      if (!value) throw new Error(`the stream ended before ${type}: ${JSON.stringify(events.slice(-3))}`);
      const event = { id: value.id ?? '', type: value.event ?? '', data: JSON.parse(value.data) };
      events.push(event);
      if (event.type === type) return event;
    }
  }
  return {
    events,
    until,
    /** Reads to the end: the finished run, with `events` and the `text` that a client shows. */
    finish: async () => ({ ...(await until('run-finished')).data, events, text: shownText(events) }),
    close: () => reader.cancel(),
  };
}

/** hango's HTTP API under one key. */
export function createClient(url: () => string, key: string) {
  function send(method: string, path: string, body?: unknown, headers: Record<string, string> = {}) {
    return fetch(url() + path, {
      method,
      headers: { authorization: `Bearer ${key}`, 'content-type': 'application/json', ...headers },
      body: body === undefined ? undefined : JSON.stringify(body),
    });
  }
  /** The status and body, whatever they are. */
  async function request(...args: Parameters<typeof send>) {
    const response = await send(...args);
    const text = await response.text();
    return { status: response.status, body: text ? JSON.parse(text) : undefined };
  }
  /** The body; throws on a refusal. */
  async function call(...args: Parameters<typeof send>) {
    const { status, body } = await request(...args);
    if (status >= 400) throw new Error(`${args[0]} ${args[1]}: ${status} ${JSON.stringify(body)}`);
    return body;
  }
  async function open(...args: Parameters<typeof send>) {
    const response = await send(...args);
    if (response.status !== 200) throw new Error(`${args[0]} ${args[1]}: ${response.status} ${await response.text()}`);
    return readStream(response);
  }
  /** Creates a run with `stream: true`; `id` and `sessionId` come from its first event. */
  async function start(body: object) {
    const stream = await open('POST', '/v1/runs', { input: 'hi', ...body, stream: true });
    const { data } = await stream.until('run-started');
    return { ...stream, id: data.run_id as string, sessionId: data.session_id as string };
  }
  return {
    key,
    request,
    get: (path: string) => call('GET', path),
    post: (path: string, body?: unknown, headers?: Record<string, string>) => call('POST', path, body, headers),
    patch: (path: string, body: unknown) => call('PATCH', path, body),
    delete: (path: string) => call('DELETE', path),
    start,
    /** Plays a run to its end. */
    run: async (body: object) => (await start(body)).finish(),
    follow: (runId: string, lastEventId = '') =>
      open('GET', `/v1/runs/${runId}/events`, undefined, { 'last-event-id': lastEventId }),
    messages: async (sessionId: string) => (await call('GET', `/v1/sessions/${sessionId}/messages?limit=500`)).data,
  };
}
