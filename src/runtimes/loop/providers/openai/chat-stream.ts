import type { ChatCompletionChunk } from 'openai/resources/chat/completions';
import type { CompletionUsage } from 'openai/resources/completions';
import type { Block } from '../../../../core/sessions/message.ts';
import { type CallUsage, type ProviderCall, type ProviderResult, unavailable } from '../../provider.ts';
import { type ApiError, parseApiError, parseJson } from '../api-errors.ts';
import type { EventReader } from '../transport.ts';
import { chatBinding, type ReasoningDetail, type StoredReasoning } from './chat-request.ts';
import { ReasoningSplitter } from './reasoning-tags.ts';
import { responseOf, toolCallOf, UsageMeter } from './response.ts';

/** OpenAI's types, widened for compatible servers, which add some fields and leave out others. */
type Chunk = Partial<ChatCompletionChunk> & { error?: unknown };
type Delta = Omit<ChatCompletionChunk.Choice.Delta, 'content'> & {
  content?: Content;
  reasoning?: string | null;
  reasoning_content?: string | null;
  reasoning_details?: ReasoningDetail[] | null;
};
/** Mistral sends a list of parts, in which reasoning is a part with a list of its own. */
type Content = string | null | { text?: string; thinking?: Content }[];
type CallFragment = Partial<ChatCompletionChunk.Choice.Delta.ToolCall> & { extra_content?: unknown };
type PartialCall = { index: number | undefined; id: string | undefined; name: string; json: string; extra: unknown };

const CUT_SHORT = new Map([
  ['length', 'max_tokens'],
  ['model_length', 'max_tokens'],
  ['content_filter', 'refusal'],
]);

/** These models write only the closing tag of their reasoning, because their prompt template has the opening one. */
const OPENS_IN_TEMPLATE = /deepseek-r1|qwq|qwen.*thinking/i;

/** Assembles one streamed completion, passing its text on as it comes. Reasoning is counted, and never shown. */
export class CompletionReader implements EventReader {
  readonly #calls: PartialCall[] = [];
  readonly #details: ReasoningDetail[] = [];
  readonly #meter: UsageMeter;
  readonly #text: ReasoningSplitter;
  #plain: StoredReasoning['plain'];
  #refusal = '';
  #hasBegun = false;
  #finishReason = '';

  /** `omitsOpeningTag` says, by model, whether its last reasoning had only a closing tag. The reader updates it. */
  constructor(
    private readonly call: ProviderCall,
    private readonly omitsOpeningTag: Map<string, boolean>,
  ) {
    this.#meter = new UsageMeter(call);
    this.#text = new ReasoningSplitter(call, omitsOpeningTag.get(call.model) ?? OPENS_IN_TEMPLATE.test(call.model));
  }

  take(data: string): ProviderResult | ApiError | undefined {
    if (data.trim() === '[DONE]') return this.#finish();
    const chunk = JSON.parse(data) as Chunk;
    // Gemini wraps an error in an array, and vLLM sends one at the top level.
    if (chunk.error || Array.isArray(chunk) || String(chunk.object) === 'error') return parseApiError(data);
    this.#hasBegun = true;
    if (chunk.model) this.#meter.model = chunk.model;
    if (chunk.usage?.prompt_tokens) this.#count(chunk.usage);
    const choice = chunk.choices?.[0];
    if (choice?.delta) this.#write(choice.delta);
    this.#finishReason = choice?.finish_reason || this.#finishReason;
    return undefined;
  }

  /** A stream that ends after the finish reason lacks only its token counts, so the response is complete. */
  end(): ProviderResult | undefined {
    return this.#finishReason ? this.#finish() : undefined;
  }

  usage(): CallUsage | undefined {
    return this.#hasBegun ? this.#meter.usage() : undefined;
  }

