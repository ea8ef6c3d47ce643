import { Readable } from 'node:stream';
import contentDisposition from 'content-disposition';
import { z } from 'zod';
import { type Api, id, pageOf, pageQuery, responses, route } from '../../core/api.ts';
import { chunksOf, deleteFile, getFile, listFiles, searchFiles } from '../../core/files/store.ts';
import type { Services } from '../../core/runs/services.ts';
import { fileInfo } from '../../core/sessions/message.ts';

/** Anyone may have written a file, so a browser must never run it as a page of hango's own origin. */
const NEVER_A_PAGE = {
  'x-content-type-options': 'nosniff',
  'content-security-policy': "sandbox; default-src 'none'",
  'cache-control': 'no-store',
};

const download = {
  description: 'The file as it was received or made.',
  content: { 'application/octet-stream': { schema: z.unknown().meta({ type: 'string', format: 'binary' }) } },
};

export function fileRoutes(api: Api, { db }: Services): void {
  route(api, 'GET /files', 'List your files, newest first, or search them', {
    query: pageQuery.extend({ query: z.string().max(2000).optional() }),
    returns: pageOf(fileInfo),
    handle: async ({ actor, query: { query, ...page } }) =>
      query ? { data: await searchFiles(db, actor, query, page.limit), next_cursor: null } : listFiles(db, actor, page),
  });

  api.get(
    '/files/:id/content',
    { schema: { summary: 'Download a file', params: z.object({ id }), response: responses(200, download) } },
    async ({ actor, params }, reply) => {
      const file = await getFile(db, actor, params.id);
      reply.headers({
        ...NEVER_A_PAGE,
        'content-disposition': contentDisposition(file.name),
        'content-length': file.size,
      });
      return reply.type(file.media_type).send(Readable.from(chunksOf(db, file), { highWaterMark: 1 }));
    },
  );

  route(api, 'DELETE /files/:id', 'Delete a file', {
    handle: ({ actor, params }) => deleteFile(db, actor, params.id),
  });
}
