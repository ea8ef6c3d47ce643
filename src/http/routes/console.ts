import { z } from 'zod';
import { redeemSignInCode } from '../../core/accounts/codes.ts';
import { type Api, answers } from '../../core/api.ts';
import type { Services } from '../../core/runs/services.ts';

const key = z.object({ id: z.string(), key: z.string().describe('Shown only here.'), expires_at: z.date() });

/** Needs no key, so it is added outside the routes that do. */
export function signInRoutes(api: Api, { db }: Services): void {
  api.post(
    '/v1/sign-in',
    {
      bodyLimit: 1024,
      schema: {
        summary: "Trade the code of a link from Telegram's /console for an expiring key",
        security: [],
        body: z.strictObject({ code: z.string().max(100) }),
        response: answers(201, key),
      },
    },
    async ({ body }, reply) => reply.code(201).send(await redeemSignInCode(db, body.code)),
  );
}
