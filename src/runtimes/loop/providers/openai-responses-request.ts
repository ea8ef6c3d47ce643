import type { ContentBlockParam } from '@anthropic-ai/sdk/resources/messages';
import type {
  EasyInputMessage,
  FunctionTool,
  ResponseCreateParamsStreaming,
  ResponseInputContent,
  ResponseInputItem,
  ResponseReasoningItem,
} from 'openai/resources/responses/responses';
import type { Block } from '../../../core/sessions/message.ts';
import { cleanJson } from '../../../platform/text/text.ts';
import type { ModelCall } from '../provider.ts';
import { callId, functionOf, mediumOf, prepareHistory, resultText } from './openai-history.ts';
import type { OpenAiRequest, Repairs } from './openai-repairs.ts';

/** What an answer keeps, among its text and calls, for later requests to the same model. */
export type Kept =
  | ResponseReasoningItem
  /** The phase of the text that follows. */
  | { type: 'phase'; phase: EasyInputMessage['phase'] }
  /** The server refused the reasoning before this point, as it does after a change of account. */
  | { type: 'reasoning_refused' };

type Part = ContentBlockParam | Kept;

/** Parts the messages of one response, which are shown as one text. */
export const MESSAGE_BREAK = '\n\n';

/** Encrypted reasoning is valid only for the model that made it. */
const bindingOf = (model: string): string => `openai-responses:${model}`;

export function keptBlock(model: string, data: Kept): Block {
  return { type: 'provider', provider: 'openai', binding: bindingOf(model), data };
}

/** OpenAI stores nothing, so each request carries the whole history, and the only item ids are those of reasoning. */
export async function buildResponsesRequest(call: ModelCall, repairs: Repairs): Promise<OpenAiRequest> {
  const { entries, allows } = await prepareHistory(call, bindingOf(call.model), repairs);
  const refusedAt = entries.findLastIndex(({ content }) =>
    content.some(({ type }: Part) => type === 'reasoning_refused'),
  );
  const items = entries.flatMap(({ role, content }, index) => {
    if (role === 'user') return fromUser(content, repairs);
    const omitsReasoning = repairs.has('omitReasoning') || index < refusedAt;
    return fromModel(content, repairs).filter(({ type }) => type !== 'reasoning' || !omitsReasoning);
  });
  const input = withoutRepeats(items);
  const tools = call.tools.map(
    // Strict mode, the default here, would make every argument required.
    ({ name, description, inputSchema }): FunctionTool => ({
      type: 'function',
      name,
      description,
      parameters: inputSchema,
      strict: false,
    }),
  );
  const params: ResponseCreateParamsStreaming = {
    model: call.model,
    stream: true,
    store: false,
    include: repairs.has('omitInclude') ? undefined : ['reasoning.encrypted_content'],
    instructions: call.system.trim() ? call.system : undefined,
    tools: tools.length > 0 ? tools : undefined,
    input,
  };
  const omitReasoning = input.some(({ type }) => type === 'reasoning');
  return { body: cleanJson(params), allows: { ...allows, useChat: true, omitInclude: true, omitReasoning } };
}

function fromUser(content: ContentBlockParam[], repairs: Repairs): ResponseInputItem[] {
  const outputs = content
    .filter((part) => part.type === 'tool_result')
    .map(
      (part): ResponseInputItem => ({
        type: 'function_call_output',
        call_id: callId(part.tool_use_id, repairs),
        output: resultText(part),
      }),
    );
  const parts = content.flatMap(userParts);
  return parts.length > 0 ? [...outputs, { role: 'user', content: parts }] : outputs;
}

function userParts(part: ContentBlockParam): ResponseInputContent[] {
  if (part.type === 'text') return [{ type: 'input_text', text: part.text }];
  const { url, filename } = mediumOf(part) ?? {};
  if (!url) return [];
  return [
    filename
      ? { type: 'input_file', filename, file_data: url }
      : { type: 'input_image', image_url: url, detail: 'auto' },
  ];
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
  // Reasoning that leads to nothing is refused. It is left so when an unfinished call has been dropped.
  while (items.at(-1)?.type === 'reasoning') items.pop();
  return items;
}

/** The API refuses a request that has the same item id twice. */
function withoutRepeats(items: ResponseInputItem[]): ResponseInputItem[] {
  const seen = new Set<string>();
  return items.filter((item) => item.type !== 'reasoning' || (!seen.has(item.id) && seen.add(item.id)));
}
