import { z } from 'zod';
import { PROVIDERS } from '../../agents/agent.ts';
import type { Services } from '../../runs/services.ts';
import { createModelList } from '../../runtimes/loop/providers/openai-models.ts';
import { ANTHROPIC_MODELS } from '../../usage/prices.ts';
import { readModels } from '../../usage/subscription.ts';
import { type Api, pageOf } from '../schemas.ts';

const model = z.object({ id: z.string(), provider: z.enum(PROVIDERS) });

export function modelRoutes(api: Api, { config, db, log }: Services): void {
  const openAiModels = createModelList(config, log);
  api.get(
    '/models',
    { schema: { summary: 'List the models that you can give an agent', response: pageOf(model) } },
    async ({ actor }) => {
      const offered = {
        anthropic: config.anthropic.apiKey ? ANTHROPIC_MODELS : [],
        openai: await openAiModels(),
        claude_cli: actor.userId === config.claudeCli.ownerId ? await readModels(db, actor.userId) : [],
      };
      const data = PROVIDERS.flatMap((provider) => offered[provider].map((id) => ({ id, provider })));
      return { data, next_cursor: null };
    },
  );
}
