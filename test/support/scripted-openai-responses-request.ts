import type { IncomingHttpHeaders } from 'node:http';
import type {
  EasyInputMessage,
  ResponseCreateParams,
  ResponseInputContent,
  ResponseInputItem,
} from 'openai/resources/responses/responses';
import type { Body, Part } from './scripted-model-prompt.ts';
import { type Account, type ErrorReply, invalidRequest, LONE_SURROGATE } from './scripted-model-refusals.ts';
import { accessRefusalOf, fileOf, IMAGE, mergeTurns, NAME, PDF, toolResultOf } from './scripted-openai-request.ts';

export type ResponsesBody = ResponseCreateParams;

const PARAMETERS =
  'model input instructions tools tool_choice parallel_tool_calls stream store include reasoning text max_output_tokens prompt_cache_key';

export const isReasoningModel = (model = '') => /^(gpt-[5-9]|o\d)/.test(model);

/** Only the model that wrote a reasoning item can read it, and only under the same id. */
export const encrypt = (model: string | undefined, id: string) => Buffer.from(`${model} ${id}`).toString('base64');

const itemsOf = ({ input = [] }: ResponsesBody): ResponseInputItem[] =>
  typeof input === 'string' ? [{ role: 'user', content: input }] : input;
const toolsOf = ({ tools = [] }: ResponsesBody) => tools.filter((tool) => tool.type === 'function');
const isMessage = (item: ResponseInputItem): item is EasyInputMessage => 'role' in item;
const isFromModel = (item?: ResponseInputItem) =>
  item !== undefined && (isMessage(item) ? item.role === 'assistant' : item.type !== 'function_call_output');

/** The same request in the Messages API's form, so that one script and one assertion serve both. */
export function messagesBodyOfResponses(sent: ResponsesBody): Body {
  const turns = itemsOf(sent).map((item) => ({
    role: isFromModel(item) ? 'assistant' : 'user',
    content: partsOf(item),
  }));
  return {
    model: sent.model ?? '',
    max_tokens: Infinity,
    stream: Boolean(sent.stream),
    system: sent.instructions ? [{ type: 'text', text: sent.instructions }] : [],
    tools: toolsOf(sent).map(({ name, description, parameters }) => ({ name, description, input_schema: parameters })),
    messages: mergeTurns(turns),
  };
}

function partsOf(item: ResponseInputItem): Part[] {
  if (item.type === 'function_call')
    return [{ type: 'tool_use', id: item.call_id, name: item.name, input: JSON.parse(item.arguments) }];
  if (item.type === 'function_call_output') {
    const output = item.output as EasyInputMessage['content'];
    return [toolResultOf(item.call_id, typeof output === 'string' ? output : output.map(partOf))];
  }
  if (!isMessage(item)) return [];
  return typeof item.content === 'string' ? [{ type: 'text', text: item.content }] : item.content.map(partOf);
}

function partOf(part: ResponseInputContent): Part {
  if (part.type === 'input_image') return fileOf('image', part.image_url);
  return part.type === 'input_file' ? fileOf('document', part.file_data) : { type: 'text', text: part.text };
}

/** What OpenAI would answer in place of a response. */
export function responsesRefusalOf(
  headers: IncomingHttpHeaders,
  sent: ResponsesBody,
  account: Account,
): ErrorReply | undefined {
  const denied = accessRefusalOf(headers, sent.model ?? '', account);
  if (denied) return denied;
  const [problem] = [...parameterProblems(sent), ...reasoningProblems(sent), ...inputProblems(itemsOf(sent))];
  return typeof problem === 'string' ? invalidRequest(problem) : problem;
}

