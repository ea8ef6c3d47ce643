import { setTimeout as sleep } from 'node:timers/promises';
import {
  type CallToolResult,
  Client,
  type Tool as ListedTool,
  ProtocolError,
  SdkErrorCode,
  SdkHttpError,
} from '@modelcontextprotocol/client';
import { CfWorkerJsonSchemaValidator } from '@modelcontextprotocol/client/validators/cf-worker';
import { codeOf } from '../../platform/errors.ts';
import type { HttpClient } from '../../platform/http/client.ts';
import { version } from '../../platform/package.ts';
import type { Log } from '../../platform/telemetry/log.ts';
import type { ServerConfig } from './config-file.ts';
import { ServerTransport } from './transport.ts';

/** The SDK's own timeout is this much longer than a server's time limit, so that the tool chain ends a call first. */
const TIMEOUT_MARGIN_MS = 60_000;
/** The version of the protocol that has no `initialize`. */
const STATELESS_VERSION = '2026-07-28';
/** For the second handshake. The server has already refused the first, so it needs no time to start. */
const PROBE_TIMEOUT_MS = 10_000;
const RESUBSCRIBE_AFTER_MS = 30_000;
const MAX_PAGES = 1000;

/** One process of a server, or one HTTP session with it. Once closed, it is replaced and never reopened. */
export class ServerConnection {
  readonly #client = new Client({ name: 'hango', version }, { jsonSchemaValidator: new CfWorkerJsonSchemaValidator() });
  readonly #transport: ServerTransport;
  readonly #timeoutMs: number;
  #closing: Promise<void> | undefined;
  #checking = false;
  #listedAt = 0;
  #hadSession = false;
  /** Resolves once the tools have been listed. */
  readonly opened: Promise<void>;

  constructor(
    config: ServerConfig,
    http: HttpClient,
    private readonly log: Log,
    private readonly onToolsListed: (tools: ListedTool[]) => void,
  ) {
    this.#transport = new ServerTransport(config, http, log, () => void this.close());
    this.#timeoutMs = config.timeout + TIMEOUT_MARGIN_MS;
    this.opened = this.#open();
  }

  get closed(): boolean {
    return this.#closing !== undefined;
  }

  async call(tool: ListedTool, input: Record<string, unknown>, signal: AbortSignal): Promise<CallToolResult> {
    try {
      const options = { signal, timeout: this.#timeoutMs, toolDefinition: tool };
      return await this.#client.callTool({ name: tool.name, arguments: input }, options);
    } catch (error) {
      if (this.isSessionGone(error)) void this.close();
      else if (!(error instanceof ProtocolError)) void this.#closeIfDead();
      throw error;
    }
  }

  /** Whether the server has lost the session, and so did not run the call. The protocol says 404; many send 400. */
  isSessionGone(error: unknown): boolean {
    if (!(error instanceof SdkHttpError) || !this.#hadSession) return false;
    return error.status === 404 || (error.status === 400 && /session|not initialized/i.test(error.message));
  }

  close(): Promise<void> {
    // Deferred, because closing the transport calls this method again at once, before `#closing` would be set.
    this.#closing ??= Promise.resolve()
      .then(() => this.#transport.end())
      .catch(() => {});
    return this.#closing;
  }

  async #open(): Promise<void> {
    const client = this.#client;
    client.setNotificationHandler('notifications/tools/list_changed', () =>
      this.#list().catch((error: unknown) => this.log.debug({ cause: causeOf(error) }, 'could not list tools anew')),
    );
    try {
      await this.#handshake();
      this.#hadSession = this.#transport.sessionId !== undefined;
      await this.#list();
      client.onerror = () => void this.#closeIfDead();
      if (client.getProtocolEra() === 'modern' && client.getServerCapabilities()?.tools?.listChanged)
        void this.#subscribe();
    } catch (error) {
      void this.close();
      throw error;
    }
  }

  /**
   * Tries `initialize` first, since some older servers exit or stay silent on any other first message. The client's
   * own `auto` mode avoids that by starting every program twice.
   */
  async #handshake(): Promise<void> {
    try {
      await this.#client.connect(this.#transport);
    } catch (error) {
      if (this.closed) throw error;
      this.#client.setVersionNegotiation({ mode: { pin: STATELESS_VERSION }, probe: { timeoutMs: PROBE_TIMEOUT_MS } });
      await this.#client.connect(this.#transport).catch(() => Promise.reject(error));
    }
  }

  /** A server of the stateless protocol reports a change to its tools only while a subscription is open. */
  async #subscribe(): Promise<void> {
    while (!this.closed) {
      try {
        const subscription = await this.#client.listen({ toolsListChanged: true });
        await this.#list();
        await subscription.closed;
      } catch (error) {
        this.log.debug({ cause: causeOf(error) }, 'could not follow changes to the tools');
      }
      await sleep(RESUBSCRIBE_AFTER_MS, undefined, { ref: false });
    }
  }

  /** When two listings overlap, the one that was asked for last wins, whichever finishes first. */
  async #list(): Promise<void> {
    const askedAt = performance.now();
    const tools = await this.#readPages();
    if (askedAt < this.#listedAt) return;
    this.#listedAt = askedAt;
    this.onToolsListed(tools);
  }

  /** The client's own `listTools` loses every page when the server refuses one, or its cursors go in a circle. */
  async #readPages(): Promise<ListedTool[]> {
    const tools = new Map<string, ListedTool>();
    const followed = new Set<string | undefined>();
    let cursor: string | undefined;
    try {
      for (let count = 0; count < MAX_PAGES; count++) {
        const known = tools.size;
        followed.add(cursor);
        const page = await this.#client.request({
          method: 'tools/list',
          params: cursor === undefined ? {} : { cursor },
        });
        for (const tool of page.tools) tools.set(tool.name, tool);
        cursor = page.nextCursor;
        if (cursor === undefined || (followed.has(cursor) && tools.size === known)) break;
      }
    } catch (error) {
      const isRefused = error instanceof ProtocolError || codeOf(error) === SdkErrorCode.InvalidResult;
      if (!isRefused || (tools.size === 0 && this.#client.getServerCapabilities()?.tools)) throw error;
      this.log.warn({ cause: causeOf(error), listed: tools.size }, 'An MCP server did not list all of its tools.');
    }
    return [...tools.values()];
  }

  async #closeIfDead(): Promise<void> {
    if (this.#checking || this.closed) return;
    this.#checking = true;
    // The ping gets a whole call's time limit, because a server may answer it only after the call that it is busy with.
    const options = { timeout: this.#timeoutMs };
    const client = this.#client;
    const answer = client.getProtocolEra() === 'modern' ? client.discover(options) : client.ping(options);
    await answer.catch((error: unknown) => (error instanceof ProtocolError ? undefined : this.close()));
    this.#checking = false;
  }
}

/** A short cause for the log and the model. It is never the error's message, which may quote a URL or a header. */
export function causeOf(error: unknown): string {
  if (error instanceof SdkHttpError) return `HTTP ${error.status}`;
  if (!(error instanceof Error)) return 'unknown';
  return codeOf(error.cause) ?? codeOf(error) ?? error.name;
}
