import { createHash } from 'node:crypto';
import type { ContentBlockParam, ToolResultBlockParam, ToolUseBlockParam } from '@anthropic-ai/sdk/resources/messages';
import type { Block, Message } from '../../../core/sessions/message.ts';
import { cleanJson } from '../../../platform/text/text.ts';
import type { ModelCall } from '../provider.ts';
import { type Entry, encodeHistory } from './anthropic-history.ts';
import type { OpenAiRequest, Repairs } from './openai-repairs.ts';

const LONGEST_ID = 40;
const LONGEST_NAME = 64;
const MISTRAL_ID = /^[a-z0-9]{9}$/i;

/**
 * A call's history for either of OpenAI's APIs, with the provider blocks that have `binding`. The Messages API has the
 * stricter rules of order and pairing, so a history that meets them needs only rewording.
 */
export async function prepareHistory(
  call: ModelCall,
  binding: string | null,
  repairs: Repairs,
): Promise<{ entries: Entry[]; allows: OpenAiRequest['allows'] }> {
  const history = call.history.map((message) => withoutUnreadable(message, repairs));
  const encoded = await encodeHistory({ ...call, history }, binding, repairs.has('omitEarlierMedia'));
  const entries = encoded.messages;
  const has = (kind: string): boolean => entries.some(({ content }) => content.some(({ type }) => type === kind));
  return {
    entries,
    allows: { omitPdfs: has('document'), omitImages: has('image'), omitEarlierMedia: encoded.hasEarlierMedia },
  };
}

function withoutUnreadable(message: Message, repairs: Repairs): Message {
  if (!repairs.has('omitPdfs') && !repairs.has('omitImages')) return message;
  const content = message.content.map((part): Block => {
    if (part.type !== 'attachment' || part.media_type.startsWith('text/')) return part;
    return repairs.has(part.media_type === 'application/pdf' ? 'omitPdfs' : 'omitImages')
      ? { type: 'note', text: `[file not shown, since this model cannot read it: ${part.name}]` }
      : part;
  });
  return { ...message, content };
}

/** An image or a PDF as a data URL. Only a PDF has a `filename`. */
export function mediumOf(part: ContentBlockParam): { url: string; filename?: string } | undefined {
  if ((part.type !== 'image' && part.type !== 'document') || part.source.type !== 'base64') return undefined;
  const url = `data:${part.source.media_type};base64,${part.source.data}`;
  return part.type === 'image' ? { url } : { url, filename: part.title || 'document.pdf' };
}

export function functionOf({ name, input }: ToolUseBlockParam): { name: string; arguments: string } {
  return { name: name.slice(0, LONGEST_NAME), arguments: cleanJson(input) };
}

/** Neither API has a field that marks a result as an error. */
export function resultText({ content, is_error }: ToolResultBlockParam): string {
  return `${is_error ? 'Error: ' : ''}${content as string}`;
}

/** The same id always gives the same result, so a call stays paired with its output. */
export function callId(id: string, repairs: Repairs): string {
  const hash = (length: number): string => createHash('sha256').update(id).digest('hex').slice(0, length);
  if (repairs.has('mistralRules')) return MISTRAL_ID.test(id) ? id : hash(9);
  return id.length <= LONGEST_ID ? id : hash(LONGEST_ID);
}
