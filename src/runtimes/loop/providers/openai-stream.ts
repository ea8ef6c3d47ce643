import type { ChatCompletionChunk } from 'openai/resources/chat/completions';
import type { CompletionUsage } from 'openai/resources/completions';
import type { Block } from '../../../core/sessions/message.ts';
import { type ModelCall, type Reply, type Usage, unavailable } from '../provider.ts';
import { type ApiError, parseApiError } from './api-errors.ts';
import { answerOf, UsageMeter } from './openai-answer.ts';
import { CallAssembler } from './openai-calls.ts';
import { addDetail, echoBlocks, type PlainReasoning, type ReasoningDetail } from './openai-echo.ts';
import { ReasoningSplitter } from './openai-tags.ts';
import type { EventReader } from './transport.ts';

/** With what compatible servers add, and without what they leave out. */
type Chunk = Partial<ChatCompletionChunk> & { error?: unknown };
type Delta = Omit<ChatCompletionChunk.Choice.Delta, 'content'> & {
  content?: Content;
  reasoning?: string | null;
  reasoning_content?: string | null;
  reasoning_details?: ReasoningDetail[] | null;
};
/** Mistral sends a list of parts, in which reasoning is a part with a list of its own. */
type Content = string | null | { text?: string; thinking?: Content }[];

const CUT_SHORT = new Map([
  ['length', 'max_tokens'],
  ['model_length', 'max_tokens'],
  ['content_filter', 'refusal'],
]);

/** The prompt templates of these models hold the opening tag of their reasoning. */
const OPENS_IN_TEMPLATE = /deepseek-r1|qwq|qwen.*thinking/i;

/** Assembles one streamed completion, passing its text on as it comes. Reasoning is counted, and never shown. */
export class CompletionReader implements EventReader {
  readonly #calls = new CallAssembler();
  readonly #details: ReasoningDetail[] = [];
  readonly #meter: UsageMeter;
  readonly #text: ReasoningSplitter;
  #plain: PlainReasoning | undefined;
  #refusal = '';
  #hasBegun = false;
  #finishReason = '';

  /** `unopened` says, by model, whether its reasoning last came with only a closing tag. The reader updates it. */
  constructor(
    private readonly call: ModelCall,
    private readonly unopened: Map<string, boolean>,
  ) {
    this.#meter = new UsageMeter(call);
    this.#text = new ReasoningSplitter(call, unopened.get(call.model) ?? OPENS_IN_TEMPLATE.test(call.model));
  }

  take(data: string): Reply | ApiError | undefined {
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

  /** After the finish reason, only the counts can be missing. */
  end(): Reply | undefined {
    return this.#finishReason ? this.#finish() : undefined;
  }

  /** Undefined until the completion begins. */
  usage(): Usage | undefined {
    return this.#hasBegun ? this.#meter.usage() : undefined;
  }

  #count({ prompt_tokens: prompt, completion_tokens, total_tokens, prompt_tokens_details }: CompletionUsage): void {
    // Some servers count reasoning only in the total.
    const output = total_tokens - prompt > completion_tokens ? total_tokens - prompt : completion_tokens;
    this.#meter.counts = { prompt, output, cache: prompt_tokens_details };
  }

  #write({ content, refusal, reasoning, reasoning_content, reasoning_details, tool_calls }: Delta): void {
    for (const fragment of reasoning_details ?? []) addDetail(this.#details, fragment);
    if (reasoning_content) this.#think('reasoning_content', reasoning_content);
    else this.#think('reasoning', reasoning);
    for (const { text = '', thinking } of partsOf(content)) {
      for (const thought of partsOf(thinking)) this.#think('parts', thought.text);
      this.#meter.add(text);
      this.#text.add(text);
    }
    this.#refusal += refusal ?? '';
    this.#meter.add(refusal);
    for (const fragment of tool_calls ?? []) this.#meter.add(this.#calls.add(fragment));
  }

  #think(field: PlainReasoning['field'], text: unknown): void {
    if (!text || typeof text !== 'string') return;
    this.#plain ??= { field, text: '' };
    this.#plain.text += text;
    this.#meter.add(text);
    this.#text.reasoningCameApart();
  }

  #finish(): Reply {
    const usage = this.usage();
    if (!usage || this.#finishReason === 'error') return unavailable('broke off its answer');
    const { model, history } = this.call;
    const calls = this.#calls.finish();
    const cutShort = CUT_SHORT.get(this.#finishReason);
    this.#text.end(!cutShort);
    const { answer, reasoning: tagged, wasUnopened } = this.#text;
    if (wasUnopened || (answer && calls.length === 0)) this.unopened.set(model, wasUnopened);

    // Servers want reasoning back only from the turns that use tools.
    const usesTools = calls.length > 0 || history.at(-1)?.role === 'tool';
    const reasoning = { details: this.#details, extras: this.#calls.extras(), plain: this.#plain, tagged };
    const echo = usesTools && !cutShort ? echoBlocks(model, reasoning) : [];
    const said: Block[] = answer ? [{ type: 'text', text: answer }] : [];
    return answerOf(usage, [...echo, ...said, ...calls], this.#refusal, cutShort);
  }
}

function partsOf(content: Content | undefined): Exclude<Content, string | null> {
  return typeof content === 'string' ? [{ text: content }] : (content ?? []);
}
