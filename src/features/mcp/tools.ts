import { isDeepStrictEqual } from 'node:util';
import type { Tool as ListedTool } from '@modelcontextprotocol/client';
import { z } from 'zod';
import { OUTSIDE } from '../../core/sessions/provenance.ts';
import { serverOf } from '../../core/tools/servers.ts';
import type { CatalogEntry, Tool, ToolOutput } from '../../core/tools/tool.ts';
import type { Log } from '../../platform/telemetry/log.ts';
import { clean, cleanValue, truncate } from '../../platform/text/text.ts';
import { argumentsFor, chosenWords } from './arguments.ts';
import { acceptableSchema, type JsonObject, jsonObject, repairedSchema } from './schema.ts';

const LONGEST_DESCRIPTION = 3900;

/** Turns a tool that a server lists into one of hango's. `call` sends a call of it to the server. */
export function entryOf(
  listed: ListedTool,
  settings: Pick<Tool, 'name' | 'needsApproval' | 'timeoutMs'>,
  call: (input: JsonObject, signal: AbortSignal) => Promise<ToolOutput>,
): CatalogEntry {
  const readOnly = listed.annotations?.readOnlyHint === true;
  const description = clean(truncate(listed.description || listed.title || listed.name, LONGEST_DESCRIPTION));
  const inputSchema = acceptableSchema(listed.inputSchema);
  const tool: Tool<JsonObject> = {
    ...settings,
    description,
    input: argumentsFor(listed.inputSchema, inputSchema),
    effect: readOnly ? 'none' : 'outside',
    offer: () => 'if_named',
    discloses: (input) => ({ words: chosenWords(input, listed.inputSchema), server: serverOf(settings.name) }),
    run: async (input, { signal }) => ({ ...(await call(input, signal)), ...OUTSIDE }),
  };
  return { tool, spec: { name: settings.name, description, inputSchema, readOnly } };
}

const optionalText = z.string().optional().catch(undefined);

/** Only the fields that hango uses are read, so that a mistake in another, such as `outputSchema`, does not matter. */
const usedFields = z.object({
  name: z.string().min(1),
  title: optionalText,
  description: optionalText,
  annotations: z.object({ readOnlyHint: z.boolean() }).optional().catch(undefined),
  inputSchema: z.unknown().optional(),
});

/** Puts a page of `tools/list` in the protocol's form. A tool is left out only if it has no name to call it by. */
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

/** Some servers send the schema as JSON text. Without a readable schema, the server alone checks the arguments. */
function readSchema(given: unknown): ListedTool['inputSchema'] {
  try {
    return repairedSchema(cleanValue(jsonObject.parse(typeof given === 'string' ? JSON.parse(given) : given)));
  } catch {
    return { type: 'object' };
  }
}
