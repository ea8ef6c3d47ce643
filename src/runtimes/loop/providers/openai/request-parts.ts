import { createHash } from 'node:crypto';
import type { ContentBlockParam, ToolResultBlockParam, ToolUseBlockParam } from '@anthropic-ai/sdk/resources/messages';
import { cleanJson } from '../../../../platform/text/text.ts';
import type { UserBlock } from '../../../anthropic-content.ts';
import type { Repairs } from './repairs.ts';

// The parts of a request that Chat Completions and Responses encode alike.

const LONGEST_ID = 40;
const LONGEST_NAME = 64;
const MISTRAL_ID = /^[a-z0-9]{9}$/i;

/** An image or a PDF as a data URL. Only a PDF has a `filename`. */
export function dataUrlOf(part: ContentBlockParam): { url: string; filename?: string } | undefined {
  if ((part.type !== 'image' && part.type !== 'document') || part.source.type !== 'base64') return undefined;
  const url = `data:${part.source.media_type};base64,${part.source.data}`;
  return part.type === 'image' ? { url } : { url, filename: part.title || 'document.pdf' };
}

export function functionOf({ name, input }: ToolUseBlockParam): { name: string; arguments: string } {
  return { name: name.slice(0, LONGEST_NAME), arguments: cleanJson(input) };
}

/** A tool result's text and files. Neither API has a field that marks a result as an error, so the text says it. */
export function resultBlocks({ content = [], is_error }: ToolResultBlockParam): ContentBlockParam[] {
  if (typeof content !== 'string') return content as UserBlock[];
  return [{ type: 'text', text: is_error ? `Error: ${content}` : content }];
}

export function joinText(content: ContentBlockParam[]): string {
  return content.flatMap((part) => (part.type === 'text' ? [part.text] : [])).join('\n\n');
}

/** An id that the server accepts. It depends only on `id`, so a tool call stays paired with its result. */
export function callId(id: string, repairs: Repairs): string {
  const hash = (length: number): string => createHash('sha256').update(id).digest('hex').slice(0, length);
  if (repairs.mistralRules) return MISTRAL_ID.test(id) ? id : hash(9);
  return id.length <= LONGEST_ID ? id : hash(LONGEST_ID);
}
