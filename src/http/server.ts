import swagger from '@fastify/swagger';
import fastify, { type FastifyBaseLogger, type FastifyError, type FastifyReply, type FastifyRequest } from 'fastify';
import {
  jsonSchemaTransform,
  serializerCompiler,
  validatorCompiler,
  type ZodTypeProvider,
} from 'fastify-type-provider-zod';
import { authenticate } from '../core/accounts/keys.ts';
import type { Api } from '../core/api.ts';
import type { Feature } from '../core/feature.ts';
import type { Services } from '../core/runs/services.ts';
import type { ToolCatalog } from '../core/tools/catalog.ts';
import { HangoError } from '../platform/errors.ts';
import { version } from '../platform/package.ts';
import { completionRoutes } from './completions/route.ts';
import { serveConsole } from './console.ts';
import { refusalFor } from './errors.ts';
import { limitRequests } from './limits.ts';
import { activityRoutes } from './routes/activity.ts';
import { agentRoutes } from './routes/agents.ts';
import { signInRoutes } from './routes/console.ts';
import { healthRoutes, type Readiness } from './routes/health.ts';
import { createModels, modelRoutes } from './routes/models.ts';
import { runRoutes } from './routes/runs.ts';
import { sessionRoutes } from './routes/sessions.ts';
import { toolRoutes } from './routes/tools.ts';
import { type InviteUrl, userRoutes } from './routes/users.ts';
import { Streams } from './sse.ts';

const BODY_LIMIT = 4 * 1024 * 1024;
const INTERNAL = new HangoError('internal_error', 'hango hit a fault of its own. The log has the details.', 500);

/** What the API needs from parts that it does not import. */
export interface ApiParts {
  catalog: ToolCatalog;
  features: readonly Feature[];
  readiness: Readiness;
  inviteUrl: InviteUrl;
  /** Resolves when the node's start is over, to whether it succeeded. */
  started: Promise<boolean>;
}

export async function buildApi(services: Services, parts: ApiParts): Promise<Api> {
  const { catalog, features, readiness, inviteUrl, started } = parts;
  const loggerInstance: FastifyBaseLogger = services.log.child(
    {},
    { level: services.log.level === 'silent' ? 'silent' : 'warn' },
  );
  const api = fastify({
    loggerInstance,
    bodyLimit: BODY_LIMIT,
    requestTimeout: 120_000,
    exposeHeadRoutes: false,
    forceCloseConnections: true,
    return503OnClosing: false,
    frameworkErrors: refuse,
  }).withTypeProvider<ZodTypeProvider>();
  api.setValidatorCompiler(validatorCompiler);
  api.setSerializerCompiler(serializerCompiler);
  api.setErrorHandler(refuse);
  api.setNotFoundHandler(() => {
    throw new HangoError('not_found', 'No such route. /openapi.json lists them.', 404);
  });
  acceptJson(api);
  holdUntilStarted(api, started);

  await api.register(swagger, {
    transform: jsonSchemaTransform,
    openapi: {
      openapi: '3.1.0',
      info: { title: 'hango', version },
      components: { securitySchemes: { key: { type: 'http', scheme: 'bearer' } } },
      security: [{ key: [] }],
    },
  });
  healthRoutes(api, readiness);
  serveConsole(api);
  signInRoutes(api, services);

  const streams = new Streams(services.config.http.maxStreams);
  api.addHook('preClose', async () => streams.endAll());
  await api.register(
    async (v1: Api) => {
      v1.decorateRequest('actor');
      v1.addHook('onRequest', async (request) => {
        const [, key] = /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? '') ?? [];
        const actor = key && (await authenticate(services.db, key));
        if (!actor) throw new HangoError('unauthorized', 'Send a valid API key as "Authorization: Bearer KEY".', 401);
        request.actor = actor;
      });
      await limitRequests(v1, services.config.http.requestsPerMinute);
      userRoutes(v1, services, inviteUrl);
      agentRoutes(v1, services, catalog);
      sessionRoutes(v1, services);
      runRoutes(v1, services, streams);
      for (const feature of features) feature.routes?.(v1, services);
      activityRoutes(v1, services);
      const models = createModels(services);
      modelRoutes(v1, models);
      completionRoutes(v1, services, streams, models);
      toolRoutes(v1, services, catalog);
    },
    { prefix: '/v1' },
  );
  return api;
}

/** The port opens before the admin and the scheduler exist. Until they do, only the health checks are answered. */
function holdUntilStarted(api: Api, started: Promise<boolean>): void {
  api.addHook('onRequest', async ({ routeOptions: { url } }) => {
    if (url === '/healthz' || url === '/readyz' || (await started)) return;
    throw new HangoError('unavailable', 'hango could not start. Its log has the cause.', 503);
  });
}

/** Many clients send a JSON content type with every request, also with those that have no body. */
function acceptJson(api: Api): void {
  const parse = api.getDefaultJsonParser('error', 'error');
  api.removeAllContentTypeParsers();
  api.addContentTypeParser<string>('application/json', { parseAs: 'string' }, (request, body, done) => {
    if (body) void parse(request, body, done);
    else done(null, undefined);
  });
}

function refuse(err: FastifyError, request: FastifyRequest, reply: FastifyReply): void {
  const { code, message, status } = refusalFor(err) ?? INTERNAL;
  if (status === 500) request.log.error({ err, route: request.routeOptions.url }, 'a request failed');
  if (status === 401) reply.header('www-authenticate', 'Bearer');
  reply.code(status).send({ error: { code, message } });
}
