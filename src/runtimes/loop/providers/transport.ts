import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { StringDecoder } from 'node:string_decoder';
import { createParser } from 'eventsource-parser';
import type { Environment } from '../../../platform/config/config.ts';
import { codeOf } from '../../../platform/errors.ts';
import { httpClient, SILENT } from '../../../platform/http/client.ts';
import { type Address, postJson } from '../../../platform/http/model-api.ts';
import { type Reply, unavailable } from '../provider.ts';
import { type ApiError, parseApiError } from './api-errors.ts';

export interface EventReader {
  /** Takes one event's data. A result ends the reading; a throw marks the stream as unreadable. */
  take(data: string): Reply | ApiError | undefined;
  /** The result, if the body may end here. */
  end?(): Reply | undefined;
}

/** Never rejects. */
type Post = (body: string, reader: EventReader, signal: AbortSignal) => Promise<Reply | ApiError>;

/** Posts JSON to a model API, and hands the events of its answer to a reader. */
export function createTransport(address: Address, silenceMs: number, env: Environment): Post {
  const http = httpClient(env);
  return async (body, reader, signal) => {
    try {
      const response = await postJson(http, address, body, silenceMs, signal);
      const isDocument = /^(application\/json|text\/html)/.test(String(response.headers['content-type']));
      if (response.statusCode === 200 && !isDocument) return await readEvents(response, reader);
      return parseApiError(await text(response), response.statusCode, response.headers);
    } catch (error) {
      const code = codeOf(error) ?? 'unreadable response';
      const silent = code === SILENT;
      return unavailable(
        silent ? `said nothing for ${silenceMs / 1000} s` : `could not be reached at ${address.url.host} (${code})`,
      );
    }
  };
}

/** Settles at the answer's end, without waiting for the body's. Rejects when the body breaks or is malformed. */
function readEvents(body: Readable, reader: EventReader): Promise<Reply | ApiError> {
  return new Promise((resolve, reject) => {
    let open = true;
    const decoder = new StringDecoder();
    const parser = createParser({
      onEvent: ({ event, data }) => {
        if (!open || !data) return;
        const result = event === 'error' ? parseApiError(data) : reader.take(data);
        if (!result) return;
        open = false;
        resolve(result);
      },
    });
    body.on('error', reject);
    body.on('end', () => {
      if (open) resolve(reader.end?.() ?? unavailable('broke off its answer'));
    });
    body.on('data', (chunk: Buffer) => {
      try {
        parser.feed(decoder.write(chunk));
      } catch (error) {
        open = false;
        body.destroy(error as Error);
        reject(error);
      }
    });
  });
}
