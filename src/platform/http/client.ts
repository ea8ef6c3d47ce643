import type { LookupAddress } from 'node:dns';
import http, { type ClientRequest, type IncomingMessage } from 'node:http';
import https from 'node:https';
import { Readable } from 'node:stream';
import type { Environment } from '../config/config.ts';
import { codeOf } from '../errors.ts';
import { type ProxyChooser, readProxies } from './proxies.ts';

/** The `code` of the error when a server has said nothing for too long. */
export const SILENT = 'SILENT';

/** An idle connection is kept this long, so that the next message of a conversation needs no TLS handshake. */
const KEEP_ALIVE_MS = 60_000;
const NO_BODY_STATUSES = [204, 205, 304];

export type Tls = Pick<https.AgentOptions, 'ca' | 'cert' | 'key'>;

export interface RequestOptions {
  /** By default POST if there is a body, and otherwise GET. */
  method?: string | undefined;
  headers?: Record<string, string> | undefined;
  body?: string | Buffer | Readable | undefined;
  /** Also ends the reading of the response. */
  signal?: AbortSignal | undefined;
  /** How long the server may say nothing, before or during its response. */
  silenceMs?: number | undefined;
  /** Connects to one of these and to nothing else. Neither this machine nor a proxy looks up the URL's name. */
  addresses?: LookupAddress[] | undefined;
  tls?: Tls | undefined;
}

const clients = new WeakMap<Environment, HttpClient>();

/** The client for these settings, whose connections all its callers share. Throws if a proxy setting is wrong. */
export function httpClient(env: Environment): HttpClient {
  const client = clients.get(env) ?? new HttpClient(readProxies(env));
  clients.set(env, client);
  return client;
}

/**
 * Every outgoing HTTP request. It follows no redirect, so a key goes only to the server that it was meant for. It is
 * built on Node's own client, because undici, which is also behind `fetch`, holds over 20 MB more.
 */
export class HttpClient {
  readonly #agents = new Map<string, Promise<http.Agent>>();

  constructor(readonly proxyFor: ProxyChooser) {}

  /**
   * Resolves at the response's headers; the caller reads the body or destroys it. Rejects with the signal's reason,
   * or with an error that has a `code`, which starts with `PROXY_` if the proxy was at fault.
   */
  async request(url: URL, options: RequestOptions = {}): Promise<IncomingMessage> {
    const { body, method = body === undefined ? 'GET' : 'POST', addresses, signal } = options;
    const proxy = this.proxyFor(url);
    const route = addresses ? await pinnedRoute(url, proxy, addresses) : { agent: await this.#agentFor(url, proxy) };
    signal?.throwIfAborted();
    const headers = { 'user-agent': 'hango', ...options.headers, host: url.host };
    const { request: send } = url.protocol === 'https:' ? https : http;
    const request = send(url, { method, headers, ...route, ...options.tls });
    const response = responseTo(request, options, proxy !== undefined);
    if (body instanceof Readable) body.on('error', (error) => request.destroy(error)).pipe(request);
    else request.end(body);
    return response;
  }

  /** `request` in the shape of the standard `fetch` with `redirect: 'manual'`, for libraries and for forms. */
  readonly fetch = async (url: string | URL, init: RequestInit = {}, silenceMs?: number): Promise<Response> => {
    // Encodes each kind of body, and sets its content type.
    const encoded = new Response(init.body, { headers: init.headers });
    const incoming = await this.request(new URL(url), {
      method: init.method ?? 'GET',
      headers: Object.fromEntries(encoded.headers),
      body: encoded.body ? Buffer.from(await encoded.arrayBuffer()) : undefined,
      signal: init.signal ?? undefined,
      silenceMs,
    });
    const { statusCode: status = 0, statusMessage: statusText, headersDistinct } = incoming;
    const headers = new Headers();
    for (const [name, values = []] of Object.entries(headersDistinct)) headers.set(name, values.join(', '));
    const hasBody = !NO_BODY_STATUSES.includes(status);
    if (!hasBody) incoming.resume();
    return new Response(hasBody ? webStreamOf(incoming) : null, { status, statusText, headers });
  };

  /** A new agent that reaches `url` as `request` would, for a library that sends its own requests. */
  async newAgent(url: URL, tls: Tls = {}): Promise<http.Agent> {
    const agent = await createAgent(url, this.proxyFor(url));
    // A proxy agent's constructor would apply these to the connection with the proxy, not with the server.
    Object.assign((agent as https.Agent).options, tls);
    return agent;
  }

  #agentFor(url: URL, proxy: URL | undefined): Promise<http.Agent> {
    const key = `${url.protocol} ${proxy ? 'proxied' : 'direct'}`;
    const agent = this.#agents.get(key) ?? createAgent(url, proxy);
    this.#agents.set(key, agent);
    return agent;
  }
}

