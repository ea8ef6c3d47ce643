import { z } from 'zod';
import { deleteSession } from '../../runs/removal.ts';
import type { Services } from '../../runs/services.ts';
import { type ListedMessage, listMessages } from '../../sessions/history.ts';
import { block, textOf } from '../../sessions/message.ts';
import { createSession, getSession, listSessions } from '../../sessions/sessions.ts';
import { type Api, answers, byId, id, noContent, pageOf, pageQuery } from '../schemas.ts';

const session = z.object({
  id: z.string(),
  agent_id: z.string(),
  head_id: z.string().nullable().describe('Its last message.'),
  created_at: z.date(),
  updated_at: z.date(),
});

const message = z.object({
  id: z.string(),
  run_id: z.string().nullable(),
  role: z.enum(['user', 'assistant', 'tool']),
  text: z.string().describe('The text blocks of `content`, joined.'),
  content: z.array(block),
  created_at: z.date(),
});

export function sessionRoutes(api: Api, services: Services): void {
  const { db } = services;

  api.post(
    '/sessions',
    { schema: { summary: 'Start a session', body: z.strictObject({ agent_id: id }), response: answers(201, session) } },
    async ({ actor, body }, reply) => reply.code(201).send(await createSession(db, actor, body.agent_id)),
  );

  api.get(
    '/sessions',
    { schema: { summary: 'List your sessions, newest first', querystring: pageQuery, response: pageOf(session) } },
    ({ actor, query }) => listSessions(db, actor, query),
  );

  api.get(
    '/sessions/:id',
    { schema: { summary: 'Get a session', params: byId, response: answers(200, session) } },
    ({ actor, params }) => getSession(db, actor, params.id),
  );

  api.delete(
    '/sessions/:id',
    { schema: { summary: 'Delete a session and all that it holds', params: byId, response: noContent } },
    async ({ actor, params }, reply) => {
      await deleteSession(services, actor, params.id);
      return reply.code(204).send(null);
    },
  );

  api.get(
    '/sessions/:id/messages',
    {
      schema: {
        summary: 'List its messages, oldest first',
        params: byId,
        querystring: pageQuery,
        response: pageOf(message),
      },
    },
    async ({ actor, params, query }) => {
      const page = await listMessages(db, actor, params.id, query);
      return { ...page, data: page.data.map(show) };
    },
  );
}

function show(stored: ListedMessage): z.infer<typeof message> {
  return { ...stored, run_id: stored.runId, text: textOf(stored.content) };
}
