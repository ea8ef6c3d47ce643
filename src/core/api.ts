import type { IncomingMessage, ServerResponse } from 'node:http';
import type { FastifyBaseLogger, FastifyInstance, RawServerDefault } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import type { Actor } from './accounts/actor.ts';
import { ATTACHMENT_LIMITS } from './files/attachments.ts';

declare module 'fastify' {
  interface FastifyRequest {
    /** Set on every route under /v1. */
    actor: Actor;
  }
}

export type Api = FastifyInstance<
  RawServerDefault,
  IncomingMessage,
  ServerResponse,
  FastifyBaseLogger,
  ZodTypeProvider
>;

/** For a body with attachments in base64. */
export const LARGE_BODY_LIMIT = ATTACHMENT_LIMITS.totalBytes * 1.5;

export const id = z.guid().toLowerCase();
export const byId = z.object({ id });
export const label = z.string().trim().min(1).max(100);

export const pageQuery = z.object({
  limit: z.coerce.number().int().min(1).max(500).default(100),
  cursor: id.optional().describe('The `next_cursor` of the page before.'),
});

const failure = z.object({ error: z.object({ code: z.string(), message: z.string() }) });

/** A route's responses: `body` under `status`, and the shape of every refusal. */
export function answers<Status extends number, Body extends z.ZodType>(
  status: Status,
  body: Body,
): Record<Status, Body> {
  return { [status]: body, '4xx': failure } as Record<Status, Body>;
}

export function pageOf<Item extends z.ZodType>(
  item: Item,
): Record<200, z.ZodObject<{ data: z.ZodArray<Item>; next_cursor: z.ZodNullable<z.ZodString> }>> {
  return answers(200, z.object({ data: z.array(item), next_cursor: z.string().nullable() }));
}

export const noContent = answers(204, z.null().describe('Done.'));
