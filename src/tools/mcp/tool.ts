import type { CallToolResult, ContentBlock, Tool as ListedTool } from '@modelcontextprotocol/client';
import { CfWorkerJsonSchemaValidator } from '@modelcontextprotocol/client/validators/cf-worker';
import { z } from 'zod';
import { clean, truncate } from '../../common/text.ts';
import type { ToolResult } from '../../runs/tool.ts';
import type { CatalogEntry } from '../catalog.ts';
import { acceptableSchema } from './schema.ts';

const LONGEST_DESCRIPTION = 3900;

type Arguments = Record<string, unknown>;

/** A server's tool as one of hango's. */
export function entryOf(
  listed: ListedTool,
  own: {
    name: string;
    needsApproval: boolean;
    timeoutMs: number;
    run: (input: Arguments, context: { signal: AbortSignal }) => Promise<ToolResult>;
  },
): CatalogEntry {
  const readOnly = listed.annotations?.readOnlyHint === true;
  const description = clean(truncate(listed.description || listed.title || listed.name, LONGEST_DESCRIPTION));
  const input = z.record(z.string(), z.unknown()).superRefine((value, context) => {
    const message = mistakesIn(value, listed.inputSchema);
    if (message) context.addIssue({ code: 'custom', message });
  });
  return {
    tool: { ...own, description, input, effect: readOnly ? 'none' : 'outside', offer: () => 'if_named' },
    spec: { name: own.name, description, inputSchema: acceptableSchema(listed.inputSchema), readOnly },
  };
}

function mistakesIn(input: Arguments, schema: object): string | undefined {
  try {
    return new CfWorkerJsonSchemaValidator({ shortcircuit: false }).getValidator(schema)(input).errorMessage;
  } catch {
    // A schema in an unknown dialect, or with a broken reference, is left for its server to enforce.
    return undefined;
  }
}

export function resultOf({ content, structuredContent, isError }: CallToolResult): ToolResult {
  const parts = content.map(describe);
  if (structuredContent !== undefined && !content.some(({ type }) => type === 'text'))
    parts.push(JSON.stringify(structuredContent));
  return { text: clean(parts.join('\n')) || 'The tool returned nothing.', isError: isError === true };
}

function describe(block: ContentBlock): string {
  if (block.type === 'text') return block.text;
  if (block.type === 'resource_link') return `[link: ${block.name}, ${block.uri}]`;
  if (block.type !== 'resource') return notShown(`${block.type}: ${block.mimeType}`, block.data);
  const { resource } = block;
  return 'text' in resource
    ? `[file: ${resource.uri}]\n${resource.text}`
    : notShown(`file: ${resource.uri}`, resource.blob);
}

function notShown(what: string, base64: string): string {
  return `[${what}, ${Buffer.byteLength(base64, 'base64')} bytes, which cannot be shown to you]`;
}
