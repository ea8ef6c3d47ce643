import {
  isJSONRPCRequest,
  type JSONRPCMessage,
  ProtocolErrorCode,
  type RequestId,
  StreamableHTTPClientTransport,
  type Transport,
  type TransportSendOptions,
} from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import type { HttpClient } from '../../platform/http/client.ts';
import type { Log } from '../../platform/telemetry/log.ts';
import type { ServerConfig } from './config-file.ts';
import { repairedResult } from './result.ts';
import { repairedPage } from './tools.ts';

const NO_ANSWER = 'The connection ended before the server answered. The call may or may not have taken effect.';

/**
 * Stands between the SDK's client and a server. It repairs lists and results on their way in, because the client
 * refuses a whole answer for one mistake. It also outlives a failed handshake, so that a second one can be tried
 * without starting the server's program again: only `end` closes it.
 */
export class ServerTransport implements Transport {
  onclose: Transport['onclose'];
  onerror: Transport['onerror'];
  onmessage: Transport['onmessage'];
  readonly hasPerRequestStream: boolean | undefined;
  readonly #inner: Transport;
  /** The method of each request that has not been answered. */
  readonly #pending = new Map<RequestId, string>();
  #started: Promise<void> | undefined;

  constructor(
    config: ServerConfig,
    http: HttpClient,
    private readonly log: Log,
    onEnd: () => void,
  ) {
    this.#inner = transportFor(config, http, log);
    this.hasPerRequestStream = this.#inner.hasPerRequestStream;
    this.#inner.onmessage = (message) => this.onmessage?.(this.#repaired(message));
    this.#inner.onerror = (error) => this.onerror?.(error);
    this.#inner.onclose = () => {
      onEnd();
      this.onclose?.();
    };
  }

  get sessionId(): string | undefined {
    return this.#inner.sessionId;
  }

  setProtocolVersion(version: string): void {
    this.#inner.setProtocolVersion?.(version);
  }

  start(): Promise<void> {
    this.#started ??= this.#inner.start();
    return this.#started;
  }

  send(message: JSONRPCMessage, options?: TransportSendOptions): Promise<void> {
    if (!isJSONRPCRequest(message)) return this.#inner.send(message, options);
    const { id, method } = message;
    this.#pending.set(id, method);
    if (method !== 'tools/call') return this.#inner.send(message, options);
    // If the response stream ends without a result, fail the call now. The client would wait for its whole timeout.
    const onRequestStreamEnd = (): void => {
      if (this.#pending.delete(id))
        this.onmessage?.({ jsonrpc: '2.0', id, error: { code: ProtocolErrorCode.InternalError, message: NO_ANSWER } });
    };
    return this.#inner.send(message, { ...options, onRequestStreamEnd });
  }

  /** The client calls this when its handshake fails. It only detaches the client, and leaves the server running. */
  async close(): Promise<void> {
    const { onclose } = this;
    this.onclose = this.onerror = this.onmessage = undefined;
    onclose?.();
  }

  end(): Promise<void> {
    return this.#inner.close();
  }

  #repaired(message: JSONRPCMessage): JSONRPCMessage {
    if ('method' in message || message.id === undefined) return message;
    const method = this.#pending.get(message.id);
    this.#pending.delete(message.id);
    if (!('result' in message)) return message;
    if (method === 'tools/list') return { ...message, result: repairedPage(message.result, this.log) };
    return method === 'tools/call' ? { ...message, result: repairedResult(message.result) } : message;
  }
}

function transportFor(config: ServerConfig, http: HttpClient, log: Log): Transport {
  if ('url' in config)
    return new StreamableHTTPClientTransport(new URL(config.url), {
      fetch: http.fetch,
      requestInit: { headers: config.headers },
    });
  const { command, args, env, cwd } = config;
  // The client adds only HOME, LOGNAME, PATH, SHELL, TERM and USER to `env`.
  const transport = new StdioClientTransport({
    command,
    args,
    env,
    cwd,
    stderr: log.isLevelEnabled('debug') ? 'pipe' : 'ignore',
  });
  transport.stderr?.on('data', (chunk: Buffer) => log.debug({ stderr: String(chunk) }, 'an MCP server wrote'));
  return transport;
}
