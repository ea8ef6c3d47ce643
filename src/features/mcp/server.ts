import { setTimeout as sleep } from 'node:timers/promises';
import { type Tool as ListedTool, ProtocolError } from '@modelcontextprotocol/client';
import type { ToolServer } from '../../core/tools/catalog.ts';
import { toolName } from '../../core/tools/servers.ts';
import { type CatalogEntry, errorResult, type ToolOutput } from '../../core/tools/tool.ts';
import type { HttpClient } from '../../platform/http/client.ts';
import type { Log } from '../../platform/telemetry/log.ts';
import { clean } from '../../platform/text/text.ts';
import { readServers, type ServerConfig } from './config-file.ts';
import { causeOf, ServerConnection } from './connection.ts';
import { outputOf } from './result.ts';
import type { JsonObject } from './schema.ts';
import { entryOf } from './tools.ts';

/** If a server has never listed its tools, runs wait for them until this long after a connection was started. */
const FIRST_WAIT_MS = 15_000;
const RECONNECT_WAIT_MS = 3000;

/** Returns at once; the servers connect in the background. */
export function startServers(file: string, log: Log, http: HttpClient): McpServer[] {
  return readServers(file).map((config) => new McpServer(config, http, log.child({ server: config.prefix })));
}

/** One configured server. Its tools stay on offer while it is down, and each use of it tries to reconnect. */
class McpServer implements ToolServer {
  readonly prefix: string;
  #entries: CatalogEntry[] | undefined;
  #connection: ServerConnection;
  #listedOrTimedOut: Promise<unknown> = Promise.resolve();
  #stopped = false;
  #warned = false;

  constructor(
    private readonly config: ServerConfig,
    private readonly http: HttpClient,
    private readonly log: Log,
  ) {
    this.prefix = config.prefix;
    this.#connection = this.#connect(FIRST_WAIT_MS);
  }

  async entries(): Promise<CatalogEntry[] | undefined> {
    this.#liveConnection();
    if (!this.#entries) await this.#listedOrTimedOut;
    return this.#entries;
  }

  stop(): Promise<void> {
    this.#stopped = true;
    return this.#connection.close();
  }

  #liveConnection(): ServerConnection {
    if (this.#connection.closed && !this.#stopped) this.#connection = this.#connect(RECONNECT_WAIT_MS);
    return this.#connection;
  }

  #connect(waitMs: number): ServerConnection {
    const connection = new ServerConnection(this.config, this.http, this.log, (tools) => this.#setTools(tools));
    const settled = connection.opened.catch((error: unknown) => {
      if (this.#stopped || this.#warned) return;
      this.#warned = true;
      this.log.warn({ cause: causeOf(error) }, 'An MCP server is out of reach. Check its entry in HANGO_MCP_FILE.');
    });
    this.#listedOrTimedOut = Promise.race([settled, sleep(waitMs, undefined, { ref: false })]);
    return connection;
  }

  #setTools(tools: ListedTool[]): void {
    this.#warned = false;
    const named = new Map(tools.map((tool) => [toolName(this.prefix, tool.name), tool]));
    const { require_approval: rule } = this.config;
    const approvalList = Array.isArray(rule) ? rule : [];
    // A name that matches no tool may be misspelt or outdated. The tool that it meant must not run without approval.
    const missing = approvalList.filter((name) => !named.has(name) && !tools.some((tool) => tool.name === name));
    if (missing.length > 0)
      this.log.warn({ missing }, 'require_approval names tools that the server lacks, so all of its tools will ask.');
    const all = rule === true || missing.length > 0;
    // Sorted, because a change in the order of the tools would empty the prompt cache.
    const sorted = [...named].sort(([one], [other]) => (one < other ? -1 : 1));
    this.#entries = sorted.map(([name, tool]) => {
      const needsApproval = all || approvalList.includes(tool.name) || approvalList.includes(name);
      const settings = { name, needsApproval, timeoutMs: this.config.timeout };
      return entryOf(tool, settings, (input, signal) => this.#call(tool, input, signal));
    });
  }

  async #call(tool: ListedTool, input: JsonObject, signal: AbortSignal, isRetry = false): Promise<ToolOutput> {
    const connection = this.#liveConnection();
    let outcome = 'The call was not made.';
    try {
      await connection.opened;
      outcome = 'The call may or may not have taken effect.';
      return outputOf(await connection.call(tool, input, signal));
    } catch (error) {
      signal.throwIfAborted();
      if (connection.isSessionGone(error) && !isRetry) return this.#call(tool, input, signal, true);
      if (error instanceof ProtocolError) return errorResult(clean(error.message));
      return errorResult(`The server ${this.prefix} is not working (${causeOf(error)}). ${outcome} Tell the person.`);
    }
  }
}
