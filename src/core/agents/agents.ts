import { isDeepStrictEqual } from 'node:util';
import { type Db, empty, json, prepared, type Sql, sql } from '../../platform/db/database.ts';
import { type Page, type PageRequest, paged, toPage } from '../../platform/db/page.ts';
import { HangoError, notFound } from '../../platform/errors.ts';
import { newId } from '../../platform/ids.ts';
import { clean } from '../../platform/text/text.ts';
import { type Actor, isInPrivate, requireAdmin } from '../accounts/actor.ts';
import { auditChange } from '../accounts/audit.ts';
import {
  type Agent,
  type AgentFields,
  type AgentSeed,
  DEFAULT_SUBSCRIPTION_OPTIONS,
  mayUseProvider,
  type ProviderName,
  providerNotAllowed,
  SUBSCRIPTION,
  SYSTEM_PROMPT,
} from './agent.ts';

/** The JSON of an `Agent`, from a row of `agents` named `a`. */
export const agentJson: Sql = sql`json_build_object('id', a.id, 'tenantId', a.tenant_id, 'createdBy', a.created_by,
  'name', a.name, 'provider', a.provider, 'model', a.model, 'systemPrompt', a.system_prompt, 'tools', a.tools,
  'instructionsBy', a.instructions_by, 'visibility', a.visibility, 'subscription', a.subscription)`;

/** Whether agent `a` can be seen: shared ones by the tenant, and private and subscription ones by their creator in private. */
export function agentVisible(tenantId: Sql | string, privateUserId: Sql | string | null): Sql {
  return sql`(a.tenant_id = ${tenantId} and a.deleted_at is null
    and (a.created_by = ${privateUserId} or (a.visibility = 'tenant' and a.provider <> ${SUBSCRIPTION})))`;
}

export function visibleTo(actor: Actor): Sql {
  return agentVisible(actor.tenantId, isInPrivate(actor) ? actor.userId : null);
}

async function selectAgents(db: Db, actor: Actor, rest: Sql): Promise<Agent[]> {
  const rows = await db.rows<{ agent: Agent }>(
    prepared(sql`select ${agentJson} as agent from agents a where ${visibleTo(actor)} ${rest}`),
  );
  return rows.map((row) => row.agent);
}

export async function getAgent(db: Db, actor: Actor, id: string, lock: Sql = empty): Promise<Agent> {
  const [agent] = await selectAgents(db, actor, sql`and id = ${id} ${lock}`);
  if (!agent) throw notFound('agent');
  return agent;
}

export async function listAgents(db: Db, actor: Actor, page: PageRequest): Promise<Page<Agent>> {
  return toPage(await selectAgents(db, actor, paged(page, 'oldest')), page);
}

/** Those that the actor can talk to, the default first: the owner's subscription, then hango's own shared agent, then the oldest. */
export async function usableAgents(db: Db, ownerId: string | null, actor: Actor): Promise<Agent[]> {
  const agents = await selectAgents(db, actor, sql`order by provider <> ${SUBSCRIPTION}, seed is null, id`);
  return agents.filter((agent) => mayUseProvider(ownerId, actor, agent));
}

export async function firstAgentIsOn(db: Db, provider: ProviderName): Promise<boolean> {
  const query = sql`select from agents where seed = 'default' and deleted_at is null and provider = ${provider}`;
  return (await db.rows(query)).length > 0;
}

/** A `seed` agent is made once for each person. If they have changed or deleted it, a later start does not bring it back. */
export async function createAgent(
  db: Db,
  ownerId: string | null,
  actor: Actor,
  fields: AgentFields,
  seed: AgentSeed | null = null,
): Promise<Agent> {
  const agent = changed(
    ownerId,
    actor,
    {
      ...fields,
      id: newId(),
      tenantId: actor.tenantId,
      createdBy: actor.userId,
      systemPrompt: '',
      instructionsBy: null,
      subscription: null,
    },
    fields,
  );
  await db.transaction(async (tx) => {
    const created = await tx.rows(sql`
      insert into agents (id, tenant_id, seed, ${FIELD_COLUMNS})
      values (${agent.id}, ${agent.tenantId}, ${seed}, ${fieldValues(agent)})
      on conflict do nothing returning id`);
    if (created.length > 0) await auditChange(tx, actor, 'agent_created', agent.id);
  });
  return agent;
}

