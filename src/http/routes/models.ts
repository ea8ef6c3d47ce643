import { z } from 'zod';
import { PROVIDERS } from '../../agents/agent.ts';
import type { Services } from '../../runs/services.ts';
import { ANTHROPIC_MODELS } from '../../usage/prices.ts';
import { type Api, pageOf } from '../schemas.ts';

const model = z.object({ id: z.string(), provider: z.enum(PROVIDERS) });

export function modelRoutes(api: Api, { config }: Services): void {
  api.get(
    '/models',
    { schema: { summary: 'List the models that you can give an agent', response: pageOf(model) } },
    () => ({
      data: config.anthropic.apiKey ? ANTHROPIC_MODELS.map((id) => ({ id, provider: 'anthropic' as const })) : [],
      next_cursor: null,
    }),
  );
}
