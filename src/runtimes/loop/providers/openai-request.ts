import { createHash } from 'node:crypto';
import type { ContentBlockParam } from '@anthropic-ai/sdk/resources/messages';
import type {
  ChatCompletionContentPart,
  ChatCompletionCreateParamsStreaming,
  ChatCompletionFunctionTool,
  ChatCompletionMessageFunctionToolCall,
  ChatCompletionMessageParam,
} from 'openai/resources/chat/completions';
import { cleanJson } from '../../../common/text.ts';
import type { Block, Message } from '../../../sessions/message.ts';
import { estimateTokens } from '../context-size.ts';
import type { ModelCall } from '../provider.ts';
import { type Entry, encodeHistory } from './anthropic-history.ts';
import { bindingOf, echoIn } from './openai-echo.ts';

/** What a request can leave out, and still be answered. */
export interface Omissions {
  pdfs: boolean;
  images: boolean;
  /** The attachments of other runs. */
  earlierMedia: boolean;
  /** The signed reasoning of earlier messages. */
  echoes: boolean;
  /** The model's reasoning in this answer. */
  reasoning: boolean;
}

export interface ChatRequest {
  body: string;
  /** What is left to omit. */
  holds: Omissions;
}

const LONGEST_ID = 40;
const LONGEST_NAME = 64;

/** Sets no limit on output: servers differ in its name, and refuse one that is above the model's own. */
export async function buildRequest(call: ModelCall, omit: Omissions): Promise<ChatRequest> {
  const history = omit.pdfs || omit.images ? call.history.map((message) => without(omit, message)) : call.history;
  const binding = omit.echoes ? null : bindingOf(call.model);
  // The Messages API has the stricter rules of order and pairing, so a history that meets them needs only rewording.
  const { messages, hasEarlierMedia } = await encodeHistory({ ...call, history }, binding, omit.earlierMedia);
  const system: ChatCompletionMessageParam[] = call.system.trim() ? [{ role: 'system', content: call.system }] : [];
  const tools = call.tools.map(
    ({ name, description, inputSchema }): ChatCompletionFunctionTool => ({
      type: 'function',
      function: { name, description, parameters: inputSchema },
    }),
  );
  const params: ChatCompletionCreateParamsStreaming = {
    model: call.model,
    stream: true,
    stream_options: { include_usage: true },
    tools: tools.length > 0 ? tools : undefined,
    reasoning_effort: omit.reasoning && tools.length > 0 ? 'none' : undefined,
    messages: [...system, ...messages.flatMap((entry) => (entry.role === 'user' ? fromUser(entry) : fromModel(entry)))],
  };
  const has = (kind: string): boolean => messages.some(({ content }) => content.some(({ type }) => type === kind));
  return {
    body: cleanJson(params),
    holds: {
      pdfs: has('document'),
      images: has('image'),
      earlierMedia: hasEarlierMedia,
      echoes: has('echo'),
      reasoning: !omit.reasoning,
    },
  };
}

export function estimatePrompt({ system, tools, history }: ModelCall): number {
  const blocks = history.flatMap(({ content }) => content);
  const rest = JSON.stringify([system, tools, blocks.filter(({ type }) => type === 'tool_call')]);
  return Math.ceil(estimateTokens([...blocks, { type: 'text', text: rest }]));
}

function without(omit: Omissions, message: Message): Message {
  const content = message.content.map((part): Block => {
    if (part.type !== 'attachment' || part.media_type.startsWith('text/')) return part;
    const kind = part.media_type === 'application/pdf' ? 'pdfs' : 'images';
    return omit[kind]
      ? { type: 'note', text: `[file not shown, since this model cannot read it: ${part.name}]` }
      : part;
  });
  return { ...message, content };
}

function fromUser({ content }: Entry): ChatCompletionMessageParam[] {
  const messages = content
    .filter((part) => part.type === 'tool_result')
    .map(
      ({ tool_use_id, content: text, is_error }): ChatCompletionMessageParam => ({
        role: 'tool',
        tool_call_id: shortId(tool_use_id),
        content: `${is_error ? 'Error: ' : ''}${text as string}`,
      }),
    );
  const parts = content.flatMap(userParts);
  // Every server takes a string; not every one takes a list.
  const isPlain = parts.every(({ type }) => type === 'text');
  if (parts.length > 0) messages.push({ role: 'user', content: isPlain ? joinText(content) : parts });
  return messages;
}

function userParts(part: ContentBlockParam): ChatCompletionContentPart[] {
  if (part.type === 'text') return [{ type: 'text', text: part.text }];
  if ((part.type !== 'image' && part.type !== 'document') || part.source.type !== 'base64') return [];
  const url = `data:${part.source.media_type};base64,${part.source.data}`;
  if (part.type === 'image') return [{ type: 'image_url', image_url: { url } }];
  return [{ type: 'file', file: { filename: part.title || 'document.pdf', file_data: url } }];
}

function fromModel({ content }: Entry): ChatCompletionMessageParam[] {
  const echo = echoIn(content);
  const calls = content
    .filter((part) => part.type === 'tool_use')
    .map(({ id, name, input }, place): ChatCompletionMessageFunctionToolCall & { extra_content: unknown } => ({
      id: shortId(id),
      type: 'function',
      function: { name: name.slice(0, LONGEST_NAME), arguments: cleanJson(input) },
      extra_content: echo?.extras[place] ?? undefined,
    }));
  const reasoning = echo?.details.length ? { reasoning_details: echo.details } : {};
  return [
    { role: 'assistant', content: joinText(content), tool_calls: calls.length > 0 ? calls : undefined, ...reasoning },
  ];
}

function joinText(content: ContentBlockParam[]): string {
  return content.flatMap((part) => (part.type === 'text' ? [part.text] : [])).join('\n\n');
}

function shortId(id: string): string {
  return id.length <= LONGEST_ID ? id : createHash('sha256').update(id).digest('hex').slice(0, LONGEST_ID);
}
