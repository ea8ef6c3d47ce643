import { createHash } from 'node:crypto';
import type { Db } from '../../platform/db/database.ts';
import { HangoError } from '../../platform/errors.ts';
import { fold } from '../../platform/text/text.ts';
import type { Actor } from '../accounts/actor.ts';
import { tenantIds } from '../accounts/tenants.ts';
import type { Agent } from '../agents/agent.ts';

const SEPARATOR = '__';
/** Providers take 64 characters, and Claude Code puts `mcp__hango__` in front. */
const LONGEST_NAME = 52;
const LONGEST_PREFIX = 24;

/** What the names of a server's tools start with. It never holds the separator, and is empty if nothing is usable. */
export function prefixOf(server: string): string {
  const plain = /^[\w-]+$/.test(server) ? server : fold(server);
  return plain
    .replace(/[^A-Za-z0-9-]+/g, '_')
    .slice(0, LONGEST_PREFIX)
    .replace(/^_|_$/g, '');
}

/** A name that has to be changed ends in a digest, so that it is the same whatever other tools the server has. */
export function toolName(prefix: string, tool: string): string {
  const name = prefix + SEPARATOR + tool;
  if (/^[\w-]+$/.test(name) && name.length <= LONGEST_NAME) return name;
  const digest = createHash('sha256').update(tool).digest('hex').slice(0, 6);
  return `${name.replace(/[^\w-]/g, '_').slice(0, LONGEST_NAME - digest.length - 1)}_${digest}`;
}

/** The prefix of the server that a name in an agent's `tools` points to. None of hango's own tools has one. */
export function serverOf(name: string): string | undefined {
  return name.includes(SEPARATOR) ? name.split(SEPARATOR, 1)[0] : undefined;
}

export function wholeServer(prefix: string): string {
  return `${prefix}${SEPARATOR}*`;
}

export function isNamed(names: readonly string[], tool: string): boolean {
  const prefix = serverOf(tool);
  return names.includes(tool) || (prefix !== undefined && names.includes(wholeServer(prefix)));
}

/** The file of servers is the host's, so they are for the admins of the first household to give. */
export async function mayGrant(db: Db, actor: Actor): Promise<boolean> {
  return actor.role === 'admin' && (await tenantIds(db))[0] === actor.tenantId;
}

export async function requireMayGrant(db: Db, actor: Actor, names: readonly string[] | null): Promise<void> {
  if (!names?.some((name) => serverOf(name) !== undefined) || (await mayGrant(db, actor))) return;
  const message =
    "Only an admin of this server's first household can give an agent the tools of an MCP server, or change an agent that has them. Ask one.";
  throw new HangoError('forbidden', message, 403);
}

/** Undoes `save` if it leaves an agent with outside tools, and those are not the actor's to give. */
export function withinGrants(db: Db, actor: Actor, save: (tx: Db) => Promise<Agent>): Promise<Agent> {
  return db.transaction(async (tx) => {
    const agent = await save(tx);
    await requireMayGrant(tx, actor, agent.tools);
    return agent;
  });
}
