import type { User } from '../../core/accounts/users.ts';
import type { Agent } from '../../core/agents/agent.ts';
import type { Run } from '../../core/runs/run.ts';
import type { RunEvent } from '../../core/runs/stream/events.ts';
import type { Config } from '../../platform/config/config.ts';
import type { Page } from '../../platform/db/page.ts';
import { codeOf, type Failure, HangoError, messageOf } from '../../platform/errors.ts';
import { type HttpClient, httpClient } from '../../platform/http/client.ts';
import { followEvents } from '../../platform/http/follow-events.ts';
import { named } from '../../platform/text/text.ts';
import { loadConfig } from './settings.ts';
import { oneLine } from './terminal.ts';

/** A server's type as it arrives in JSON, with strings for dates. */
export type Serialized<T> = { [Key in keyof T]: Date extends T[Key] ? Exclude<T[Key], Date> | string : T[Key] };

export type ApiRun = Serialized<Run>;
export type ApiUser = Serialized<User>;
export type ApiAgent = Pick<Agent, 'id' | 'name' | 'provider' | 'model' | 'visibility'>;
export type ApiEvent = Exclude<RunEvent, { type: 'run-finished' }> | { id: string; type: 'run-finished'; data: ApiRun };

const REQUEST_TIMEOUT_MS = 30_000;
/** After this long without a byte, a stream counts as broken. */
const SILENCE_MS = 300_000;
/** How long to keep reconnecting a broken stream: long enough for the server to restart. */
const RECONNECT_PATIENCE_MS = 30_000;

/** A client of hango's HTTP API. Every failure is a `HangoError` whose message can be printed. */
export class ApiClient {
  readonly #url: string;
  readonly #key: string;
  readonly #http: HttpClient;

  constructor({ client: { url, key }, env }: Pick<Config, 'client' | 'env'> = loadConfig()) {
    if (!key)
      throw new HangoError(
        'no_key',
        'There is no key for hango. Set HANGO_KEY to yours; on the host, `hango init` saves one in .env.',
      );
    this.#url = url;
    this.#key = key;
    this.#http = httpClient(env);
  }

  async request<T = void>(method: 'GET' | 'POST' | 'PATCH' | 'DELETE', path: string, body?: object): Promise<T> {
    const response = await this.#send(path, {
      method,
      signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
      ...(body && { body: JSON.stringify(body), headers: { 'content-type': 'application/json' } }),
    });
    if (response.status === 204) return undefined as T;
    return (await response.json().catch(() => Promise.reject(this.#notHango(response)))) as T;
  }

  async download(path: string): Promise<Buffer> {
    return Buffer.from(await (await this.#send(path, {})).arrayBuffer());
  }

  /** Fetches every page of a list. */
  async list<T>(path: string): Promise<T[]> {
    const items: T[] = [];
    const first = `${path}${path.includes('?') ? '&' : '?'}limit=500`;
    for (let next = first; ; ) {
      const page = await this.request<Page<T>>('GET', next);
      items.push(...page.data);
      if (!page.next_cursor) return items;
      next = `${first}&cursor=${encodeURIComponent(page.next_cursor)}`;
    }
  }

  async findAgent(nameOrId: string): Promise<ApiAgent> {
    return findByName('agent', await this.list<ApiAgent>('/v1/agents'), nameOrId);
  }

  /** Without `nameOrId`, finds the holder of the key. Only an admin can find anyone else. */
  async findUser(nameOrId?: string): Promise<ApiUser> {
    const me = await this.request<ApiUser>('GET', '/v1/me');
    return nameOrId === undefined ? me : findByName('user', await this.visibleUsers(me), nameOrId);
  }

  async visibleUsers(me: ApiUser): Promise<ApiUser[]> {
    return me.role === 'admin' ? this.list<ApiUser>('/v1/users') : [me];
  }

  follow(runId: string, signal: AbortSignal, onLost?: () => void): AsyncGenerator<ApiEvent> {
    return followEvents({
      open: (headers) => this.#send(`/v1/runs/${runId}/events`, { headers, signal }),
      signal,
      onConnection: (isUp) => isUp || onLost?.(),
      patienceMs: RECONNECT_PATIENCE_MS,
    });
  }

  async #send(
    path: string,
    init: Omit<RequestInit, 'headers'> & { headers?: Record<string, string> },
  ): Promise<Response> {
    const headers = { ...init.headers, authorization: `Bearer ${this.#key}` };
    const response = await this.#http
      .fetch(this.#url + path, { ...init, headers }, SILENCE_MS)
      .catch((error: Error) => {
        const cause = codeOf(error) ?? messageOf(error);
        const remedy = cause.startsWith('PROXY_')
          ? 'Check the proxy, or list the host in NO_PROXY.'
          : 'Start it with `hango serve`, or set HANGO_URL to its address.';
        throw new HangoError('no_server', `hango does not answer at ${this.#url} (${cause}). ${remedy}`, 503);
      });
    if (response.ok) return response;
    const body = (await response.json().catch(() => null)) as { error?: Partial<Failure> } | null;
    const { code, message } = body?.error ?? {};
    if (!code || !message || response.headers.has('x-unknown-route')) throw this.#notHango(response);
    const rejected = `hango at ${this.#url} does not accept the key. Set HANGO_KEY to a key of yours.`;
    throw new HangoError(
      code,
      response.status === 401 ? rejected : oneLine(message.replace('/openapi.json', '--help')),
      response.status,
    );
  }

  #notHango({ status }: Response): HangoError {
    const message = `The answer from ${this.#url} (HTTP ${status}) is not hango's. Check HANGO_URL, and that hango is running.`;
    return new HangoError('no_server', message, status);
  }
}

/** Finds one item by id, by exact name, or else by name ignoring case and accents. `kind` names it in errors. */
export function findByName<T extends { id: string; name: string }>(kind: string, items: T[], nameOrId: string): T {
  const exact = items.filter(({ id, name }) => id === nameOrId.toLowerCase() || name === nameOrId);
  const found = exact.length > 0 ? exact : named(items, nameOrId);
  if (found[0] && found.length === 1) return found[0];
  const problem = found[0]
    ? `Several ${kind}s are named "${nameOrId}". Give one of their ids: ${found.map(({ id }) => id).join(', ')}.`
    : `There is no ${kind} "${nameOrId}". You have: ${items.map(({ id, name }) => name || id).join(', ') || 'none'}.`;
  throw new HangoError(`unknown_${kind}`, oneLine(problem));
}
