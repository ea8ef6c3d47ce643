import { readFile } from 'node:fs/promises';
import { z } from 'zod';
import { redeemSignInCode } from '../../core/accounts/codes.ts';
import { type Api, responses } from '../../core/api.ts';
import type { Services } from '../../core/runs/services.ts';
import { sha256 } from '../../platform/ids.ts';
import { PACKAGE_ROOT } from '../../platform/package.ts';

const FOLDER = new URL('dist/console/', PACKAGE_ROOT);

const FILES = [
  { path: '/', name: 'index.html', type: 'text/html' },
  { path: '/console/main.js', name: 'main.js', type: 'text/javascript' },
  { path: '/console/main.css', name: 'main.css', type: 'text/css' },
  { path: '/console/icon.svg', name: 'icon.svg', type: 'image/svg+xml' },
];

const HEADERS = {
  'content-security-policy': [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    // Makes the browser refuse every way of turning a string into markup.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ].join('; '),
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'no-referrer',
  'cache-control': 'no-cache',
};

const key = z.object({ id: z.string(), key: z.string().describe('Shown only here.'), expires_at: z.date() });

/** The web console's files and its sign-in, none of which needs a key. */
export function consoleRoutes(api: Api, { db }: Services): void {
  for (const { path, name, type } of FILES) {
    // Read at the first request, and then kept.
    let file: { bytes: Buffer; etag: string } | undefined;
    api.get(path, { schema: { hide: true } }, async (request, reply) => {
      if (!file) {
        const bytes = await readFile(new URL(name, FOLDER));
        file = { bytes, etag: `"${sha256(bytes).toString('base64url')}"` };
      }
      reply.headers({ ...HEADERS, etag: file.etag });
      if (request.headers['if-none-match']?.includes(file.etag)) return reply.code(304).send();
      return reply.type(`${type}; charset=utf-8`).send(file.bytes);
    });
  }

  api.post(
    '/v1/sign-in',
    {
      bodyLimit: 1024,
      schema: {
        summary: "Trade the code of a link from Telegram's /console for an expiring key",
        security: [],
        body: z.strictObject({ code: z.string().max(100) }),
        response: responses(201, key),
      },
    },
    async ({ body }, reply) => reply.code(201).send(await redeemSignInCode(db, body.code)),
  );
}
