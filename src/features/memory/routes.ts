import { z } from 'zod';
import { type Api, pageOf, pageQuery, route } from '../../core/api.ts';
import type { Services } from '../../core/runs/services.ts';
import { forgetMemory, listMemories, memoryQuery, memoryText, saveMemory, searchMemories } from './memories.ts';

const memory = z.object({
  id: z.string(),
  text: z.string(),
  shared: z.boolean(),
  shared_by: z.string().nullable(),
  created_at: z.date(),
});

export function memoryRoutes(api: Api, { db }: Services): void {
  route(api, 'GET /memories', 'List your memories, newest first, or search them', {
    query: pageQuery.extend({ query: memoryQuery.optional() }),
    returns: pageOf(memory),
    handle: async ({ actor, query: { query, ...page } }) =>
      query
        ? { data: await searchMemories(db, actor, query, page.limit), next_cursor: null }
        : listMemories(db, actor, page),
  });

  route(api, 'POST /memories', 'Save a memory', {
    body: z.strictObject({ text: memoryText, shared: z.boolean().default(false).describe('With the household.') }),
    returns: memory,
    status: 201,
    handle: ({ actor, body }) => saveMemory(db, actor, body.text, { shared: body.shared }),
  });

  route(api, 'DELETE /memories/:id', 'Forget a memory', {
    handle: ({ actor, params }) => forgetMemory(db, actor, params.id),
  });
}