function* parameterProblems(sent: ResponsesBody): Generator<string> {
  if (LONE_SURROGATE.test(JSON.stringify(sent))) yield 'We could not parse the JSON body of your request';
  if (!sent.model || itemsOf(sent).length === 0) yield 'model and input are required';
  for (const name of Object.keys(sent))
    if (!PARAMETERS.split(' ').includes(name)) yield `Unknown parameter: '${name}'.`;
  if (sent.include?.includes('reasoning.encrypted_content') && !isReasoningModel(sent.model))
    yield 'Encrypted content is not supported with this model.';
  for (const tool of toolsOf(sent)) {
    if (!NAME.test(tool.name ?? '')) yield `Invalid 'tools.name': ${tool.name}`;
    if (tool.parameters?.type !== 'object') yield `Invalid schema for function '${tool.name}'`;
    const required = [tool.parameters?.required].flat();
    if (tool.strict && Object.keys(tool.parameters?.properties ?? {}).some((name) => !required.includes(name)))
      yield `Invalid schema for function '${tool.name}': 'required' must include every key in properties.`;
  }
}

/** The stand-in stores nothing, so an item's id is of use only beside its encrypted content. */
function* reasoningProblems(sent: ResponsesBody): Generator<string | ErrorReply> {
  const items = itemsOf(sent);
  for (const [index, item] of items.entries()) {
    const id = 'id' in item ? item.id : undefined;
    if (id && (item.type === 'item_reference' || (item.type === 'reasoning' && !item.encrypted_content))) {
      const message = `Item with id '${id}' not found. Items are not persisted when \`store\` is set to false.`;
      yield { ...invalidRequest(message), status: 404 };
    }
    if (id && items.slice(0, index).some((other) => 'id' in other && other.id === id))
      yield `Duplicate item found with id ${id}.`;
    if (item.type !== 'reasoning') continue;
    if (!Array.isArray(item.summary)) yield `Missing required parameter: 'input[${index}].summary'.`;
    if (item.content?.length) yield `Invalid 'input[${index}].content': array too long.`;
    if ('status' in item) yield `Unknown parameter: 'input[${index}].status'.`;
    if (item.encrypted_content !== encrypt(sent.model, item.id)) {
      const message = `The encrypted content for item ${id} could not be verified.`;
      yield { status: 400, error: { type: 'invalid_request_error', code: 'invalid_encrypted_content', message } };
    }
    if (!isFromModel(items[index + 1]))
      yield `Item '${id}' of type 'reasoning' was provided without its required following item.`;
  }
}

function* inputProblems(items: ResponseInputItem[]): Generator<string> {
  const open = new Set<string>();
  for (const item of items) {
    if (isMessage(item)) yield* messageProblems(item);
    else if (item.type === 'function_call') {
      if (!item.call_id || item.call_id.length > 64 || open.has(item.call_id))
        yield `Invalid 'call_id': ${item.call_id}`;
      if (item.id && !item.id.startsWith('fc')) yield "Invalid 'id': expected an ID that begins with 'fc'.";
      if (!NAME.test(item.name)) yield `Invalid 'name': ${item.name}`;
      open.add(item.call_id);
    } else if (item.type === 'function_call_output') {
      if (!open.delete(item.call_id)) yield `No tool call found for function call output with call_id ${item.call_id}.`;
      yield* messageProblems({ role: 'user', content: item.output as EasyInputMessage['content'] });
    } else if (item.type !== 'reasoning') yield `Invalid value: '${item.type}'.`;
  }
  for (const id of open) yield `No tool output found for function call ${id}.`;
}

function* messageProblems({ role, content, phase }: EasyInputMessage): Generator<string> {
  if (phase && role !== 'assistant') yield "Unknown parameter: 'phase'.";
  if (typeof content === 'string') return;
  const types = role === 'assistant' ? ['output_text', 'refusal'] : ['input_text', 'input_image', 'input_file'];
  for (const part of content) {
    if (!types.includes(part.type)) yield `Invalid value: '${part.type}'. Supported values are: ${types.join(', ')}.`;
    if (part.type === 'input_image' && !IMAGE.test(part.image_url ?? '')) yield 'You uploaded an unsupported image';
    if (part.type === 'input_file' && !(part.filename && PDF.test(part.file_data ?? ''))) yield 'Invalid file data';
  }
}
