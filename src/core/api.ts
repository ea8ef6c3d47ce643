import type { FastifyInstance } from 'fastify';
import { z } from 'zod';
import type { Page } from '../platform/db/page.ts';
import type { Actor } from './accounts/actor.ts';
import { UPLOAD_LIMITS } from './files/file.ts';

declare module 'fastify' {
  interface FastifyRequest {
    /** Set on every route under /v1. */
    actor: Actor;
  }

  /** Gives every handler the types of its route's Zod schemas. */
  interface FastifyTypeProviderDefault {
    validator: this['schema'] extends z.ZodType ? z.output<this['schema']> : unknown;
    serializer: this['validator'];
  }
}

export type Api = FastifyInstance;

/** The size limit of a request body that holds attachments, which base64 makes a third larger. */
export const LARGE_BODY_LIMIT = UPLOAD_LIMITS.totalBytes * 1.5;

export const id = z.guid().toLowerCase();
export const label = z.string().trim().min(1).max(100);

export const pageQuery = z.object({
  limit: z.coerce.number().int().min(1).max(500).default(100),
  cursor: id.optional().describe('The `next_cursor` of the page before.'),
});

export function pageOf<Item extends z.ZodType>(item: Item): z.ZodType<Page<z.output<Item>>> {
  return z.object({ data: z.array(item), next_cursor: z.string().nullable() });
}

const errorBody = z.object({ error: z.object({ code: z.string(), message: z.string() }) });

/** Fastify's `response` schemas for a route that sends `body` with `status`, or else an error. */
export function responses<Status extends number, Body>(status: Status, body: Body): Record<Status, Body> {
  return { [status]: body, '4xx': errorBody } as Record<Status, Body>;
}

/** The names of a path's parameters: `'id' | 'key_id'` for `/users/:id/keys/:key_id`. */
type ParamNames<Path> = Path extends `${string}:${infer Name}/${infer Rest}`
  ? Name | ParamNames<Rest>
  : Path extends `${string}:${infer Name}`
    ? Name
    : never;

interface RouteOptions<Path, Query, Body, Returned> {
  query?: z.ZodType<Query>;
  body?: z.ZodType<Body>;
  /** The response body. Fields that it does not name are not sent. Without it, the response is an empty 204. */
  returns?: z.ZodType<Returned>;
  status?: 201 | 202;
  handle(request: {
    actor: Actor;
    params: Record<ParamNames<Path>, string>;
    query: Query;
    body: Body;
  }): Promise<NoInfer<Returned>>;
}

/**
 * Adds a JSON route such as `GET /sessions/:id`, with its validation and its entry in /openapi.json. A path parameter
 * named `id` or `*_id` must be a UUID. A route that streams, or that needs no key, uses Fastify directly.
 */
export function route<Path extends `${'GET' | 'POST' | 'PATCH' | 'DELETE'} /${string}`, Query, Body, Returned>(
  api: Api,
  methodAndPath: Path,
  summary: string,
  options: RouteOptions<Path, Query, Body, Returned>,
): void {
  const { query, body, returns, status = returns ? 200 : 204 } = options;
  const [method = '', url = ''] = methodAndPath.split(' ');
  const params = (url.match(/(?<=:)\w+/g) ?? []).map((name) => [name, /(^|_)id$/.test(name) ? id : z.string()]);
  const schema = {
    summary,
    ...(params.length > 0 && { params: z.object(Object.fromEntries(params)) }),
    ...(query && { querystring: query }),
    ...(body && { body }),
    response: responses<number, z.ZodType>(status, returns ?? z.null().describe('Done.')),
  };
  api.route({
    method,
    url,
    schema,
    async handler(request, reply) {
      const returned = await options.handle(request as Parameters<typeof options.handle>[0]);
      return reply.code(status).send(returns ? returned : null);
    },
  });
}