export function updateAgent(
  db: Db,
  ownerId: string | null,
  actor: Actor,
  id: string,
  changes: Partial<AgentFields>,
): Promise<Agent> {
  return db.transaction(async (tx) => {
    const agent = changed(ownerId, actor, await editable(tx, actor, id), changes);
    await tx.rows(sql`update agents set (${FIELD_COLUMNS}) = (${fieldValues(agent)}) where id = ${id}`);
    await auditChange(tx, actor, 'agent_updated', id);
    return agent;
  });
}

/** Its sessions stay readable, and take no more runs. */
export function deleteAgent(db: Db, actor: Actor, id: string): Promise<void> {
  return db.transaction(async (tx) => {
    await editable(tx, actor, id);
    await tx.rows(sql`update agents set deleted_at = now(), system_prompt = '' where id = ${id}`);
    await auditChange(tx, actor, 'agent_deleted', id);
  });
}

/** An agent is its creator's to change, and a shared one also an admin's. */
async function editable(tx: Db, actor: Actor, id: string): Promise<Agent> {
  const agent = await getAgent(tx, actor, id, sql`for update`);
  if (agent.createdBy !== actor.userId) requireAdmin(actor);
  return agent;
}

function changed(
  ownerId: string | null,
  actor: Actor,
  before: Agent,
  { subscription, ...changes }: Partial<AgentFields>,
): Agent {
  const agent = { ...before, ...changes };
  if (!mayUseProvider(ownerId, actor, agent)) throw providerNotAllowed(ownerId);
  if (agent.systemPrompt !== before.systemPrompt)
    agent.instructionsBy = ['', SYSTEM_PROMPT].includes(agent.systemPrompt.trim()) ? null : actor.userId;
  if (agent.visibility === 'private') agent.createdBy = ownerWhenPrivate(actor, before);
  if (agent.provider === SUBSCRIPTION)
    return {
      ...agent,
      visibility: 'private',
      subscription: { ...DEFAULT_SUBSCRIPTION_OPTIONS, ...before.subscription, ...subscription },
    };
  if (isDeepStrictEqual({ ...DEFAULT_SUBSCRIPTION_OPTIONS, ...subscription }, DEFAULT_SUBSCRIPTION_OPTIONS))
    return { ...agent, subscription: null };
  const message = `native_tools, workspace, permissions and fallback are for provider ${SUBSCRIPTION} only. Leave them out.`;
  throw new HangoError('provider_not_allowed', message, 422);
}

/** Only its creator sees a private agent. One whose creator has been removed goes to the admin who makes it private. */
function ownerWhenPrivate({ userId }: Actor, { createdBy }: Agent): string {
  if ((createdBy ?? userId) === userId) return userId;
  throw new HangoError('forbidden', 'Only its creator can make this agent private. Ask them, or delete it.', 403);
}

const FIELD_COLUMNS = sql`created_by, name, provider, model, system_prompt, instructions_by, tools, visibility, subscription`;

function fieldValues(agent: Agent): Sql {
  const { createdBy, name, provider, model, systemPrompt, instructionsBy, tools, visibility, subscription } = agent;
  return sql`${createdBy}, ${name}, ${provider}, ${model}, ${systemPrompt}, ${instructionsBy},
    ${tools?.map(clean) ?? null}, ${visibility}, ${json(subscription)}`;
}

/** For a person who is being removed. */
export async function deletePrivateAgents(db: Db, userId: string): Promise<void> {
  await db.rows(sql`update agents set deleted_at = now(), name = '', system_prompt = ''
    where created_by = ${userId} and visibility = 'private'`);
}
