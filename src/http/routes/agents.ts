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
import { type Api, answers, byId, label, noContent, pageOf, pageQuery } from '../../core/api.ts';
import type { Services } from '../../core/runs/services.ts';
import type { ToolCatalog } from '../../core/tools/catalog.ts';
import { requireMayGrant, withinGrants } from '../../core/tools/servers.ts';
import { checkNativeTools, checkWorkspace } from '../../runtimes/claude-cli/native/tools.ts';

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

  async function fieldsOf(actor: Actor, body: Partial<z.infer<typeof agentFields>>): Promise<Partial<AgentFields>> {
    const { system_prompt, native_tools, workspace, permissions, fallback, ...fields } = body;
    // First, so that nobody else learns which servers there are.
    await requireMayGrant(db, actor, fields.tools ?? null);
    await catalog.requireKnown(fields.tools ?? []);
    // Anyone else is refused further on, and must not learn which folders exist.
    if (typeof workspace === 'string' && actor.userId === ownerId) await checkWorkspace(config, workspace);
    const subscription = given({
      nativeTools: native_tools && checkNativeTools(native_tools),
      workspace,
      permissions,
      fallback,
    });
    return given({ ...fields, systemPrompt: system_prompt, subscription });
  }

  api.post(
    '/agents',
    { schema: { summary: 'Create an agent', body: newAgent, response: answers(201, agent) } },
    async ({ actor, body }, reply) => {
      const { name, provider, model } = body;
      const fields: AgentFields = {
        name,
        provider,
        model,
        systemPrompt: '',
        tools: null,
        visibility: 'private',
        ...(await fieldsOf(actor, body)),
      };
      return reply.code(201).send(show(await createAgent(db, ownerId, actor, fields)));
    },
  );

  api.get(
    '/agents',
    { schema: { summary: 'List the agents that you can use', querystring: pageQuery, response: pageOf(agent) } },
    async ({ actor, query }) => {
      const page = await listAgents(db, actor, query);
      return { ...page, data: page.data.map(show) };
    },
  );

  api.get(
    '/agents/:id',
    { schema: { summary: 'Get an agent', params: byId, response: answers(200, agent) } },
    async ({ actor, params }) => show(await getAgent(db, actor, params.id)),
  );

  api.patch(
    '/agents/:id',
    {
      schema: { summary: 'Change an agent', params: byId, body: agentFields.partial(), response: answers(200, agent) },
    },
    async ({ actor, params, body }) => {
      const changes = await fieldsOf(actor, body);
      return show(await withinGrants(db, actor, (tx) => updateAgent(tx, ownerId, actor, params.id, changes)));
    },
  );

  api.delete(
    '/agents/:id',
    { schema: { summary: 'Delete an agent', params: byId, response: noContent } },
    async ({ actor, params }, reply) => {
      await deleteAgent(db, actor, params.id);
      return reply.code(204).send(null);
    },
  );
}

function given<Fields extends object>(fields: Fields): Partial<Fields> {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)) as Partial<Fields>;
}

function show({ createdBy, systemPrompt, subscription, ...fields }: Agent): z.infer<typeof agent> {
  const { nativeTools, ...options } = subscription ?? DEFAULT_SUBSCRIPTION_OPTIONS;
  return { ...fields, ...options, created_by: createdBy, system_prompt: systemPrompt, native_tools: nativeTools };
}
