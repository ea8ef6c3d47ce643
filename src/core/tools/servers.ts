import { createHash } from 'node:crypto';
import { type Db, sql } from '../../platform/db/database.ts';
import { HangoError, notFound } from '../../platform/errors.ts';
import { fold } from '../../platform/text/text.ts';
import type { Actor } from '../accounts/actor.ts';
import { firstAdminId, tenantIds } from '../accounts/tenants.ts';
import { type Agent, hasOthersInstructions } from '../agents/agent.ts';
import type { Claim } from '../runs/queue/claim.ts';
import type { Services } from '../runs/services.ts';

const SEPARATOR = '__';
/** Providers take 64 characters, and the subscription runtime puts `mcp__hango__` in front. */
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

/** The MCP servers for which the person has said "always". */
export async function listConsents(db: Db, { userId }: Actor): Promise<string[]> {
  const query = sql`select server from server_consents where user_id = ${userId} order by server`;
  return (await db.rows<{ server: string }>(query)).map(({ server }) => server);
}

export async function saveConsent(db: Db, { userId }: Actor, server: string): Promise<void> {
  await db.rows(
    sql`insert into server_consents (user_id, server) values (${userId}, ${server}) on conflict do nothing`,
  );
}

export async function withdrawConsent(db: Db, { userId }: Actor, server: string): Promise<void> {
  const query = sql`delete from server_consents where user_id = ${userId} and server = ${server} returning server`;
  if ((await db.rows(query)).length === 0) throw notFound('consent');
}

/** Whether the person has said "always", or has set the server up: that is the owner, or else the first admin. */
export async function trustsServer(
  { db, config }: Services,
  { actor, agent }: Claim,
  server: string,
): Promise<boolean> {
  if ((await listConsents(db, actor)).includes(server)) return true;
  const isOperator = actor.userId === (config.firstAdmin.id ?? (await firstAdminId(db)));
  // The household may read what the server keeps, so an agent that another admin has instructed still asks.
  return isOperator && !hasOthersInstructions(agent, actor.userId);
}
