import type { Actor } from '../../accounts/actor.ts';
import { tenantIds } from '../../accounts/tenants.ts';
import type { Agent } from '../../agents/agent.ts';
import { HangoError } from '../../common/errors.ts';
import type { Db } from '../../db/database.ts';
import { serverOf } from './names.ts';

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
