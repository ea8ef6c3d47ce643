import { Api } from 'grammy';

/** Longer than a poll. */
const REQUEST_SECONDS = 40;

type GrammySignal = NonNullable<Parameters<Api['getMe']>[0]>;

/** grammY takes Node's signals, but declares a polyfill's. */
export function forGrammy(signal: AbortSignal): GrammySignal {
  return signal as unknown as GrammySignal;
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
    private readonly draining: AbortSignal,
  ) {
    this.id = Number.parseInt(token, 10);
    this.#filesRoot = `${apiRoot}/file/bot${token}`;
    this.api = new Api(token, { apiRoot, timeoutSeconds: REQUEST_SECONDS });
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

  /** It holds the token, so no error that may quote it can be passed on. */
  fileUrl(path: string): string {
    return `${this.#filesRoot}/${path}`;
  }
}
