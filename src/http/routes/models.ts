import { z } from 'zod';
import type { Actor } from '../../accounts/actor.ts';
import { PROVIDERS } from '../../agents/agent.ts';
import { usableAgents } from '../../agents/agents.ts';
import { type ModelEntry, modelEntries } from '../../agents/models.ts';
import { HangoError } from '../../common/errors.ts';
import type { Services } from '../../runs/services.ts';
import { createModelList } from '../../runtimes/loop/providers/openai-models.ts';
import { ANTHROPIC_MODELS } from '../../usage/prices.ts';
import { readModels } from '../../usage/subscription.ts';
import { type Api, answers } from '../schemas.ts';

export interface Models {
  list(actor: Actor): Promise<ModelEntry[]>;
  find(actor: Actor, name: string): Promise<ModelEntry>;
}

export function createModels({ config, db, log }: Services): Models {
  const { ownerId } = config.claudeCli;
  const openAiModels = createModelList(config, log);
  async function list(actor: Actor): Promise<ModelEntry[]> {
    const offered = {
      anthropic: config.anthropic.apiKey ? ANTHROPIC_MODELS : [],
      openai: await openAiModels(),
      claude_cli: actor.userId === ownerId ? await readModels(db, actor.userId) : [],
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
