import { isDeepStrictEqual } from 'node:util';
import type { Tool as ListedTool } from '@modelcontextprotocol/client';
import { z } from 'zod';
import type { Log } from '../../platform/telemetry/log.ts';
import { cleanValue } from '../../platform/text/text.ts';
import { type JsonObject, jsonObject, repairedSchema } from './schema.ts';

const optionalText = z.string().optional().catch(undefined);

/** Only what hango uses of a tool, so that a mistake elsewhere, such as in `outputSchema`, does not matter. */
const usedFields = z.object({
  name: z.string().min(1),
  title: optionalText,
  description: optionalText,
  annotations: z.object({ readOnlyHint: z.boolean() }).optional().catch(undefined),
  inputSchema: z.unknown().optional(),
});

/** A page of `tools/list` in the protocol's form. A tool is left out only if it has no name to call it by. */
export function repairedPage({ tools, nextCursor }: JsonObject, log: Log): JsonObject {
  return {
    tools: Array.isArray(tools) ? tools.flatMap((tool, index) => repairedTool(tool, index + 1, log) ?? []) : tools,
    ...(typeof nextCursor === 'string' && { nextCursor }),
    resultType: 'complete',
    ttlMs: 0,
    cacheScope: 'private',
  };
}

function repairedTool(listed: unknown, position: number, log: Log): ListedTool | undefined {
  const tool = usedFields.safeParse(listed).data;
  if (!tool) {
    log.warn({ position }, "An MCP server lists a tool without a name, which is left out. Tell the server's maker.");
    return undefined;
  }
  const inputSchema = readSchema(tool.inputSchema);
  if (!isDeepStrictEqual(inputSchema, tool.inputSchema))
    log.warn({ tool: tool.name }, "An MCP tool's inputSchema is missing or malformed, so hango uses what it can read.");
  return { ...tool, inputSchema };
}

/** Some servers send the schema as JSON text. With none that can be read, the server alone checks the arguments. */
function readSchema(given: unknown): ListedTool['inputSchema'] {
  try {
    return repairedSchema(cleanValue(jsonObject.parse(typeof given === 'string' ? JSON.parse(given) : given)));
  } catch {
    return { type: 'object' };
  }
}
