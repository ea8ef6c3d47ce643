import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { type Api, id, LARGE_BODY_LIMIT, pageOf, pageQuery, responses, route } from '../../core/api.ts';
import { UPLOAD_LIMITS } from '../../core/files/file.ts';
import { readFiles } from '../../core/files/intake.ts';
import { cancelRun } from '../../core/runs/queue/cancel.ts';
import { createRun, inputText, type RunRequest } from '../../core/runs/queue/create.ts';
import { answerQuestion } from '../../core/runs/queue/waiting.ts';
import { activitySchema, readActivity } from '../../core/runs/reports/activity.ts';
import { getRun, listRuns, type Run, runSchema } from '../../core/runs/run.ts';
import type { Services } from '../../core/runs/services.ts';
import { EVENT_ID, FINISHED_ID, type RunEvent } from '../../core/runs/stream/events.ts';
import { followRun } from '../../core/runs/stream/follow.ts';
import { HangoError } from '../../platform/errors.ts';
import { parseTraceparent } from '../../platform/telemetry/span.ts';
import { decodeBase64 } from '../base64.ts';
import { fileField } from '../bodies.ts';
import type { Streams } from '../sse.ts';

const runBody = z.strictObject({
  agent_id: id.optional().describe('Starts a new session with this agent.'),
  session_id: id.optional().describe('Goes on in this session.'),
  input: inputText.default(''),
  attachments: z
    .array(
      z.strictObject({
        name: z.string().min(1).max(255).default('attachment'),
        media_type: z.string().optional().describe('Not needed: the type is read from the bytes.'),
        data: fileField(decodeBase64, 'must be base64, without a data: prefix'),
      }),
    )
    .max(UPLOAD_LIMITS.count)
    .default([])
    .describe('Files of any type.'),
  steer: z.boolean().default(false).describe("Interrupt the session's running turn, keeping what it has done."),
  stream: z.boolean().default(false).describe('Answer with the events of the run, not the run.'),
});

const answerBody = z.strictObject({
  answer: inputText
    .regex(/\S/, 'must not be blank')
    .describe('One of the choices, or any text. An approval needs "yes".'),
  question_id: id.optional().describe('Makes sure that the answer goes to this question, and to no later one.'),
});

const eventId = z.string().regex(EVENT_ID, 'must be the id of an event of this run').or(z.literal(''));

const eventStream = {
  200: { description: 'Server-sent events.', content: { 'text/event-stream': { schema: z.string() } } },
};

export function runRoutes(api: Api, services: Services, streams: Streams): void {
  const { db } = services;

  function streamRun(reply: FastifyReply, find: () => Promise<Run>, lastEventId?: string): Promise<void> {
    return streams.send(reply, async () => {
      const run = await find();
      return async function* (signal) {
        for await (const events of followRun(services, reply.request.actor, run, lastEventId, signal))
          yield events.map(toServerSentEvent).join('');
      };
    });
  }

  api.post(
    '/runs',
    {
      bodyLimit: LARGE_BODY_LIMIT,
      schema: {
        summary: 'Create a run',
        headers: z.looseObject({
          'idempotency-key': z.string().min(1).max(255).optional(),
          traceparent: z.string().optional(),
        }),
        body: runBody,
        response: { ...responses(202, runSchema), ...eventStream },
      },
    },
    async ({ actor, body, headers }, reply) => {
      const uploads = body.attachments.map(({ name, data }) => ({ name, bytes: data }));
      const request: RunRequest = {
        target: runTargetOf(body),
        text: body.input,
        files: await readFiles(uploads, { owner: actor.userId }),
        origin: 'api',
        steer: body.steer,
        traceParent: parseTraceparent(headers.traceparent),
        receivedAt: new Date(Date.now() - reply.elapsedTime),
        idempotencyKey: headers['idempotency-key'],
      };
      const create = (): Promise<Run> => createRun(services, actor, request);
      return body.stream ? streamRun(reply, create) : reply.code(202).send(await create());
    },
  );

  route(api, 'GET /runs', 'List your runs, newest first', {
    query: pageQuery.extend({ session_id: id.optional() }),
    returns: pageOf(runSchema),
    handle: ({ actor, query }) => listRuns(db, actor, query, query.session_id),
  });

  route(api, 'GET /runs/:id', 'Get a run', {
    returns: runSchema,
    handle: ({ actor, params }) => getRun(db, actor, params.id),
  });

  api.get(
    '/runs/:id/events',
    {
      schema: {
        summary: 'Follow a run',
        params: z.object({ id }),
        headers: z.looseObject({ 'last-event-id': eventId.optional() }),
        response: { ...responses(204, z.null().describe('The last event has been seen.')), ...eventStream },
      },
    },
    async ({ actor, params, headers }, reply) => {
      const run = await getRun(db, actor, params.id);
      const lastEventId = headers['last-event-id'] || undefined;
      // 204 is what stops a browser's EventSource from reconnecting.
      return lastEventId === FINISHED_ID ? reply.code(204).send(null) : streamRun(reply, async () => run, lastEventId);
    },
  );

  route(api, 'POST /runs/:id/answer', "Answer a waiting run's question", {
    body: answerBody,
    returns: runSchema,
    handle: ({ actor, params, body }) => answerQuestion(services, actor, params.id, body.answer, body.question_id),
  });

  route(api, 'POST /runs/:id/cancel', 'Cancel a run', {
    returns: runSchema,
    handle: ({ actor, params }) => cancelRun(services, actor, params.id),
  });

  route(api, 'GET /activity', "Everyone's unfinished and latest runs, without content (admin)", {
    returns: activitySchema,
    handle: ({ actor }) => readActivity(db, actor),
  });
}

function runTargetOf({ agent_id, session_id }: z.infer<typeof runBody>): RunRequest['target'] {
  if (agent_id && !session_id) return { agentId: agent_id };
  if (session_id && !agent_id) return { sessionId: session_id };
  throw new HangoError('invalid_request', 'Give either agent_id, to start a session, or session_id, to go on in one.');
}

function toServerSentEvent({ id, type, data }: RunEvent): string {
  return `id: ${id}\nevent: ${type}\ndata: ${JSON.stringify(data)}\n\n`;
}
