import { z } from 'zod';
import type { Actor } from '../../core/accounts/actor.ts';
import {
  type Agent,
  type AgentFields,
  DEFAULT_SUBSCRIPTION_OPTIONS,
  PROVIDERS,
  SUBSCRIPTION,
} from '../../core/agents/agent.ts';
import { createAgent, deleteAgent, getAgent, listAgents, updateAgent } from '../../core/agents/agents.ts';
import { type Api, label, pageOf, pageQuery, route } from '../../core/api.ts';
import type { Services } from '../../core/runs/services.ts';
import type { ToolCatalog } from '../../core/tools/catalog.ts';
import { mayGrant, requireMayGrant, withinGrants } from '../../core/tools/servers.ts';
import { checkNativeTools, checkWorkspace } from '../../runtimes/claude-cli/index.ts';

const model = z.string().regex(/^\w[\w.:/@[\]+-]{0,199}$/, 'must be a model name such as claude-sonnet-5-6');

const agentFields = z.strictObject({
  name: label,
  provider: z.enum(PROVIDERS),
  model,
  system_prompt: z.string().max(100_000),
  tools: z.array(z.string()).max(500).nullable().describe('Names; null stands for the default tools.'),
  visibility: z.enum(['private', 'tenant']),
  native_tools: z.array(z.string()).max(50).describe("On the subscription: Claude Code's own tools."),
  workspace: z.string().max(1000).nullable().describe('The folder of the native tools.'),
  permissions: z.enum(['ask', 'allow']).describe('Whether native tools that change something ask first.'),
  fallback: z
    .strictObject({ provider: z.enum(PROVIDERS).exclude([SUBSCRIPTION]), model })
    .nullable()
    .describe('On the subscription: what answers, billed as API use, while it is at its limit.'),
});

const agent = z.object({ id: z.string(), created_by: z.string().nullable(), ...agentFields.shape });
const newAgent = agentFields.partial().extend({ name: label, provider: z.enum(PROVIDERS), model });

export function agentRoutes(api: Api, { db, config }: Services, catalog: ToolCatalog): void {
  const { ownerId } = config;

  async function checkedFields(
    actor: Actor,
    body: Partial<z.infer<typeof agentFields>>,
  ): Promise<Partial<AgentFields>> {
    const { system_prompt, native_tools, workspace, permissions, fallback, ...fields } = body;
    // The permission is checked before the names, so that an error cannot tell a member which MCP servers exist.
    await requireMayGrant(db, actor, fields.tools ?? null);
    await catalog.requireKnown(fields.tools ?? []);
    // Only the owner may learn which folders exist. Anyone else is refused when the agent is saved.
    if (typeof workspace === 'string' && actor.userId === ownerId) await checkWorkspace(config, workspace);
    const subscription = withoutUndefined({
      nativeTools: native_tools && checkNativeTools(native_tools),
      workspace,
      permissions,
      fallback,
    });
    return withoutUndefined({ ...fields, systemPrompt: system_prompt, subscription });
  }

  route(api, 'POST /agents', 'Create an agent', {
    body: newAgent,
    returns: agent,
    status: 201,
    async handle({ actor, body }) {
      const { name, provider, model } = body;
      const defaults: AgentFields = { name, provider, model, systemPrompt: '', tools: null, visibility: 'private' };
      return toApiAgent(await createAgent(db, ownerId, actor, { ...defaults, ...(await checkedFields(actor, body)) }));
    },
  });

  route(api, 'GET /agents', 'List the agents that you can use', {
    query: pageQuery,
    returns: pageOf(agent),
    async handle({ actor, query }) {
      const page = await listAgents(db, actor, query);
      return { ...page, data: page.data.map(toApiAgent) };
    },
  });

  route(api, 'GET /agents/:id', 'Get an agent', {
    returns: agent,
    handle: async ({ actor, params }) => toApiAgent(await getAgent(db, actor, params.id)),
  });

  route(api, 'PATCH /agents/:id', 'Change an agent', {
    body: agentFields.partial(),
    returns: agent,
    async handle({ actor, params, body }) {
      const changes = await checkedFields(actor, body);
      return toApiAgent(await withinGrants(db, actor, (tx) => updateAgent(tx, ownerId, actor, params.id, changes)));
    },
  });

  route(api, 'DELETE /agents/:id', 'Delete an agent', {
    handle: ({ actor, params }) => deleteAgent(db, actor, params.id),
  });

  route(api, 'GET /tools', 'List the tools that you can give an agent', {
    returns: pageOf(z.object({ name: z.string(), description: z.string() })),
    handle: async ({ actor }) => ({ data: await catalog.list(await mayGrant(db, actor)), next_cursor: null }),
  });
}

function withoutUndefined<Fields extends object>(fields: Fields): Partial<Fields> {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as Partial<Fields>;
}

function toApiAgent({ createdBy, systemPrompt, subscription, ...fields }: Agent): z.infer<typeof agent> {
  const { nativeTools, ...options } = subscription ?? DEFAULT_SUBSCRIPTION_OPTIONS;
  return { ...fields, ...options, created_by: createdBy, system_prompt: systemPrompt, native_tools: nativeTools };
}
