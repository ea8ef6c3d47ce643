import { isDeepStrictEqual } from 'node:util';
import { type ContentBlock, isSpecType, type Tool as ListedTool } from '@modelcontextprotocol/client';
import { z } from 'zod';
import type { Log } from '../../platform/telemetry/log.ts';
import { cleanValue } from '../../platform/text/text.ts';
import { repairedSchema } from './schema.ts';

type Fields = Record<string, unknown>;

const fields = z.record(z.string(), z.unknown());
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
export function repairedPage({ tools, nextCursor }: Fields, log: Log): Fields {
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
    return repairedSchema(cleanValue(fields.parse(typeof given === 'string' ? JSON.parse(given) : given)));
  } catch {
    return { type: 'object' };
  }
}

/** A result of `tools/call` in the protocol's form. The call has run, so whatever can be read of it is kept. */
export function repairedResult(result: Fields): Fields {
  const { content, structuredContent, isError, resultType = 'complete', _meta, ...others } = result;
  if (resultType !== 'complete') return result;
  const blocks = [content ?? []].flat().map(repairedBlock);
  const structured = fields.safeParse(structuredContent).data;
  const rest = structuredContent ?? (blocks.length === 0 && Object.keys(others).length > 0 ? others : undefined);
  if (!structured && rest !== undefined && !blocks.some(({ type }) => type === 'text')) blocks.push(asText(rest));
  return {
    resultType,
    content: blocks,
    ...(structured && { structuredContent: structured }),
    isError: Boolean(isError) && isError !== 'false',
  };
}

function repairedBlock(given: unknown): ContentBlock {
  const parsed = fields.safeParse(given).data;
  if (!parsed) return asText(given);
  const { annotations: _, _meta, ...block } = parsed;
  if (isSpecType.ContentBlock(block)) return block as ContentBlock;
  if (block.text !== undefined) return asText(block.text);
  // Base64 means nothing to a model, and can be very long.
  const isBinary = (key: string, value: unknown): boolean => /^(data|blob)$/.test(key) && typeof value === 'string';
  return asText(JSON.stringify(block, (key, value: unknown) => (isBinary(key, value) ? undefined : value)));
}

function asText(value: unknown): ContentBlock {
  return { type: 'text', text: typeof value === 'string' ? value : JSON.stringify(value) };
}
