import { z } from 'zod';
import type { Services } from '../../core/runs/services.ts';
import type { ToolCatalog } from '../../core/tools/catalog.ts';
import { listConsents, withdrawConsent } from '../../core/tools/consents.ts';
import { mayGrant } from '../../core/tools/server-tools.ts';
import { type Api, noContent, pageOf } from '../../core/api.ts';

const tool = z.object({ name: z.string(), description: z.string() });
const consent = z.object({ server: z.string() });

export function toolRoutes(api: Api, { db }: Services, catalog: ToolCatalog): void {
  api.get(
    '/tools',
    { schema: { summary: 'List the tools that you can give an agent', response: pageOf(tool) } },
    async ({ actor }) => ({ data: await catalog.list(await mayGrant(db, actor)), next_cursor: null }),
  );

  api.get(
    '/consents',
    { schema: { summary: 'List the MCP servers that you have always allowed', response: pageOf(consent) } },
    async ({ actor }) => ({ data: (await listConsents(db, actor)).map((server) => ({ server })), next_cursor: null }),
  );

  api.delete(
    '/consents/:server',
    {
      schema: { summary: 'Be asked again before an MCP server gets your words', params: consent, response: noContent },
    },
    async ({ actor, params }, reply) => {
      await withdrawConsent(db, actor, params.server);
      return reply.code(204).send(null);
    },
  );
}
