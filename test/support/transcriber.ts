import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';

export type Transcriber = Awaited<ReturnType<typeof startTranscriber>>;

const KEY = 'dummy-transcription-key';
const MOST_BYTES = 25 * 1024 * 1024;
const FORMATS = /\.(flac|mp3|mp4|mpeg|mpga|m4a|ogg|wav|webm)$/;
/** How each model reports its usage. `whisper-1` is missing, as it is at OpenAI from 2027-02-26. */
const USAGE: Record<string, (seconds: number) => object | undefined> = {
  'gpt-transcribe': (seconds) => ({ type: 'duration', seconds }),
  'gpt-4o-mini-transcribe': (seconds) => ({ type: 'tokens', input_tokens: seconds * 10, output_tokens: 20 }),
  'home-whisper': () => undefined,
};

/** `/v1/audio/transcriptions` on loopback. A recording is a text such as "60s say:hello", and lasts 3 s by default. */
export async function startTranscriber() {
  /** The status of each request. */
  const statuses: number[] = [];
  const hooks: (() => unknown)[] = [];
  const refusal = (status: number, message: string) => [status, { error: { message } }] as const;

  async function answer(request: IncomingMessage) {
    const headers = { 'content-type': request.headers['content-type'] ?? '' };
    const body = await buffer(request);
    if (request.url !== '/v1/audio/transcriptions') return refusal(404, 'Invalid URL');
    if (request.headers.authorization !== `Bearer ${KEY}`) return refusal(401, 'Incorrect API key provided');
    if (body.length > MOST_BYTES) return refusal(413, 'Maximum content size limit exceeded');
    const form = await new Response(body, { headers }).formData();
    const [usageOf, file] = [USAGE[form.get('model') as string], form.get('file') as File];
    if (!usageOf) return refusal(404, 'The model does not exist');
    if (!FORMATS.test(file.name)) return refusal(400, 'Unsupported file format');
    const [, seconds = 3, text] = /^(?:(\d+)s )?say:(.*)/.exec(await file.text()) ?? [];
    if (text === undefined) return refusal(400, 'Audio file might be corrupted or unsupported');
    await hooks.shift()?.();
    return [200, { text, usage: usageOf(Number(seconds)) }] as const;
  }

  const server = createServer((request, response) => {
    answer(request)
      .then(([status, body]) => {
        statuses.push(status);
        response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
      })
      .catch(() => response.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return {
    url,
    key: KEY,
    env: { HANGO_TRANSCRIBE_BASE_URL: `${url}/v1`, HANGO_TRANSCRIBE_API_KEY: KEY },
    statuses,
    /** Runs before the next transcript is sent. If it throws, the connection is dropped. */
    beforeAnswer: (hook: () => unknown) => void hooks.push(hook),
    close: () => server.close().closeAllConnections(),
  };
}
