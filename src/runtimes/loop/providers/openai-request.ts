import type { ContentBlockParam } from '@anthropic-ai/sdk/resources/messages';
import type {
  ChatCompletionContentPart,
  ChatCompletionCreateParamsStreaming,
  ChatCompletionFunctionTool,
  ChatCompletionMessageFunctionToolCall,
  ChatCompletionMessageParam,
} from 'openai/resources/chat/completions';
import { cleanJson } from '../../../platform/text/text.ts';
import type { ModelCall } from '../provider.ts';
import type { Entry } from './anthropic-history.ts';
import { bindingOf, echoIn, withReasoning } from './openai-echo.ts';
import { callId, functionOf, mediumOf, prepareHistory, resultText } from './openai-history.ts';
import type { OpenAiRequest, Repairs } from './openai-repairs.ts';

/** Sets no limit on output: servers differ in its name, and refuse one that is above the model's own. */
export async function buildChatRequest(call: ModelCall, repairs: Repairs): Promise<OpenAiRequest> {
  const binding = repairs.has('omitReasoning') ? null : bindingOf(call.model);
  const { entries, allows } = await prepareHistory(call, binding, repairs);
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
    reasoning_effort: repairs.has('reasoningOff') && tools.length > 0 ? 'none' : undefined,
    messages: [
      ...system,
      ...entries.flatMap((entry) => (entry.role === 'user' ? fromUser : fromModel)(entry, repairs)),
    ],
  };
  const echoes = entries.flatMap(({ content }) => echoIn(content) ?? []);
  return {
    body: cleanJson(params),
    allows: {
      ...allows,
      useResponses: !repairs.has('useChat'),
      reasoningOff: tools.length > 0,
      omitReasoning: echoes.length > 0,
      omitReasoningText: echoes.some(({ plain }) => plain),
      fillReasoningText: true,
      mistralRules: true,
    },
  };
}

function fromUser({ content }: Entry, repairs: Repairs): ChatCompletionMessageParam[] {
  const messages = content
    .filter((part) => part.type === 'tool_result')
    .map(
      (part): ChatCompletionMessageParam => ({
        role: 'tool',
        tool_call_id: callId(part.tool_use_id, repairs),
        content: resultText(part),
      }),
    );
  const parts = content.flatMap(userParts);
  if (parts.length === 0) return messages;
  if (messages.length > 0 && repairs.has('mistralRules')) messages.push({ role: 'assistant', content: '[no answer]' });
  // Every server takes a string; not every one takes a list.
  const isPlain = parts.every(({ type }) => type === 'text');
  return [...messages, { role: 'user', content: isPlain ? joinText(content) : parts }];
}

function userParts(part: ContentBlockParam): ChatCompletionContentPart[] {
  if (part.type === 'text') return [{ type: 'text', text: part.text }];
  const { url, filename } = mediumOf(part) ?? {};
  if (!url) return [];
  return [filename ? { type: 'file', file: { filename, file_data: url } } : { type: 'image_url', image_url: { url } }];
}

function fromModel({ content }: Entry, repairs: Repairs): ChatCompletionMessageParam[] {
  const echo = echoIn(content);
  const calls = content
    .filter((part) => part.type === 'tool_use')
    .map((part, place): ChatCompletionMessageFunctionToolCall & { extra_content: unknown } => ({
      id: callId(part.id, repairs),
      type: 'function',
      function: functionOf(part),
      extra_content: echo?.extras[place] ?? undefined,
    }));
  const said = withReasoning(joinText(content), echo, repairs);
  return [{ role: 'assistant', ...said, tool_calls: calls.length > 0 ? calls : undefined }];
}

function joinText(content: ContentBlockParam[]): string {
  return content.flatMap((part) => (part.type === 'text' ? [part.text] : [])).join('\n\n');
}
