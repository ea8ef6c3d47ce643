import { type Db, sql } from '../../platform/db/database.ts';
import { notFound } from '../../platform/errors.ts';
import type { Actor } from '../accounts/actor.ts';
import { firstAdminId } from '../accounts/tenants.ts';
import { hasOthersInstructions } from '../agents/agent.ts';
import type { Claim } from '../runs/queue/claim.ts';
import type { Services } from '../runs/services.ts';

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
