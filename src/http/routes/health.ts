import { z } from 'zod';
import { type Api, responses } from '../../core/api.ts';

/** Checks the node. `checks` maps the name of each part to `ok`, or to what is wrong with it. */
export type Readiness = () => Promise<{ ready: boolean; checks: Record<string, string> }>;

const liveness = z.object({ status: z.literal('ok') });
const readiness = z.object({ status: z.enum(['ready', 'unavailable']), checks: z.record(z.string(), z.string()) });

export function healthRoutes(api: Api, check: Readiness): void {
  api.get(
    '/healthz',
    { schema: { summary: 'Whether the process is alive', security: [], response: responses(200, liveness) } },
    () => ({ status: 'ok' as const }),
  );

  api.get(
    '/readyz',
    {
      schema: {
        summary: 'Whether this node can take work',
        security: [],
        response: { 200: readiness, 503: readiness },
      },
    },
    async (_request, reply) => {
      const { ready, checks } = await check();
      return reply.code(ready ? 200 : 503).send({ status: ready ? 'ready' : 'unavailable', checks });
    },
  );
}
