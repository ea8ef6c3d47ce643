import { z } from 'zod';
import { type Api, id, pageOf, pageQuery, route } from '../../core/api.ts';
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
import { listMessages } from '../../core/sessions/history.ts';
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

  route(api, 'POST /sessions', 'Start a session', {
    body: newSession,
    returns: session,
    status: 201,
    async handle({ actor, body }) {
      const created = await (body.sandbox ? createSandboxSession : createSession)(db, actor, body.agent_id);
      expectRun(services, actor, created.id);
      return created;
    },
  });

  route(api, 'GET /sessions', 'List your sessions, newest first', {
    query: pageQuery,
    returns: pageOf(session),
    handle: ({ actor, query }) => listSessions(db, actor, query),
  });

  route(api, 'GET /sessions/:id', 'Get a session', {
    returns: session,
    handle: ({ actor, params }) => getSession(db, actor, params.id),
  });

  route(api, 'POST /sessions/:id/fork', 'Fork a session, at its end or at a message', {
    body: atMessage,
    returns: session,
    status: 201,
    handle: ({ actor, params, body }) => forkSession(services, actor, params.id, body?.message_id),
  });

  route(api, 'POST /sessions/:id/rewind', 'Go back to a message, or by one turn', {
    body: atMessage,
    returns: session,
    handle: ({ actor, params, body }) => rewindSession(services, actor, params.id, body?.message_id),
  });

  route(api, 'POST /sessions/:id/clear', 'Empty the history', {
    returns: session,
    handle: ({ actor, params }) => clearSession(services, actor, params.id),
  });

  route(api, 'POST /sessions/:id/compact', 'Queue a run that summarises the history', {
    returns: runSchema,
    status: 202,
    handle: ({ actor, params }) => createCompaction(services, actor, params.id, { origin: 'api' }),
  });

  route(api, 'DELETE /sessions/:id', 'Delete a session and all that it holds', {
    handle: ({ actor, params }) => deleteSession(services, actor, params.id),
  });

  route(api, 'GET /sessions/:id/messages', 'List its messages, oldest first', {
    query: pageQuery,
    returns: pageOf(message),
    async handle({ actor, params, query }) {
      const page = await listMessages(db, actor, params.id, query);
      return { ...page, data: page.data.map((each) => ({ ...each, run_id: each.runId, text: textOf(each.content) })) };
    },
  });
}
