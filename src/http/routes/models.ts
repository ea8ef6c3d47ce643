import { z } from 'zod';
import type { Actor } from '../../core/accounts/actor.ts';
import { type Agent, PROVIDERS, SUBSCRIPTION } from '../../core/agents/agent.ts';
import { usableAgents } from '../../core/agents/agents.ts';
import { type Api, route } from '../../core/api.ts';
import type { Services } from '../../core/runs/services.ts';
import { ANTHROPIC_MODELS } from '../../core/usage/prices.ts';
import { HangoError } from '../../platform/errors.ts';
import { readModels } from '../../runtimes/claude-cli/index.ts';
import { createModelList } from '../../runtimes/loop/providers/openai/models.ts';

type Model = Pick<Agent, 'provider' | 'model'>;

/** Something that a client can name as its `model`: an agent, or a bare model. */
interface ModelEntry extends Model {
  /** The agent's name, or the model's own. */
  id: string;
  kind: 'agent' | 'model';
  /** The agent that answers. A bare model borrows the prompt and tools of the first agent on the same runtime. */
  agent: Agent | undefined;
}

/** Lists everything that the actor can name as a model: first the agents, starting with the default one. */
export type ListModels = (actor: Actor) => Promise<ModelEntry[]>;

export function modelLister({ config, db, log }: Services): ListModels {
  const { ownerId } = config;
  const openAiModels = createModelList(config, log);
  return async (actor) => {
    const offered = {
      anthropic: config.anthropic.apiKey ? ANTHROPIC_MODELS : [],
      openai: await openAiModels(),
      [SUBSCRIPTION]: actor.userId === ownerId ? await readModels(db, actor.userId) : [],
    };
    const models = PROVIDERS.flatMap((provider) => offered[provider].map((model) => ({ provider, model })));
    return modelEntries(actor.userId, await usableAgents(db, ownerId, actor), models);
  };
}

/**
 * Gives each entry a unique name. Someone else's agent is listed by its id if it has the name of a model or of the
 * user's own agent. Otherwise it would receive the conversations that were meant for those.
 */
function modelEntries(userId: string, agents: Agent[], models: Model[]): ModelEntry[] {
  const own = agents.filter(({ createdBy }) => createdBy === userId);
  const reserved = new Set([...own.map(({ name }) => name), ...models.map(({ model }) => model)]);
  const entries = new Map<string, ModelEntry>();
  for (const agent of agents) {
    const isTaken = entries.has(agent.name) || (agent.createdBy !== userId && reserved.has(agent.name));
    const id = isTaken ? agent.id : agent.name;
    entries.set(id, { id, kind: 'agent', provider: agent.provider, model: agent.model, agent });
  }
  for (const { provider, model } of models.filter(({ model }) => !entries.has(model))) {
    const agent = agents.find((each) => (each.provider === SUBSCRIPTION) === (provider === SUBSCRIPTION));
    entries.set(model, { id: model, kind: 'model', provider, model, agent });
  }
  return [...entries.values()];
}

export function findModel(entries: ModelEntry[], name: string): ModelEntry {
  const entry = entries.find(({ id, kind, agent }) => id === name || (kind === 'agent' && agent?.id === name));
  if (entry) return entry;
  throw new HangoError('model_not_found', 'There is no such agent or model. GET /v1/models lists them.', 404);
}

const model = z.object({
  id: z.string(),
  kind: z.enum(['agent', 'model']),
  provider: z.enum(PROVIDERS),
  object: z.literal('model'),
  created: z.number(),
  owned_by: z.string(),
});

function toApiModel({ id, kind, provider }: ModelEntry): z.infer<typeof model> {
  return { id, kind, provider, object: 'model', created: 0, owned_by: 'hango' };
}

/** The responses have OpenAI's shape, so that chat apps can list the models. */
export function modelRoutes(api: Api, listModels: ListModels): void {
  route(api, 'GET /models', 'List your agents by name, and the models that you can use', {
    returns: z.object({ object: z.literal('list'), data: z.array(model), next_cursor: z.null() }),
    handle: async ({ actor }) => ({
      object: 'list' as const,
      data: (await listModels(actor)).map(toApiModel),
      next_cursor: null,
    }),
  });

  route(api, 'GET /models/:name', 'Get one of them', {
    returns: model,
    handle: async ({ actor, params }) => toApiModel(findModel(await listModels(actor), params.name)),
  });
}
