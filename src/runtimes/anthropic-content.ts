import type { ContentBlockParam } from '@anthropic-ai/sdk/resources/messages';
import type { Turn } from '../core/runs/runtime.ts';
import type { AttachmentBlock, Block } from '../core/sessions/message.ts';

type ImageType = 'image/jpeg' | 'image/png' | 'image/gif' | 'image/webp';

/** A person's message in the Messages API's form, which the CLI takes too. Blank text is left out: the API refuses it. */
export async function userContent(
  content: readonly Block[],
  read: Turn['readAttachment'],
): Promise<ContentBlockParam[]> {
  const parts: ContentBlockParam[] = [];
  for (const part of content) {
    if (part.type === 'attachment') parts.push(attachmentContent(part, await read(part.id)));
    else if ((part.type === 'text' || part.type === 'note') && part.text.trim())
      parts.push({ type: 'text', text: part.text });
  }
  return parts;
}

function attachmentContent({ name, media_type }: AttachmentBlock, bytes: Buffer): ContentBlockParam {
  if (media_type.startsWith('text/'))
    return { type: 'text', text: `[file: ${name}]\n${new TextDecoder().decode(bytes)}` };
  const data = bytes.toString('base64');
  if (media_type === 'application/pdf')
    return { type: 'document', title: name, source: { type: 'base64', media_type, data } };
  return { type: 'image', source: { type: 'base64', media_type: media_type as ImageType, data } };
}
