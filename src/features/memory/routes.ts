import { z } from 'zod';
import { type Api, answers, byId, noContent, pageOf, pageQuery } from '../../core/api.ts';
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
  api.get(
    '/memories',
    {
      schema: {
        summary: 'List your memories, newest first, or search them',
        querystring: pageQuery.extend({ query: memoryQuery.optional() }),
        response: pageOf(memory),
      },
    },
    async ({ actor, query: { query, ...page } }) =>
      query
        ? { data: await searchMemories(db, actor, query, page.limit), next_cursor: null }
        : listMemories(db, actor, page),
  );

  api.post(
    '/memories',
    {
      schema: {
        summary: 'Save a memory',
        body: z.strictObject({ text: memoryText, shared: z.boolean().default(false).describe('With the household.') }),
        response: answers(201, memory),
      },
    },
    async ({ actor, body }, reply) =>
      reply.code(201).send(await saveMemory(db, actor, body.text, { shared: body.shared })),
  );

  api.delete(
    '/memories/:id',
    { schema: { summary: 'Forget a memory', params: byId, response: noContent } },
    async ({ actor, params }, reply) => {
      await forgetMemory(db, actor, params.id);
      return reply.code(204).send(null);
    },
  );
}