  #count({ prompt_tokens: prompt, completion_tokens, total_tokens, prompt_tokens_details }: CompletionUsage): void {
    // Some servers count reasoning only in the total.
    const output = total_tokens - prompt > completion_tokens ? total_tokens - prompt : completion_tokens;
    this.#meter.counts = { prompt, output, cache: prompt_tokens_details };
  }

  #write({ content, refusal, reasoning, reasoning_content, reasoning_details, tool_calls }: Delta): void {
    for (const fragment of reasoning_details ?? []) addDetail(this.#details, fragment);
    if (reasoning_content) this.#addReasoning('reasoning_content', reasoning_content);
    else this.#addReasoning('reasoning', reasoning);
    for (const { text = '', thinking } of partsOf(content)) {
      for (const thought of partsOf(thinking)) this.#addReasoning('parts', thought.text);
      this.#meter.add(text);
      this.#text.add(text);
    }
    this.#refusal += refusal ?? '';
    this.#meter.add(refusal);
    for (const fragment of tool_calls ?? []) this.#addToCall(fragment);
  }

  #addReasoning(field: NonNullable<StoredReasoning['plain']>['field'], text: unknown): void {
    if (!text || typeof text !== 'string') return;
    this.#plain ??= { field, text: '' };
    this.#plain.text += text;
    this.#meter.add(text);
    this.#text.reasoningHasOwnField();
  }

  /** Servers send the fragments of tool calls by index, by id, interleaved or whole. Some leave out the index. */
  #addToCall({ index, id, function: called, extra_content: extra }: CallFragment): void {
    const name = called?.name ?? '';
    const given: unknown = called?.arguments ?? '';
    const json = typeof given === 'string' ? given : JSON.stringify(given);
    this.#meter.add(json);
    const atIndex = this.#calls.filter((known) => typeof index !== 'number' || known.index === index);
    const open = atIndex.findLast((known) => id && known.id === id) ?? atIndex.at(-1);
    // A second name at the same index starts another call, unless the server merely repeats it with each fragment.
    const isNew = open?.name && name && ((id && id !== open.id) || (json && parseJson(open.json) !== undefined));
    if (!open || isNew) return void this.#calls.push({ index, id, name, json, extra });
    open.id ||= id;
    open.name ||= name;
    open.json += json;
    open.extra = extra ?? open.extra;
  }

  #finish(): ProviderResult {
    const usage = this.usage();
    if (!usage || this.#finishReason === 'error') return unavailable('broke off its answer');
    const { model, history } = this.call;
    const calls = this.#calls.map(({ id, name, json }) => toolCallOf(id, name, json));
    const cutShort = CUT_SHORT.get(this.#finishReason);
    this.#text.end(!cutShort);
    const { answer, lackedOpeningTag } = this.#text;
    if (lackedOpeningTag || (answer && calls.length === 0)) this.omitsOpeningTag.set(model, lackedOpeningTag);

    // Servers want reasoning back only from the turns that use tools.
    const usesTools = calls.length > 0 || history.at(-1)?.role === 'tool';
    const reasoning = usesTools && !cutShort ? this.#reasoningBlocks() : [];
    const text: Block[] = answer ? [{ type: 'text', text: answer }] : [];
    return responseOf(usage, [...reasoning, ...text, ...calls], this.#refusal, cutShort);
  }

  #reasoningBlocks(): Block[] {
    const details = this.#details;
    const extras = this.#calls.map(({ extra }) => extra ?? null);
    const tagged = this.#text.reasoning || undefined;
    // OpenRouter's `reasoning` only repeats its details.
    const plain = details.length > 0 && this.#plain?.field === 'reasoning' ? undefined : this.#plain;
    if (details.length === 0 && !extras.some(Boolean) && !plain && !tagged) return [];
    const data: StoredReasoning = { type: 'echo', details, extras, plain, tagged };
    return [{ type: 'provider', provider: 'openai', binding: chatBinding(this.call.model), data }];
  }
}

/** Joins the fragments of a text or a summary, since a signature is valid only for the whole. */
function addDetail(details: ReasoningDetail[], fragment: ReasoningDetail): void {
  const last = details.at(-1);
  const field = fragment.type === 'reasoning.summary' ? 'summary' : 'text';
  const isSameEntry = last?.type === fragment.type && last?.index === fragment.index;
  if (!last || !isSameEntry || fragment.type !== `reasoning.${field}`) return void details.push(fragment);
  last[field] = (last[field] ?? '') + (fragment[field] ?? '');
  if (fragment.signature) last.signature = fragment.signature;
}

function partsOf(content: Content | undefined): Exclude<Content, string | null> {
  return typeof content === 'string' ? [{ text: content }] : (content ?? []);
}
