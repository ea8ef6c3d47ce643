import rateLimit from '@fastify/rate-limit';
import type { Api } from '../core/api.ts';
import { HangoError } from '../platform/errors.ts';

/** Counts each person's requests on this node. Add it after the hook that finds the actor. */
export async function limitRequests(api: Api, perMinute: number): Promise<void> {
  await api.register(rateLimit, { global: false });
  const count = api.createRateLimit({ max: perMinute, timeWindow: 60_000, keyGenerator: ({ actor }) => actor.userId });
  api.addHook('onRequest', async (request, reply) => {
    const limit = await count(request);
    if (limit.isAllowed || !limit.isExceeded) return;
    reply.header('retry-after', limit.ttlInSeconds);
    throw new HangoError(
      'rate_limited',
      `You are over ${perMinute} requests a minute. Try again in ${limit.ttlInSeconds} s.`,
      429,
    );
  });
}
