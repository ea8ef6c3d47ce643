import { setTimeout as sleep } from 'node:timers/promises';
import { type Tool as ListedTool, ProtocolError } from '@modelcontextprotocol/client';
import type { ToolServer } from '../../core/tools/catalog.ts';
import { toolName } from '../../core/tools/servers.ts';
import { type CatalogEntry, refusal, type ToolOutput } from '../../core/tools/tool.ts';
import type { HttpClient } from '../../platform/http/client.ts';
import type { Log } from '../../platform/telemetry/log.ts';
import { clean } from '../../platform/text/text.ts';
import { Connection, causeOf } from './connection.ts';
import { readServers, type ServerEntry } from './file.ts';
import { outputOf } from './result.ts';
import { entryOf } from './tool.ts';

/** How long after the start of a connection a run still waits for tools that were never listed. */
const FIRST_PATIENCE_MS = 15_000;
const LATER_PATIENCE_MS = 3000;

/** Returns at once; the servers connect in the background. */
export function startServers(file: string, log: Log, http: HttpClient): McpServer[] {
  return readServers(file).map((entry) => new McpServer(entry, http, log.child({ server: entry.prefix })));
}

/** An outside server. Its tools stay on offer while it is down, and using it connects again. */
class McpServer implements ToolServer {
  readonly prefix: string;
  #entries: CatalogEntry[] | undefined;
  #connection: Connection;
  #patience: Promise<unknown> = Promise.resolve();
  #stopped = false;
  #warned = false;

  constructor(
    private readonly entry: ServerEntry,
    private readonly http: HttpClient,
    private readonly log: Log,
  ) {
    this.prefix = entry.prefix;
    this.#connection = this.#connect(FIRST_PATIENCE_MS);
  }

  async entries(): Promise<CatalogEntry[] | undefined> {
    this.#current();
    if (!this.#entries) await this.#patience;
    return this.#entries;
  }

  stop(): Promise<void> {
    this.#stopped = true;
    return this.#connection.close();
  }

  #current(): Connection {
    if (this.#connection.closed && !this.#stopped) this.#connection = this.#connect(LATER_PATIENCE_MS);
    return this.#connection;
  }

  #connect(patienceMs: number): Connection {
    const connection = new Connection(this.entry, this.http, this.log, (tools) => this.#adopt(tools));
    const settled = connection.opened.catch((error: unknown) => {
      if (this.#stopped || this.#warned) return;
      this.#warned = true;
      this.log.warn({ cause: causeOf(error) }, 'An MCP server is out of reach. Check its entry in HANGO_MCP_FILE.');
    });
    this.#patience = Promise.race([settled, sleep(patienceMs, undefined, { ref: false })]);
    return connection;
  }

  #adopt(tools: ListedTool[]): void {
    this.#warned = false;
    const named = new Map(tools.map((tool) => [toolName(this.prefix, tool.name), tool]));
    const { require_approval: rule } = this.entry;
    const guarded = Array.isArray(rule) ? rule : [];
    // A misspelt or renamed tool must not run unasked.
    const missing = guarded.filter((name) => !named.has(name) && !tools.some((tool) => tool.name === name));
    if (missing.length > 0)
      this.log.warn({ missing }, 'require_approval names tools that the server lacks, so all of its tools will ask.');
    const all = rule === true || missing.length > 0;
    // In a fixed order, which keeps the prompt cache.
    this.#entries = [...named]
      .sort(([one], [other]) => (one < other ? -1 : 1))
      .map(([name, tool]) =>
        entryOf(tool, {
          name,
          needsApproval: all || guarded.includes(tool.name) || guarded.includes(name),
          timeoutMs: this.entry.timeout,
          run: (input, { signal }) => this.#call(tool, input, signal),
        }),
      );
  }

  async #call(
    tool: ListedTool,
    input: Record<string, unknown>,
    signal: AbortSignal,
    again = false,
  ): Promise<ToolOutput> {
    const connection = this.#current();
    let outcome = 'The call was not made.';
    try {
      await connection.opened;
      outcome = 'The call may or may not have taken effect.';
      return outputOf(await connection.call(tool, input, signal));
    } catch (error) {
      signal.throwIfAborted();
      if (connection.isSessionGone(error) && !again) return this.#call(tool, input, signal, true);
      if (error instanceof ProtocolError) return refusal(clean(error.message));
      return refusal(`The server ${this.prefix} is not working (${causeOf(error)}). ${outcome} Tell the person.`);
    }
  }
}
