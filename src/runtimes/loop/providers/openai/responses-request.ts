import type { ContentBlockParam } from '@anthropic-ai/sdk/resources/messages';
import type {
  EasyInputMessage,
  ResponseCreateParamsStreaming,
  ResponseInputContent,
  ResponseInputItem,
  ResponseReasoningItem,
} from 'openai/resources/responses/responses';
import type { Block } from '../../../../core/sessions/message.ts';
import { cleanJson } from '../../../../platform/text/text.ts';
import type { ProviderCall } from '../../provider.ts';
import { encodeHistory, filesFor } from '../history.ts';
import type { OpenAiRequest, Repairs } from './repairs.ts';
import { callId, dataUrlOf, functionOf, joinText, resultBlocks } from './request-parts.ts';

/** What is stored among a response's text and tool calls, for later requests to the same model. */
export type StoredItem =
  | ResponseReasoningItem
  /** The phase of the text that follows. */
  | { type: 'phase'; phase: EasyInputMessage['phase'] }
  /** The server refused the reasoning before this point, as it does after a change of account. */
  | { type: 'reasoning_refused' };

type Part = ContentBlockParam | StoredItem;

/** Separates the messages of one response, which are shown as one text. */
export const MESSAGE_BREAK = '\n\n';

/** Encrypted reasoning is valid only for the model that made it. */
const bindingOf = (model: string): string => `openai-responses:${model}`;

export function storedBlock(model: string, data: StoredItem): Block {
  return { type: 'provider', provider: 'openai', binding: bindingOf(model), data };
}

/** OpenAI is asked to store nothing, so each request carries the whole history, and only reasoning items have ids. */
export async function buildResponsesRequest(call: ProviderCall, repairs: Repairs): Promise<OpenAiRequest> {
  const { messages, applicable } = encodeHistory(call, await filesFor(call, repairs), bindingOf(call.model), repairs);
  const refusedAt = messages.findLastIndex(({ content }) =>
    content.some(({ type }: Part) => type === 'reasoning_refused'),
  );
  const items = messages.flatMap(({ role, content }, index) => {
    if (role === 'user') return fromUser(content, repairs);
    const omitsReasoning = repairs.omitReasoning || index < refusedAt;
    return fromModel(content, repairs).filter(({ type }) => type !== 'reasoning' || !omitsReasoning);
  });
  // The API refuses a request that has the same item id twice.
  const seen = new Set<string>();
  const input = items.filter((item) => item.type !== 'reasoning' || (!seen.has(item.id) && seen.add(item.id)));
  const tools = call.tools.map(({ name, description, inputSchema }) => {
    // Strict mode, the default here, would make every argument required.
    return { type: 'function' as const, name, description, parameters: inputSchema, strict: false };
  });
  const params: ResponseCreateParamsStreaming = {
    model: call.model,
    stream: true,
    store: false,
    include: repairs.omitInclude ? undefined : ['reasoning.encrypted_content'],
    instructions: call.system.trim() ? call.system : undefined,
    tools: tools.length > 0 ? tools : undefined,
    input,
  };
  const omitReasoning = input.some(({ type }) => type === 'reasoning');
  return { body: cleanJson(params), applicable: { ...applicable, useChat: true, omitInclude: true, omitReasoning } };
}

function fromUser(content: ContentBlockParam[], repairs: Repairs): ResponseInputItem[] {
  const results = content.filter((part) => part.type === 'tool_result');
  const outputs = results.map((result): ResponseInputItem => {
    const blocks = resultBlocks(result);
    const output = blocks.every(({ type }) => type === 'text') ? joinText(blocks) : blocks.flatMap(userParts);
    return { type: 'function_call_output', call_id: callId(result.tool_use_id, repairs), output };
  });
  const parts = content.flatMap(userParts);
  return parts.length > 0 ? [...outputs, { role: 'user', content: parts }] : outputs;
}

function userParts(part: ContentBlockParam): ResponseInputContent[] {
  if (part.type === 'text') return [{ type: 'input_text', text: part.text }];
  const { url, filename } = dataUrlOf(part) ?? {};
  if (filename) return [{ type: 'input_file', filename, file_data: url }];
  return url ? [{ type: 'input_image', image_url: url, detail: 'auto' }] : [];
}

function fromModel(parts: Part[], repairs: Repairs): ResponseInputItem[] {
  const items: ResponseInputItem[] = [];
  for (const [index, part] of parts.entries()) {
    if (part.type === 'reasoning') items.push(part);
    else if (part.type === 'tool_use')
      items.push({ type: 'function_call', call_id: callId(part.id, repairs), ...functionOf(part) });
    else if (part.type === 'text') {
      const before = parts[index - 1];
      const content = part.text.startsWith(MESSAGE_BREAK) ? part.text.slice(MESSAGE_BREAK.length) : part.text;
      items.push({ role: 'assistant', content, phase: before?.type === 'phase' ? before.phase : undefined });
    }
  }
  // The API refuses reasoning that no item follows, which happens when an unfinished tool call has been dropped.
  while (items.at(-1)?.type === 'reasoning') items.pop();
  return items;
}
