import { once } from 'node:events';
import { z } from 'zod';
import { throughOutage } from '../../platform/db/database.ts';
import { HangoError } from '../../platform/errors.ts';
import { truncate } from '../../platform/text/text.ts';
import type { Claim } from '../runs/queue/claim.ts';
import type { AttemptScope } from '../runs/worker/attempt.ts';
import { DROPPED_KEYWORDS } from './arguments.ts';
import { isNamed, mayGrant, serverOf, wholeServer } from './servers.ts';
import type { CatalogEntry, Tool, Toolbox, ToolSpec } from './tool.ts';
import { openToolbox } from './toolbox.ts';

/** An outside server, whose tools are named `prefix__tool`. */
export interface ToolServer {
  prefix: string;
  /** Waits a bounded time for a first list; undefined while there has been none. Never rejects. */
  entries(): Promise<CatalogEntry[] | undefined>;
  stop(): Promise<void>;
}

/** The tools that agents can be given. */
export class ToolCatalog {
  readonly #entries: CatalogEntry[];

  constructor(
    tools: readonly Tool[],
    private readonly servers: readonly ToolServer[],
  ) {
    this.#entries = tools.map((tool) => ({ tool, spec: specOf(tool) }));
  }

  async list(withOutside: boolean): Promise<ToolSpec[]> {
    return [...this.#entries, ...(await entriesOf(withOutside ? this.servers : []))].map(({ spec }) => spec);
  }

  /** A server that has not been reached yet can be named as a whole. */
  async requireKnown(names: readonly string[]): Promise<void> {
    const wholes = names.some((name) => serverOf(name)) ? this.servers.map(({ prefix }) => wholeServer(prefix)) : [];
    const entries = [...this.#entries, ...(await entriesOf(this.#serversIn(names)))];
    const known = [...entries.map(({ tool }) => tool.name), ...wholes];
    const unknown = names.find((name) => !known.includes(name));
    if (unknown === undefined) return;
    throw new HangoError(
      'unknown_tool',
      `There is no tool ${truncate(unknown, 80)}. Choose from ${known.join(', ')}.`,
      422,
    );
  }

  /** The tools that one attempt's agent is given. */
  async open(scope: AttemptScope): Promise<Toolbox> {
    const { services, claim, signal } = scope;
    const named = this.#serversIn(claim.agent.tools ?? []);
    // No admin can take tools from a private agent, so they last only as long as its creator may grant them.
    const isRevoked =
      named.length > 0 &&
      claim.agent.visibility === 'private' &&
      !(await throughOutage(signal, () => mayGrant(services.db, claim.actor)));
    const servers = signal.aborted || isRevoked ? [] : named;
    const outside =
      servers.length > 0 ? await Promise.race([entriesOf(servers), once(signal, 'abort').then(() => [])]) : [];
    return openToolbox(
      [...this.#entries, ...outside].filter(({ tool }) => isOffered(tool, claim)),
      scope,
    );
  }

  #serversIn(names: readonly string[]): ToolServer[] {
    return this.servers.filter(({ prefix }) => names.some((name) => serverOf(name) === prefix));
  }
}

async function entriesOf(servers: readonly ToolServer[]): Promise<CatalogEntry[]> {
  return (await Promise.all(servers.map((server) => server.entries()))).flatMap((entries) => entries ?? []);
}

function isOffered(tool: Tool, run: Claim): boolean {
  const { tools, subscription } = run.agent;
  const offer = tool.offer?.(run) ?? 'by_default';
  if (offer === 'never' || subscription?.nativeTools.includes(tool.name) || (tool.needsApproval && run.unattended))
    return false;
  return tools ? isNamed(tools, tool.name) : offer === 'by_default';
}

function specOf({ name, description, input, effect }: Tool): ToolSpec {
  const { $schema: _, ...schema } = z.toJSONSchema(input, {
    io: 'input',
    override: ({ jsonSchema }) => {
      for (const keyword of DROPPED_KEYWORDS) delete jsonSchema[keyword];
    },
  });
  return { name, description, inputSchema: { ...schema, type: 'object' }, readOnly: effect === 'none' };
}
