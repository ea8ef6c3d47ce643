import type { ContentBlockParam } from '@anthropic-ai/sdk/resources/messages';
import type { ChatCompletionContentPart, ChatCompletionCreateParamsStreaming } from 'openai/resources/chat/completions';
import { cleanJson } from '../../../../platform/text/text.ts';
import type { ProviderCall } from '../../provider.ts';
import { encodeHistory, filesFor } from '../history.ts';
import type { OpenAiRequest, Repairs } from './repairs.ts';
import { callId, dataUrlOf, functionOf, joinText, resultBlocks } from './request-parts.ts';

type ChatMessage = ChatCompletionCreateParamsStreaming['messages'][number];

/** One entry of OpenRouter's `reasoning_details`, or a fragment of one. */
export interface ReasoningDetail {
  type?: string;
  index?: number;
  text?: string | null;
  summary?: string | null;
  signature?: string | null;
}

/**
 * A response's reasoning, stored so that later requests can echo it in the form that it came in. Gemini refuses earlier
 * tool calls without their signatures, DeepSeek and Kimi without their reasoning, and MiniMax works worse without it.
 */
export interface StoredReasoning {
  type: 'echo';
  details: ReasoningDetail[];
  /** Each tool call's `extra_content`, in order; null for a call without. */
  extras: unknown[];
  /** Reasoning as plain text, with the field that it came in. `parts` is Mistral's list of parts in `content`. */
  plain?: { field: 'reasoning' | 'reasoning_content' | 'parts'; text: string };
  /** Reasoning that stood in the text ahead of the answer, tags included. */
  tagged?: string;
}

/** Signed reasoning is valid only for the model that wrote it. */
export const chatBinding = (model: string): string => `openai:${model}`;

/** Sets no limit on output: servers differ in that parameter's name, and refuse a value above the model's own limit. */
export async function buildChatRequest(call: ProviderCall, repairs: Repairs): Promise<OpenAiRequest> {
  const binding = repairs.omitReasoning ? null : chatBinding(call.model);
  const { messages, applicable } = encodeHistory(call, await filesFor(call, repairs), binding, repairs);
  const system: ChatMessage[] = call.system.trim() ? [{ role: 'system', content: call.system }] : [];
  const tools = call.tools.map(({ name, description, inputSchema }) => ({
    type: 'function' as const,
    function: { name, description, parameters: inputSchema },
  }));
  const turns = messages.flatMap(({ role, content }) => (role === 'user' ? fromUser : fromModel)(content, repairs));
  const params: ChatCompletionCreateParamsStreaming = {
    model: call.model,
    stream: true,
    stream_options: { include_usage: true },
    tools: tools.length > 0 ? tools : undefined,
    reasoning_effort: repairs.reasoningOff && tools.length > 0 ? 'none' : undefined,
    messages: [...system, ...turns],
  };
  const reasoning = messages.flatMap(({ content }) => reasoningIn(content) ?? []);
  return {
    body: cleanJson(params),
    applicable: {
      ...applicable,
      useResponses: !repairs.useChat,
      reasoningOff: tools.length > 0,
      omitReasoning: reasoning.length > 0,
      omitReasoningText: reasoning.some(({ plain }) => plain),
      fillReasoningText: true,
      mistralRules: true,
    },
  };
}

/** A tool message holds only text, so a result's images and PDFs follow in the user message after the last result. */
function fromUser(content: ContentBlockParam[], repairs: Repairs): ChatMessage[] {
  const messages: ChatMessage[] = [];
  const parts: ChatCompletionContentPart[] = [];
  for (const result of content.filter((part) => part.type === 'tool_result')) {
    const [id, blocks] = [callId(result.tool_use_id, repairs), resultBlocks(result)];
    messages.push({ role: 'tool', tool_call_id: id, content: joinText(blocks) });
    const media = blocks.filter(({ type }) => type !== 'text').flatMap(userParts);
    if (media.length > 0) parts.push({ type: 'text', text: `[hango: files that tool call ${id} returned]` }, ...media);
  }
  parts.push(...content.flatMap(userParts));
  if (parts.length === 0) return messages;
  if (messages.length > 0 && repairs.mistralRules) messages.push({ role: 'assistant', content: '[no answer]' });
  // Every server takes a string; not every one takes a list.
  const isPlain = parts.every(({ type }) => type === 'text');
  return [...messages, { role: 'user', content: isPlain ? joinText(content) : parts }];
}

function userParts(part: ContentBlockParam): ChatCompletionContentPart[] {
  if (part.type === 'text') return [{ type: 'text', text: part.text }];
  const { url, filename } = dataUrlOf(part) ?? {};
  if (!url) return [];
  return [filename ? { type: 'file', file: { filename, file_data: url } } : { type: 'image_url', image_url: { url } }];
}

function fromModel(content: ContentBlockParam[], repairs: Repairs): ChatMessage[] {
  const reasoning = reasoningIn(content);
  const calls = content
    .filter((part) => part.type === 'tool_use')
    .map((part, index) => ({
      id: callId(part.id, repairs),
      type: 'function' as const,
      function: functionOf(part),
      extra_content: reasoning?.extras[index] ?? undefined,
    }));
  const fields = withReasoning(joinText(content), reasoning, repairs);
  return [{ role: 'assistant', ...fields, tool_calls: calls.length > 0 ? calls : undefined }];
}

function reasoningIn(content: readonly { type: string }[]): StoredReasoning | undefined {
  return content.find((part): part is StoredReasoning => part.type === 'echo');
}

/** The `content` of an assistant message, and the fields that carry its reasoning. OpenAI's types lack those fields. */
function withReasoning(answer: string, reasoning: StoredReasoning | undefined, repairs: Repairs): object {
  const text = (reasoning?.tagged ?? '') + answer;
  const fields = {
    content: text,
    reasoning_details: reasoning?.details.length ? reasoning.details : undefined,
    // Kimi refuses an empty string.
    reasoning_content: repairs.fillReasoningText ? ' ' : undefined,
  };
  const plain = repairs.omitReasoningText ? undefined : reasoning?.plain;
  if (!plain) return fields;
  if (plain.field !== 'parts') return { ...fields, [plain.field]: plain.text };
  const thinking = { type: 'thinking', thinking: [{ type: 'text', text: plain.text }] };
  return { ...fields, content: text ? [thinking, { type: 'text', text }] : [thinking] };
}
