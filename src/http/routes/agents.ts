import { z } from 'zod';
import { type Agent, PROVIDERS } from '../../agents/agent.ts';
import { type AgentFields, createAgent, deleteAgent, getAgent, listAgents, updateAgent } from '../../agents/agents.ts';
import type { Services } from '../../runs/services.ts';
import type { ToolCatalog } from '../../tools/toolbox.ts';
import { type Api, answers, byId, label, noContent, pageOf, pageQuery } from '../schemas.ts';

const agentFields = z.strictObject({
  name: label,
  provider: z.enum(PROVIDERS),
  model: z.string().regex(/^\w[\w.:/@[\]+-]{0,199}$/, 'must be a model name such as claude-sonnet-5-6'),
  system_prompt: z.string().max(100_000),
  tools: z.array(z.string()).max(500).nullable().describe('Names; null stands for the default tools.'),
  visibility: z.enum(['private', 'tenant']),
});

const agent = z.object({ id: z.string(), created_by: z.string().nullable(), ...agentFields.shape });
const newAgent = agentFields.partial({ system_prompt: true, tools: true, visibility: true });

export function agentRoutes(api: Api, { db, config }: Services, catalog: ToolCatalog): void {
  const { ownerId } = config.claudeCli;

  function fieldsOf({ system_prompt, ...fields }: Partial<z.infer<typeof agentFields>>): Partial<AgentFields> {
    catalog.requireKnown(fields.tools ?? []);
    return system_prompt === undefined ? fields : { ...fields, systemPrompt: system_prompt };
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
        ...fieldsOf(body),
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
    async ({ actor, params, body }) => show(await updateAgent(db, ownerId, actor, params.id, fieldsOf(body))),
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

function show({ createdBy, systemPrompt, ...fields }: Agent): z.infer<typeof agent> {
  return { ...fields, created_by: createdBy, system_prompt: systemPrompt };
}
