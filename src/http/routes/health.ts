import { z } from 'zod';
import { type Api, answers } from '../../core/api.ts';

/** Each part's name, with `ok` or what is wrong with it. */
export type Readiness = () => Promise<{ ready: boolean; checks: Record<string, string> }>;

const readiness = z.object({ status: z.enum(['ready', 'unavailable']), checks: z.record(z.string(), z.string()) });

export function healthRoutes(api: Api, check: Readiness): void {
  api.get(
    '/healthz',
    {
      schema: {
        summary: 'Whether the process is alive',
        security: [],
        response: answers(200, z.object({ status: z.literal('ok') })),
      },
    },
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

  api.get('/openapi.json', { schema: { hide: true } }, () => api.swagger());
}
