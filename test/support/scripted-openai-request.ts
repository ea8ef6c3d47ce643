import type { IncomingHttpHeaders } from 'node:http';
import type {
  ChatCompletionContentPart,
  ChatCompletionCreateParams,
  ChatCompletionMessageParam,
} from 'openai/resources/chat/completions';
import { type Body, type Part, textsOf } from './scripted-model-prompt.ts';
import { type Account, type ErrorReply, invalidRequest, LONE_SURROGATE } from './scripted-model-refusals.ts';

export type ChatBody = ChatCompletionCreateParams;

export const NAME = /^[\w-]{1,64}$/;
export const IMAGE = /^data:image\/(png|jpeg|gif|webp);base64,./;
export const PDF = /^data:application\/pdf;base64,./;

/** On chat completions, these take tools only with their reasoning off. */
const NO_TOOLS_WHILE_REASONING = /^gpt-(5\.6|6)/;
const ALWAYS_REASONS = /^gpt-(6-astra|6\.1-sol)/;
/** On chat completions, these take no tools at all. */
const NO_TOOLS = /^gpt-(6-astra|6\.1-sol|6\.1-terra)/;

const toolsOf = ({ tools = [] }: ChatBody) => tools.filter((tool) => tool.type === 'function');
const callsOf = (message: ChatCompletionMessageParam) =>
  (message.role === 'assistant' ? (message.tool_calls ?? []) : []).filter((call) => call.type === 'function');

/** The same request in the Messages API's form, so that one script and one assertion serve both. */
export function messagesBodyOf(chat: ChatBody): Body {
  const system = chat.messages.filter(({ role }) => role === 'system').flatMap(partsOf);
  const messages = mergeTurns(
    chat.messages
      .filter(({ role }) => role !== 'system')
      .map((message) => ({ role: message.role === 'assistant' ? 'assistant' : 'user', content: partsOf(message) })),
  );
  const tools = toolsOf(chat).map(({ function: { name, description, parameters } }) => ({
    name,
    description,
    input_schema: parameters,
  }));
  return { model: chat.model, max_tokens: Infinity, stream: Boolean(chat.stream), system, tools, messages };
}

/** Joins neighbours of the same role. */
export function mergeTurns(turns: { role: string; content: Part[] }[]): Body['messages'] {
  const merged: typeof turns = [];
  for (const turn of turns) {
    if (merged.at(-1)?.role === turn.role) merged[merged.length - 1].content.push(...turn.content);
    else merged.push(turn);
  }
  return merged;
}

function partsOf(message: ChatCompletionMessageParam): Part[] {
  if (message.role === 'tool') {
    const { content, tool_call_id } = message;
    return [toolResultOf(tool_call_id, typeof content === 'string' ? content : content.map(partOf))];
  }
  const said = Array.isArray(message.content)
    ? (message.content as ChatCompletionContentPart[]).map(partOf)
    : [{ type: 'text', text: message.content ?? '' }].filter(({ text }) => text);
  const calls = callsOf(message).map(({ id, function: { name, arguments: json } }) => ({
    type: 'tool_use',
    id,
    name,
    input: JSON.parse(json),
  }));
  return [...said, ...calls];
}

/** OpenAI's APIs have no field for an error, so hango starts the text with a word. */
export function toolResultOf(tool_use_id: string, content: string | Part[]): Part {
  return { type: 'tool_result', tool_use_id, content, is_error: textsOf(content).join('').startsWith('Error: ') };
}

function partOf(part: ChatCompletionContentPart): Part {
  if (part.type === 'file') return fileOf('document', part.file.file_data);
  return part.type === 'image_url' ? fileOf('image', part.image_url.url) : part;
}

export function fileOf(type: string, dataUrl: string | null | undefined): Part {
  const [media_type, data] = (dataUrl ?? '').slice('data:'.length).split(';base64,');
  return { type, source: { type: 'base64', media_type, data } };
}

export function keyRefusalOf(headers: IncomingHttpHeaders, { apiKey }: Account): ErrorReply | undefined {
  if (!apiKey || headers.authorization === `Bearer ${apiKey}`) return undefined;
  return {
    status: 401,
    error: { type: 'invalid_request_error', code: 'invalid_api_key', message: 'Incorrect API key provided' },
  };
}

