import {
  type CallToolResult,
  Client,
  type Tool as ListedTool,
  ProtocolError,
  SdkHttpError,
  StreamableHTTPClientTransport,
  type Transport,
} from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { CfWorkerJsonSchemaValidator } from '@modelcontextprotocol/client/validators/cf-worker';
import { codeOf } from '../../common/errors.ts';
import { version } from '../../common/package.ts';
import type { Log } from '../../telemetry/log.ts';
import type { ServerEntry } from './file.ts';

/** Longer than the tool chain's limit, which is the one that ends a call. */
const CALL_TIMEOUT_MS = 120_000;

/** One life of a server's process, or one HTTP session. It is never opened again. */
export class Connection {
  readonly #client = new Client({ name: 'hango', version }, { jsonSchemaValidator: new CfWorkerJsonSchemaValidator() });
  readonly #transport: Transport;
  #closing: Promise<void> | undefined;
  #checking = false;
  #listedAt = 0;
  #hadSession = false;
  /** Resolves once the tools have been listed. */
  readonly opened: Promise<void>;

  constructor(
    entry: ServerEntry,
    private readonly log: Log,
    private readonly listed: (tools: ListedTool[]) => void,
  ) {
    this.#transport = transportFor(entry, log);
    this.opened = this.#open();
  }

  get closed(): boolean {
    return this.#closing !== undefined;
  }

  async call(name: string, input: Record<string, unknown>, signal: AbortSignal): Promise<CallToolResult> {
    try {
      return await this.#client.callTool({ name, arguments: input }, { signal, timeout: CALL_TIMEOUT_MS });
    } catch (error) {
      if (this.isSessionGone(error)) void this.close();
      else if (!(error instanceof ProtocolError)) void this.#closeIfDead();
      throw error;
    }
  }

  /** The server turned the request away unread. The protocol says 404; many servers answer 400, and name the session. */
  isSessionGone(error: unknown): boolean {
    if (!(error instanceof SdkHttpError) || !this.#hadSession) return false;
    return error.status === 404 || (error.status === 400 && /session|not initialized/i.test(error.message));
  }

  close(): Promise<void> {
    // Deferred, since a transport reports its closing at once, which leads back here.
    this.#closing ??= Promise.resolve()
      .then(() => this.#transport.close())
      .catch(() => {});
    return this.#closing;
  }

  async #open(): Promise<void> {
    const client = this.#client;
    client.onclose = () => void this.close();
    client.setNotificationHandler('notifications/tools/list_changed', () =>
      this.#list().catch((error: unknown) => this.log.debug({ cause: causeOf(error) }, 'could not list tools anew')),
    );
    try {
      await client.connect(this.#transport);
      this.#hadSession = this.#transport.sessionId !== undefined;
      await this.#list();
      client.onerror = () => void this.#closeIfDead();
    } catch (error) {
      void this.close();
      throw error;
    }
  }

  /** Of listings that overlap, a later one is never replaced by an earlier one. */
  async #list(): Promise<void> {
    const askedAt = performance.now();
    const { tools } = await this.#client.listTools(undefined, { cacheMode: 'refresh' });
    if (askedAt < this.#listedAt) return;
    this.#listedAt = askedAt;
    this.listed(tools);
  }

  async #closeIfDead(): Promise<void> {
    if (this.#checking || this.closed) return;
    this.#checking = true;
    await this.#client.ping().catch((error: unknown) => (error instanceof ProtocolError ? undefined : this.close()));
    this.#checking = false;
  }
}

/** Never an error's message, which may quote an address or a header. */
export function causeOf(error: unknown): string {
  if (error instanceof SdkHttpError) return `HTTP ${error.status}`;
  if (!(error instanceof Error)) return 'unknown';
  return codeOf(error.cause) ?? codeOf(error) ?? error.name;
}

function transportFor(entry: ServerEntry, log: Log): Transport {
  if ('url' in entry)
    return new StreamableHTTPClientTransport(new URL(entry.url), { requestInit: { headers: entry.headers } });
  const { command, args, env, cwd } = entry;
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
