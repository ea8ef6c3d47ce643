import { readFile } from 'node:fs/promises';
import type { Api } from '../core/api.ts';
import { sha256 } from '../platform/ids.ts';
import { PACKAGE_ROOT } from '../platform/package.ts';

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

/** Each file is read at its first request, and kept. */
export function serveConsole(api: Api): void {
  for (const { path, name, type } of FILES) {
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
}