async function createAgent(url: URL, proxy: URL | undefined, { pinned = false } = {}): Promise<http.Agent> {
  const isSecure = url.protocol === 'https:';
  const options = { keepAlive: !pinned, timeout: KEEP_ALIVE_MS };
  if (!proxy) return new (isSecure ? https : http).Agent(options);
  if (proxy.protocol.startsWith('socks')) {
    // It is given no `timeout`, which in this agent would also end a response that pauses.
    return new (await import('socks-proxy-agent')).SocksProxyAgent(proxy, { keepAlive: options.keepAlive });
  }
  // The login goes as a header, because the agents print their URL under `DEBUG`.
  const login = Buffer.from(decodeURIComponent(`${proxy.username}:${proxy.password}`)).toString('base64');
  const headers = proxy.username || proxy.password ? { 'Proxy-Authorization': `Basic ${login}` } : {};
  // A pinned request is tunnelled even over plain HTTP. Otherwise the proxy could connect to the name in its `Host` header.
  if (isSecure || pinned)
    return new (await import('https-proxy-agent')).HttpsProxyAgent(proxy.origin, { ...options, headers });
  return new (await import('http-proxy-agent')).HttpProxyAgent(proxy.origin, { ...options, headers });
}

/** Options that connect only to `addresses`. The agent is new, since a shared one may hold a connection to another address. */
async function pinnedRoute(url: URL, proxy: URL | undefined, addresses: LookupAddress[]): Promise<http.RequestOptions> {
  const agent = await createAgent(url, proxy, { pinned: true });
  // IPv4 goes first, since not every proxy has IPv6. The certificate is still checked against the name in the `Host` header.
  const [first] = addresses.toSorted((a, b) => a.family - b.family);
  if (!first) throw new Error('there is no address to connect to');
  if (proxy) return { agent, hostname: first.address };
  // With `autoSelectFamily`, a socket asks for the whole list of addresses, and tries each.
  Object.assign((agent as https.Agent).options, { autoSelectFamily: true });
  return { agent, lookup: (_name, _options, done) => process.nextTick(done, null, addresses) };
}

function failure(code: string, message: string): Error {
  return Object.assign(new Error(message), { code });
}

/** Waits for the response's headers. The signal and the silence limit go on applying while its body is read. */
function responseTo(request: ClientRequest, options: RequestOptions, isProxied: boolean): Promise<IncomingMessage> {
  const { signal, silenceMs } = options;
  return new Promise((resolve, reject) => {
    let response: IncomingMessage | undefined;
    // While a request waits for a proxy it has no socket, and Node would neither time it out nor report its end.
    const fail = (error: Error): void => {
      clearTimeout(connecting);
      reject(error);
      (response ?? request).destroy(error);
    };
    const failAtProxy = (cause: string | number): void =>
      fail(failure(`PROXY_${cause}`, `the proxy failed (${cause})`));
    const connecting = isProxied ? setTimeout(failAtProxy, silenceMs ?? KEEP_ALIVE_MS, SILENT) : undefined;
    const abort = (): void => fail(signal?.reason as Error);

    signal?.addEventListener('abort', abort);
    if (silenceMs) request.setTimeout(silenceMs, () => fail(failure(SILENT, 'the server said nothing')));
    request
      .on('socket', () => clearTimeout(connecting))
      .on('close', () => {
        signal?.removeEventListener('abort', abort);
        // Node reports no error when a server switches to another protocol.
        if (!response) reject(failure('ECONNRESET', 'the server sent no response'));
      })
      .on('error', (error) => (isProxied && !request.socket ? failAtProxy(codeOf(error) ?? 'FAILED') : reject(error)))
      // The agent would report a proxy's refusal as the server's response, and a server's 403 means a bad key.
      .on('proxyConnect', ({ statusCode = 200 }: IncomingMessage) => statusCode === 200 || failAtProxy(statusCode))
      .on('response', (started) =>
        isProxied && started.statusCode === 407 ? failAtProxy(407) : resolve((response = started)),
      );
  });
}

/** Node 20's `Readable.toWeb` can throw outside any handler when its reader cancels. */
function webStreamOf(body: Readable): ReadableStream<Uint8Array> {
  const chunks = body[Symbol.asyncIterator]() as AsyncIterator<Buffer, undefined>;
  return new ReadableStream({
    async pull(controller) {
      const { value } = await chunks.next();
      if (value) controller.enqueue(value);
      else controller.close();
    },
    cancel: () => void body.destroy(),
  });
}
