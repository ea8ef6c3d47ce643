import { z } from 'zod';
import type { Services } from '../../runs/services.ts';
import type { ToolCatalog } from '../../tools/catalog.ts';
import { mayGrant } from '../../tools/mcp/grants.ts';
import { type Api, pageOf } from '../schemas.ts';

const tool = z.object({ name: z.string(), description: z.string() });

export function toolRoutes(api: Api, { db }: Services, catalog: ToolCatalog): void {
  api.get(
    '/tools',
    { schema: { summary: 'List the tools that you can give an agent', response: pageOf(tool) } },
    async ({ actor }) => ({ data: await catalog.list(await mayGrant(db, actor)), next_cursor: null }),
  );
}
