import { z } from 'zod';
import { type Api, answers, byId, id, noContent, pageOf, pageQuery } from '../../core/api.ts';
import { createCompaction } from '../../core/runs/queue/create.ts';
import { runSchema } from '../../core/runs/run.ts';
import type { Services } from '../../core/runs/services.ts';
import {
  clearSession,
  deleteSession,
  expectRun,
  forkSession,
  rewindSession,
} from '../../core/runs/session-operations.ts';
import { type ListedMessage, listMessages } from '../../core/sessions/history.ts';
import { block, textOf } from '../../core/sessions/message.ts';
import { createSandboxSession, createSession, getSession, listSessions } from '../../core/sessions/sessions.ts';

const session = z.object({
  id: z.string(),
  agent_id: z.string(),
  head_id: z.string().nullable().describe('Its last message.'),
  title: z.string().nullable().describe('Its first words.'),
  sandbox: z.boolean(),
  created_at: z.date(),
  updated_at: z.date(),
});

const message = z.object({
  id: z.string(),
  run_id: z.string().nullable(),
  role: z.enum(['user', 'assistant', 'tool']),
  text: z.string().describe('The text blocks of `content`, joined.'),
  content: z.array(block),
  summary: z.boolean().optional().describe('The model is shown this in place of all before it.'),
  created_at: z.date(),
});

const newSession = z.strictObject({
  agent_id: id,
  sandbox: z.boolean().optional().describe('Its tools act in a scratch space, which is deleted with it.'),
});

const atMessage = z.strictObject({ message_id: id.optional().describe('The last message to keep.') }).nullish();

export function sessionRoutes(api: Api, services: Services): void {
  const { db } = services;

  api.post(
    '/sessions',
    { schema: { summary: 'Start a session', body: newSession, response: answers(201, session) } },
    async ({ actor, body }, reply) => {
      const created = await (body.sandbox ? createSandboxSession : createSession)(db, actor, body.agent_id);
      expectRun(services, actor, created.id);
      return reply.code(201).send(created);
    },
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

  api.post(
    '/sessions/:id/fork',
    {
      schema: {
        summary: 'Fork a session, at its end or at a message',
        params: byId,
        body: atMessage,
        response: answers(201, session),
      },
    },
    async ({ actor, params, body }, reply) =>
      reply.code(201).send(await forkSession(services, actor, params.id, body?.message_id)),
  );

  api.post(
    '/sessions/:id/rewind',
    {
      schema: {
        summary: 'Go back to a message, or by one turn',
        params: byId,
        body: atMessage,
        response: answers(200, session),
      },
    },
    ({ actor, params, body }) => rewindSession(services, actor, params.id, body?.message_id),
  );

  api.post(
    '/sessions/:id/clear',
    { schema: { summary: 'Empty the history', params: byId, response: answers(200, session) } },
    ({ actor, params }) => clearSession(services, actor, params.id),
  );

  api.post(
    '/sessions/:id/compact',
    { schema: { summary: 'Queue a run that summarises the history', params: byId, response: answers(202, runSchema) } },
    async ({ actor, params }, reply) =>
      reply.code(202).send(await createCompaction(services, actor, params.id, { origin: 'api' })),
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
