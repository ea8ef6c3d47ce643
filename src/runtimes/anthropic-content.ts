import type { DocumentBlockParam, ImageBlockParam, TextBlockParam } from '@anthropic-ai/sdk/resources/messages';
import type { Turn } from '../core/runs/runtime.ts';
import type { AttachmentBlock, Block } from '../core/sessions/message.ts';

type ImageType = 'image/jpeg' | 'image/png' | 'image/gif' | 'image/webp';
export type UserBlock = TextBlockParam | ImageBlockParam | DocumentBlockParam;

/** Text and files in the form of Anthropic's Messages API. Blank text is left out, because the API refuses it. */
export async function userContent(content: readonly Block[], read: Turn['readAttachment']): Promise<UserBlock[]> {
  const parts: UserBlock[] = [];
  for (const part of content) {
    if (part.type === 'attachment') parts.push(attachmentContent(part, await read(part.id)));
    else if ((part.type === 'text' || part.type === 'note') && part.text.trim())
      parts.push({ type: 'text', text: part.text });
  }
  return parts;
}

function attachmentContent({ name, media_type }: AttachmentBlock, bytes: Buffer): UserBlock {
  if (media_type.startsWith('text/'))
    return { type: 'text', text: `[file: ${name}]\n${new TextDecoder().decode(bytes)}` };
  const data = bytes.toString('base64');
  if (media_type === 'application/pdf')
    return { type: 'document', title: name, source: { type: 'base64', media_type, data } };
  return { type: 'image', source: { type: 'base64', media_type: media_type as ImageType, data } };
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
