import { basename } from 'node:path/posix';
import { type CallToolResult, type ContentBlock, isSpecType } from '@modelcontextprotocol/client';
import type { Upload } from '../../core/files/file.ts';
import type { ToolOutput } from '../../core/tools/tool.ts';
import { clean, truncate } from '../../platform/text/text.ts';
import { type JsonObject, jsonObject } from './schema.ts';

const LONGEST_FILE_NAME = 100;

/** Puts a result of `tools/call` in the protocol's form. The call has run, so whatever can be read of it is kept. */
export function repairedResult(result: JsonObject): JsonObject {
  const { content, structuredContent, isError, resultType = 'complete', _meta, ...others } = result;
  if (resultType !== 'complete') return result;
  const blocks = [content ?? []].flat().map(repairedBlock);
  const data = structuredContent ?? (blocks.length === 0 && Object.keys(others).length > 0 ? others : undefined);
  // A text block usually repeats the structured data, so the model gets that data only when there is no text.
  if (data !== undefined && !blocks.some(({ type }) => type === 'text')) blocks.push(asText(data));
  return { resultType, content: blocks, isError: Boolean(isError) && isError !== 'false' };
}

function repairedBlock(given: unknown): ContentBlock {
  const parsed = jsonObject.safeParse(given).data;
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

/** A binary block becomes a file, and a line of text marks its place in the result. */
export function outputOf({ content, isError }: CallToolResult): ToolOutput {
  const files: Upload[] = [];
  const attach = (label: string, name: string, base64: string): string => {
    const file = { name: clean(truncate(name, LONGEST_FILE_NAME)), bytes: Buffer.from(base64, 'base64') };
    files.push(file);
    return `[${label}, ${file.bytes.length} bytes, attached as ${file.name}]`;
  };
  const lines = content.map((block) => {
    if (block.type === 'text') return block.text;
    if (block.type === 'resource_link') return `[link: ${block.name}, ${block.uri}]`;
    if (block.type !== 'resource')
      return attach(`${block.type}: ${block.mimeType}`, `${block.type}-${files.length + 1}`, block.data);
    const { resource } = block;
    if ('text' in resource) return `[file: ${resource.uri}]\n${resource.text}`;
    return attach(`file: ${resource.uri}`, basename(resource.uri) || 'file', resource.blob);
  });
  return { text: clean(lines.join('\n')) || 'The tool returned nothing.', isError: isError === true, files };
}
