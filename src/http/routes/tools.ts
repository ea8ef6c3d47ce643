import { z } from 'zod';
import { type Api, pageOf } from '../../core/api.ts';
import type { Services } from '../../core/runs/services.ts';
import type { ToolCatalog } from '../../core/tools/catalog.ts';
import { mayGrant } from '../../core/tools/servers.ts';

const tool = z.object({ name: z.string(), description: z.string() });

export function toolRoutes(api: Api, { db }: Services, catalog: ToolCatalog): void {
  api.get(
    '/tools',
    { schema: { summary: 'List the tools that you can give an agent', response: pageOf(tool) } },
    async ({ actor }) => ({ data: await catalog.list(await mayGrant(db, actor)), next_cursor: null }),
  );
}
