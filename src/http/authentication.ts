import rateLimit from '@fastify/rate-limit';
import { authenticate } from '../core/accounts/keys.ts';
import type { Api } from '../core/api.ts';
import type { Services } from '../core/runs/services.ts';
import { HangoError } from '../platform/errors.ts';

/**
 * Lets a request reach the routes of `api` only with a valid key, whose holder becomes `request.actor`, and only within
 * that person's rate limit. Each node counts requests by itself.
 */
export async function requireKey(api: Api, { db, config }: Services): Promise<void> {
  const max = config.http.requestsPerMinute;
  await api.register(rateLimit, { global: false });
  const count = api.createRateLimit({ max, timeWindow: 60_000, keyGenerator: ({ actor }) => actor.userId });
  api.decorateRequest('actor');
  api.addHook('onRequest', async (request, reply) => {
    const [, key] = /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? '') ?? [];
    const actor = key && (await authenticate(db, key));
    if (!actor) throw new HangoError('unauthorized', 'Send a valid API key as "Authorization: Bearer KEY".', 401);
    request.actor = actor;

    const limit = await count(request);
    if (limit.isAllowed || !limit.isExceeded) return;
    const seconds = limit.ttlInSeconds;
    reply.header('retry-after', seconds);
    throw new HangoError('rate_limited', `You are over ${max} requests a minute. Try again in ${seconds} s.`, 429);
  });
}