/** For a wrong key or an unknown model. */
export function accessRefusalOf(headers: IncomingHttpHeaders, model: string, account: Account): ErrorReply | undefined {
  const unauthorised = keyRefusalOf(headers, account);
  if (unauthorised || !account.unknownModels?.includes(model)) return unauthorised;
  return {
    status: 404,
    error: { type: 'invalid_request_error', code: 'model_not_found', message: 'The model does not exist' },
  };
}

/** What OpenAI would answer in place of a completion. */
export function chatRefusalOf(headers: IncomingHttpHeaders, chat: ChatBody, account: Account): ErrorReply | undefined {
  const denied = accessRefusalOf(headers, chat.model, account);
  if (denied) return denied;
  const [problem] = problems(chat);
  return problem ? invalidRequest(problem) : undefined;
}

function* problems(chat: ChatBody): Generator<string> {
  if (LONE_SURROGATE.test(JSON.stringify(chat))) yield 'We could not parse the JSON body of your request';
  if (!chat.model || chat.messages.length === 0) yield 'model and messages are required';
  if ('max_tokens' in chat) yield "Unsupported parameter: 'max_tokens'";
  const isReasoningOff = chat.reasoning_effort === 'none';
  if (isReasoningOff && ALWAYS_REASONS.test(chat.model))
    yield "Unsupported value: 'reasoning_effort' does not support 'none' with this model. Supported values are: 'low', 'medium', 'high', and 'xhigh'.";
  if (chat.tools && (isReasoningOff ? NO_TOOLS : NO_TOOLS_WHILE_REASONING).test(chat.model))
    yield `Function tools with reasoning_effort are not supported for ${chat.model} in /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to 'none'.`;
  if (chat.stream_options && !chat.stream) yield "'stream_options' is only allowed when 'stream' is enabled";
  if (chat.tools && (chat.tools.length === 0 || chat.tools.length > 128)) yield "Invalid 'tools': expected 1 to 128";
  for (const { function: tool } of toolsOf(chat)) {
    if (!NAME.test(tool.name)) yield `Invalid 'tools.function.name': ${tool.name}`;
    if (tool.parameters?.type !== 'object') yield `Invalid schema for function '${tool.name}'`;
  }
  const open = new Set<string>();
  for (const message of chat.messages) {
    if (message.role !== 'tool' && open.size > 0) break;
    if (message.role === 'tool' && !open.delete(message.tool_call_id))
      yield "A message with role 'tool' must be a response to a preceding message with 'tool_calls'";
    yield* contentProblems(message);
    for (const { id, function: called } of callsOf(message)) {
      if (!id || id.length > 40 || open.has(id)) yield `Invalid 'tool_calls.id': ${id}`;
      if (!NAME.test(called.name)) yield `Invalid 'tool_calls.function.name': ${called.name}`;
      open.add(id);
    }
  }
  if (open.size > 0) yield "An assistant message with 'tool_calls' must be followed by a tool message for each";
}

function* contentProblems(message: ChatCompletionMessageParam): Generator<string> {
  if (message.role === 'assistant' && message.tool_calls?.length === 0) yield "Invalid 'tool_calls': empty array";
  if ((message.content ?? null) === null && callsOf(message).length === 0) yield "Invalid 'content': expected a string";
  if (!Array.isArray(message.content)) return;
  if (message.content.length === 0) yield "Invalid 'content': empty array";
  for (const part of message.content) {
    // Mistral's models take their reasoning back as a part.
    const types = message.role === 'assistant' ? ['text', 'thinking'] : ['text', 'image_url', 'file'];
    if (!types.includes(part.type)) yield `Invalid value: '${part.type}'`;
    if (message.role === 'tool' && part.type !== 'text')
      yield "Image URLs and files are only allowed for messages with role 'user', but this message has role 'tool'";
    if (part.type === 'image_url' && !IMAGE.test(part.image_url.url)) yield 'You uploaded an unsupported image';
    if (part.type === 'file' && !(part.file.filename && PDF.test(part.file.file_data ?? ''))) yield 'Invalid file data';
  }
}
