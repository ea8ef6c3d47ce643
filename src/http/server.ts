import swagger from '@fastify/swagger';
import fastify, { type FastifyBaseLogger } from 'fastify';
import { jsonSchemaTransform, serializerCompiler, validatorCompiler } from 'fastify-type-provider-zod';
import type { Api } from '../core/api.ts';
import type { Feature } from '../core/feature.ts';
import type { Services } from '../core/runs/services.ts';
import type { ToolCatalog } from '../core/tools/catalog.ts';
import { HangoError } from '../platform/errors.ts';
import { version } from '../platform/package.ts';
import { requireKey } from './authentication.ts';
import { acceptJson } from './bodies.ts';
import { completionRoutes } from './completions/route.ts';
import { sendError } from './errors.ts';
import { agentRoutes } from './routes/agents.ts';
import { consoleRoutes } from './routes/console.ts';
import { healthRoutes, type Readiness } from './routes/health.ts';
import { modelLister, modelRoutes } from './routes/models.ts';
import { runRoutes } from './routes/runs.ts';
import { sessionRoutes } from './routes/sessions.ts';
import { type InviteUrl, userRoutes } from './routes/users.ts';
import { Streams } from './sse.ts';

const BODY_LIMIT = 4 * 1024 * 1024;

/** What the API needs from the layers that it may not import. */
export interface ApiDependencies {
  catalog: ToolCatalog;
  features: readonly Feature[];
  readiness: Readiness;
  inviteUrl: InviteUrl;
  /** Resolves to true once the node has started, or to false if its start failed. */
  started: Promise<boolean>;
}

export async function buildApi(services: Services, dependencies: ApiDependencies): Promise<Api> {
  const { catalog, features, readiness, inviteUrl, started } = dependencies;
  // Fastify logs every request at `info`, so it gets only warnings and errors.
  const level = services.log.level === 'silent' ? 'silent' : 'warn';
  const api = fastify({
    loggerInstance: services.log.child({}, { level }) as FastifyBaseLogger,
    bodyLimit: BODY_LIMIT,
    requestTimeout: 120_000,
    exposeHeadRoutes: false,
    forceCloseConnections: true,
    return503OnClosing: false,
    frameworkErrors: sendError,
  });
  api.setValidatorCompiler(validatorCompiler);
  api.setSerializerCompiler(serializerCompiler);
  api.setErrorHandler(sendError);
  api.setNotFoundHandler((_request, reply) => {
    // Lets a client tell a wrong base URL from an id that does not exist, since both are `not_found`.
    reply.header('x-unknown-route', 'true');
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
  api.get('/openapi.json', { schema: { hide: true } }, () => api.swagger());
  healthRoutes(api, readiness);
  consoleRoutes(api, services);

  const streams = new Streams(services.config.http.maxStreams);
  api.addHook('preClose', async () => streams.endAll());
  await api.register(
    async (v1) => {
      await requireKey(v1, services);
      userRoutes(v1, services, inviteUrl);
      agentRoutes(v1, services, catalog);
      sessionRoutes(v1, services);
      runRoutes(v1, services, streams);
      for (const feature of features) feature.routes?.(v1, services);
      const listModels = modelLister(services);
      modelRoutes(v1, listModels);
      completionRoutes(v1, services, streams, listModels);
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
