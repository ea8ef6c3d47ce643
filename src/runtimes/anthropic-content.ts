import type { DocumentBlockParam, ImageBlockParam, TextBlockParam } from '@anthropic-ai/sdk/resources/messages';
import type { FilePart, FileViews } from '../core/files/view.ts';
import type { Block } from '../core/sessions/message.ts';

export type UserBlock = TextBlockParam | ImageBlockParam | DocumentBlockParam;

/** Text and files in the form of Anthropic's Messages API. Blank text is left out, because the API refuses it. */
export function userContent(content: readonly Block[], partsOf: FileViews['partsOf']): UserBlock[] {
  return content.flatMap((part): UserBlock[] => {
    if (part.type === 'attachment') return partsOf(part).map(blockOf);
    return (part.type === 'text' || part.type === 'note') && part.text.trim()
      ? [{ type: 'text', text: part.text }]
      : [];
  });
}

function blockOf(part: FilePart): UserBlock {
  if (part.type === 'text') return { type: 'text', text: part.text };
  const source = { type: 'base64', data: part.bytes.toString('base64') } as const;
  if (part.type === 'picture') return { type: 'image', source: { ...source, media_type: part.mediaType } };
  return { type: 'document', title: part.name, source: { ...source, media_type: 'application/pdf' } };
}

/** The version from which each family of models writes progress updates. */
const FIRST_VERSIONS: Record<string, number> = { sonnet: 5.5, opus: 5.5, mythos: 5.1, fable: 5 };

/**
 * Whether this model sends more than a sentence or two before a tool call as a thinking block, called a "progress
 * update". Gateways put their own prefixes on a model's name, and some write its version with a dot.
 */
export function writesUpdates(model: string): boolean {
  const [, family, major, minor = '0'] = /claude-([a-z]+)-(\d+)(?:[-.](\d)(?!\d))?/.exec(model) ?? [];
  return Number(`${major}.${minor}`) >= (FIRST_VERSIONS[family ?? ''] ?? Infinity);
}
