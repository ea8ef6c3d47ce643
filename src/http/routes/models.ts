import { z } from 'zod';
import type { Actor } from '../../core/accounts/actor.ts';
import { type Agent, PROVIDERS, SUBSCRIPTION } from '../../core/agents/agent.ts';
import { usableAgents } from '../../core/agents/agents.ts';
import { type Api, answers } from '../../core/api.ts';
import type { Services } from '../../core/runs/services.ts';
import { ANTHROPIC_MODELS } from '../../core/usage/prices.ts';
import { HangoError } from '../../platform/errors.ts';
import { readModels } from '../../runtimes/claude-cli/account/store.ts';
import { createModelList } from '../../runtimes/loop/providers/openai-models.ts';

export interface ModelEntry extends Pick<Agent, 'provider' | 'model'> {
  /** An agent's name, or the model's own. */
  id: string;
  kind: 'agent' | 'model';
  /** What plays it. A bare model borrows the prompt and tools of the first agent on the same runtime. */
  agent: Agent | undefined;
}

/**
 * Everything that a client can name as a model, agents first, each name once. `agents` has the default first.
 * Someone else's agent never takes the name of a model or of the user's own agent: it would get their conversations.
 */
export function modelEntries(
  userId: string,
  agents: Agent[],
  models: Pick<Agent, 'provider' | 'model'>[],
): ModelEntry[] {
  const isOnSubscription = ({ provider }: Pick<Agent, 'provider'>): boolean => provider === SUBSCRIPTION;
  const own = agents.filter(({ createdBy }) => createdBy === userId);
  const reserved = new Set([...own.map(({ name }) => name), ...models.map(({ model }) => model)]);
  const entries = new Map<string, ModelEntry>();
  for (const agent of agents) {
    const isTaken = entries.has(agent.name) || (agent.createdBy !== userId && reserved.has(agent.name));
    const id = isTaken ? agent.id : agent.name;
    entries.set(id, { id, kind: 'agent', provider: agent.provider, model: agent.model, agent });
  }
  for (const each of models.filter(({ model }) => !entries.has(model))) {
    entries.set(each.model, {
      ...each,
      id: each.model,
      kind: 'model',
      agent: agents.find((agent) => isOnSubscription(agent) === isOnSubscription(each)),
    });
  }
  return [...entries.values()];
}

export interface Models {
  list(actor: Actor): Promise<ModelEntry[]>;
  find(actor: Actor, name: string): Promise<ModelEntry>;
}

export function createModels({ config, db, log }: Services): Models {
  const { ownerId } = config;
  const openAiModels = createModelList(config, log);
  async function list(actor: Actor): Promise<ModelEntry[]> {
    const offered = {
      anthropic: config.anthropic.apiKey ? ANTHROPIC_MODELS : [],
      openai: await openAiModels(),
      [SUBSCRIPTION]: actor.userId === ownerId ? await readModels(db, actor.userId) : [],
    };
    const models = PROVIDERS.flatMap((provider) => offered[provider].map((model) => ({ provider, model })));
    return modelEntries(actor.userId, await usableAgents(db, ownerId, actor), models);
  }
  async function find(actor: Actor, name: string): Promise<ModelEntry> {
    const entry = (await list(actor)).find(
      ({ id, kind, agent }) => id === name || (kind === 'agent' && agent?.id === name),
    );
    if (!entry)
      throw new HangoError('model_not_found', 'There is no such agent or model. GET /v1/models lists them.', 404);
    return entry;
  }
  return { list, find };
}

const model = z.object({
  id: z.string(),
  kind: z.enum(['agent', 'model']),
  provider: z.enum(PROVIDERS),
  object: z.literal('model'),
  created: z.number(),
  owned_by: z.string(),
});

function show({ id, kind, provider }: ModelEntry): z.infer<typeof model> {
  return { id, kind, provider, object: 'model', created: 0, owned_by: 'hango' };
}

/** In OpenAI's shape, so that chat apps can list them. */
export function modelRoutes(api: Api, models: Models): void {
  const list = z.object({ object: z.literal('list'), data: z.array(model), next_cursor: z.null() });
  api.get(
    '/models',
    { schema: { summary: 'List your agents by name, and the models that you can use', response: answers(200, list) } },
    async ({ actor }) => ({ object: 'list' as const, data: (await models.list(actor)).map(show), next_cursor: null }),
  );

  api.get(
    '/models/:name',
    { schema: { summary: 'Get one of them', params: z.object({ name: z.string() }), response: answers(200, model) } },
    async ({ actor, params }) => show(await models.find(actor, params.name)),
  );
}
