import { buffer, json } from 'node:stream/consumers';
import { Api } from 'grammy';
import type { HttpClient, RequestOptions } from '../platform/http/client.ts';

/** Longer than a poll. */
const REQUEST_SECONDS = 40;
const DOWNLOAD_SILENCE_MS = 30_000;

type GrammySignal = NonNullable<Parameters<Api['getMe']>[0]>;

/** grammY takes Node's signals, but declares a polyfill's. */
export function forGrammy(signal: AbortSignal): GrammySignal {
  return signal as unknown as GrammySignal;
}

/** As much of `fetch` as grammY uses. A whole `Response` would load undici. */
function fetchForGrammy(http: HttpClient): (url: string, init: RequestOptions) => Promise<Pick<Response, 'json'>> {
  return async (url, { headers, body, signal: polyfill }) => {
    // grammY's signal is a polyfill, which has no `reason` and no `throwIfAborted`.
    const stop = new AbortController();
    if (polyfill?.aborted) stop.abort();
    polyfill?.addEventListener('abort', () => stop.abort());
    const response = await http.request(new URL(url), { headers, body, signal: stop.signal });
    return { json: () => json(response) };
  };
}

/** Our account at Telegram, and the only holder of its token. */
export class Bot {
  readonly id: number;
  readonly api: Api;
  readonly #filesRoot: string;
  #username: Promise<string> | undefined;

  constructor(
    token: string,
    apiRoot: string,
    private readonly http: HttpClient,
    private readonly draining: AbortSignal,
  ) {
    this.id = Number.parseInt(token, 10);
    this.#filesRoot = `${apiRoot}/file/bot${token}`;
    this.api = new Api(token, { apiRoot, timeoutSeconds: REQUEST_SECONDS, fetch: fetchForGrammy(http) });
    // A refusal becomes an error's message, and a proxy's may quote the URL.
    this.api.config.use(async (call, method, payload, signal) => {
      const result = await call(method, payload, signal);
      return result.ok ? result : { ...result, description: `${result.description}`.replaceAll(token, 'TOKEN') };
    });
  }

  /** Asks Telegram until it has answered once. */
  username(): Promise<string> {
    this.#username ??= this.api.getMe(forGrammy(this.draining)).then(
      ({ username }) => username,
      (error: unknown) => {
        this.#username = undefined;
        throw error;
      },
    );
    return this.#username;
  }

  /** The content of the file at `path`, which `getFile` gives. */
  async download(path: string, signal: AbortSignal): Promise<Buffer> {
    const url = new URL(`${this.#filesRoot}/${path}`);
    const response = await this.http.request(url, { signal, silenceMs: DOWNLOAD_SILENCE_MS });
    if (response.statusCode === 200) return buffer(response);
    response.destroy();
    const { statusCode } = response;
    throw Object.assign(new Error(`the server answered ${statusCode}`), { code: `HTTP_${statusCode}` });
  }
}
