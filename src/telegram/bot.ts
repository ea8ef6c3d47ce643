import { json } from 'node:stream/consumers';
import { Api } from 'grammy';
import type { Services } from '../core/runs/services.ts';
import type { HttpClient, RequestOptions } from '../platform/http/client.ts';
import type { Place } from './addresses.ts';

/** Longer than a poll. */
const REQUEST_SECONDS = 40;
/** 20 MB over a slow home connection. */
export const UPLOAD_SECONDS = 300;
const DOWNLOAD_SILENCE_MS = 30_000;

export interface BotIdentity {
  id: number;
  username: string;
}

export interface BotContext {
  services: Services;
  bot: Bot;
  /** Aborts when this node stops taking updates. */
  stopping: AbortSignal;
}

export type GrammySignal = NonNullable<Parameters<Api['getMe']>[0]>;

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

function createApi(token: string, apiRoot: string, http: HttpClient, timeoutSeconds: number): Api {
  const api = new Api(token, { apiRoot, timeoutSeconds, fetch: fetchForGrammy(http) });
  // A refusal's description ends up in an error's message, and a proxy's refusal may quote the URL with the token.
  api.config.use(async (call, method, payload, signal) => {
    const result = await call(method, payload, signal);
    return result.ok ? result : { ...result, description: `${result.description}`.replaceAll(token, 'TOKEN') };
  });
  return api;
}

/** Our account at Telegram, and the only holder of its token. */
export class Bot {
  readonly id: number;
  readonly api: Api;
  /** Waits as long as an upload may take. The rate limiter gives every other call a shorter limit. */
  readonly outboundApi: Api;
  readonly #filesRoot: string;
  #username: string | undefined;

  constructor(
    token: string,
    apiRoot: string,
    private readonly http: HttpClient,
    private readonly draining: AbortSignal,
  ) {
    this.id = Number.parseInt(token, 10);
    this.#filesRoot = `${apiRoot}/file/bot${token}`;
    this.api = createApi(token, apiRoot, http, REQUEST_SECONDS);
    this.outboundApi = createApi(token, apiRoot, http, UPLOAD_SECONDS);
  }

  /** Asks Telegram until it has answered once. */
  async identity(): Promise<BotIdentity> {
    this.#username ??= (await this.api.getMe(forGrammy(this.draining))).username;
    return { id: this.id, username: this.#username };
  }

  /** One try, outside the outbox and the rate limiter. */
  sendDirectly({ chatId, threadId }: Place, text: string, signal: AbortSignal): Promise<unknown> {
    return this.api.sendMessage(chatId, text, { message_thread_id: threadId }, forGrammy(signal));
  }

  /** The content of the file at `path`, which `getFile` gives. */
  async download(path: string, signal: AbortSignal): Promise<Buffer> {
    const url = new URL(`${this.#filesRoot}/${path}`);
    const response = await this.http.request(url, { signal, silenceMs: DOWNLOAD_SILENCE_MS });
    if (response.statusCode === 200) return Buffer.concat((await response.toArray()) as Buffer[]);
    response.destroy();
    throw Object.assign(new Error('the download was refused'), { code: `HTTP_${response.statusCode}` });
  }
}
