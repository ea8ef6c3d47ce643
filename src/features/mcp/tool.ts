import type { Tool as ListedTool } from '@modelcontextprotocol/client';
import { OUTSIDE } from '../../core/sessions/provenance.ts';
import { serverOf } from '../../core/tools/servers.ts';
import type { CatalogEntry, Tool, ToolOutput } from '../../core/tools/tool.ts';
import { clean, truncate } from '../../platform/text/text.ts';
import { type Arguments, argumentsFor, chosenWords } from './arguments.ts';
import { acceptableSchema } from './schema.ts';

const LONGEST_DESCRIPTION = 3900;

/** A server's tool as one of hango's. */
export function entryOf(
  listed: ListedTool,
  own: {
    name: string;
    needsApproval: boolean;
    timeoutMs: number;
    run: (input: Arguments, context: { signal: AbortSignal }) => Promise<ToolOutput>;
  },
): CatalogEntry {
  const readOnly = listed.annotations?.readOnlyHint === true;
  const description = clean(truncate(listed.description || listed.title || listed.name, LONGEST_DESCRIPTION));
  const inputSchema = acceptableSchema(listed.inputSchema);
  const tool: Tool<Arguments> = {
    ...own,
    description,
    input: argumentsFor(listed.inputSchema, inputSchema),
    effect: readOnly ? 'none' : 'outside',
    offer: () => 'if_named',
    discloses: (input) => ({ words: chosenWords(input, listed.inputSchema), server: serverOf(own.name) }),
    run: async (input, context) => ({ ...(await own.run(input, context)), ...OUTSIDE }),
  };
  return { tool, spec: { name: own.name, description, inputSchema, readOnly } };
}
