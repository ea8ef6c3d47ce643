import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { createParser } from 'eventsource-parser';
import type { Config } from '../../../platform/config/config.ts';
import { codeOf } from '../../../platform/errors.ts';
import { httpClient, SILENT } from '../../../platform/http/client.ts';
import { type Address, postJson } from '../../../platform/http/model-api.ts';
import { type CallUsage, type FailedCall, type ProviderResult, unavailable } from '../provider.ts';
import { type ApiError, parseApiError } from './api-errors.ts';

// The providers take only types from the makers' SDKs. Loading the two clients costs 30 MB and 0.3 s of CPU, and a
// short call costs 1.9 ms of CPU through Anthropic's client against 0.4 ms through this file.

/** Assembles the events of one streamed response. */
export interface EventReader {
  /** Takes one event's data. Returning a result ends the reading; a throw marks the stream as unreadable. */
  take(data: string): ProviderResult | ApiError | undefined;
  /** Called when the body ends first. Returns the result if the response is complete without a last event. */
  end?(): ProviderResult | undefined;
  /** What has been used so far. Undefined until the response begins. */
  usage(): CallUsage | undefined;
}

/**
 * Posts JSON to a model API, and hands the events of the response to `reader`. It never rejects. A failure carries
 * the usage so far, so that a response that was cut off is billed.
 */
export async function streamResponse(
  { env, runs: { silenceMs } }: Config,
  { address, body, signal }: { address: Address; body: string; signal: AbortSignal },
  reader: EventReader,
): Promise<ProviderResult | (ApiError & Pick<FailedCall, 'usage'>)> {
  try {
    const response = await postJson(httpClient(env), address, body, silenceMs, signal);
    const isDocument = /^(application\/json|text\/html)/.test(String(response.headers['content-type']));
    if (response.statusCode !== 200 || isDocument)
      return parseApiError(await text(response), response.statusCode, response.headers);
    const result = await readEvents(response, reader);
    return 'content' in result ? result : { ...result, usage: reader.usage() };
  } catch (error) {
    const code = codeOf(error) ?? 'unreadable response';
    const unreachable = `could not be reached at ${address.url.host} (${code})`;
    const cause = code === SILENT ? `said nothing for ${silenceMs / 1000} s` : unreachable;
    return { ...unavailable(cause), usage: reader.usage() };
  }
}

/** Resolves at the last event, without waiting for the body to end. Rejects when the body breaks or is malformed. */
function readEvents(body: Readable, reader: EventReader): Promise<ProviderResult | ApiError> {
  return new Promise((resolve, reject) => {
    let open = true;
    const parser = createParser({
      onEvent: ({ event, data }) => {
        if (!open || !data) return;
        const result = event === 'error' ? parseApiError(data) : reader.take(data);
        open = !result;
        if (result) resolve(result);
      },
    });
    body.on('error', reject);
    body.on('end', () => open && resolve(reader.end?.() ?? unavailable('broke off its answer')));
    body.setEncoding('utf8').on('data', (chunk: string) => {
      try {
        parser.feed(chunk);
      } catch (error) {
        open = false;
        body.destroy(error as Error);
        reject(error);
      }
    });
  });
}
