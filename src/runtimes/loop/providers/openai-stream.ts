import type { ChatCompletionChunk } from 'openai/resources/chat/completions';
import type { CompletionUsage } from 'openai/resources/completions';
import type { Block } from '../../../sessions/message.ts';
import { CHARACTERS_PER_TOKEN } from '../context-size.ts';
import { type ModelCall, type Reply, type Usage, unavailable } from '../provider.ts';
import { type ApiError, parseApiError } from './api-errors.ts';
import { CallAssembler } from './openai-calls.ts';
import { addDetail, echoBlocks, type ReasoningDetail } from './openai-echo.ts';
import { estimatePrompt } from './openai-request.ts';
import type { EventReader } from './transport.ts';

/** With what compatible servers add, and without what they leave out. */
type Chunk = Partial<ChatCompletionChunk> & { error?: unknown };
type Delta = ChatCompletionChunk.Choice.Delta & {
  reasoning?: string | null;
  reasoning_content?: string | null;
  reasoning_details?: ReasoningDetail[] | null;
};

const CUT_SHORT = new Map([
  ['length', 'max_tokens'],
  ['content_filter', 'refusal'],
]);

/** Assembles one streamed completion, passing its text on as it comes. Reasoning is counted, and never shown. */
export class CompletionReader implements EventReader {
  readonly #calls = new CallAssembler();
  readonly #details: ReasoningDetail[] = [];
  #text = '';
  #refusal = '';
  #characters = 0;
  #counted: CompletionUsage | undefined;
  #model: string | undefined;
  #firstTokenAt: number | null = null;
  #finishReason = '';

  constructor(private readonly call: ModelCall) {}

  take(data: string): Reply | ApiError | undefined {
    if (data.trim() === '[DONE]') return this.#finish();
    const chunk = JSON.parse(data) as Chunk;
    if (chunk.error) return parseApiError(data);
    this.#model = chunk.model || this.#model || this.call.model;
    if (chunk.usage?.prompt_tokens) this.#counted = chunk.usage;
    const choice = chunk.choices?.[0];
    if (choice?.delta) this.#write(choice.delta);
    this.#finishReason = choice?.finish_reason || this.#finishReason;
    return undefined;
  }

  /** After the finish reason, only the counts can be missing. */
  end(): Reply | undefined {
    return this.#finishReason ? this.#finish() : undefined;
  }

  /** Undefined until the completion begins. Counts come last, if at all, so without them it is estimated. */
  usage(): Usage | undefined {
    if (this.#model === undefined) return undefined;
    const prompt = this.#counted?.prompt_tokens ?? estimatePrompt(this.call);
    const output = this.#counted?.completion_tokens ?? Math.ceil(this.#characters / CHARACTERS_PER_TOKEN);
    // Here the prompt's count includes the cached tokens.
    const cacheRead = Math.min(prompt, this.#counted?.prompt_tokens_details?.cached_tokens ?? 0);
    const cacheWrite = Math.min(prompt - cacheRead, this.#counted?.prompt_tokens_details?.cache_write_tokens ?? 0);
    const tokens = { input: prompt - cacheRead - cacheWrite, output, cacheRead, cacheWrite };
    return { model: this.#model, tokens, firstTokenAt: this.#firstTokenAt };
  }

  #write({ content, refusal, reasoning, reasoning_content, reasoning_details, tool_calls }: Delta): void {
    for (const fragment of reasoning_details ?? []) addDetail(this.#details, fragment);
    this.#refusal += refusal ?? '';
    for (const written of [content, refusal, reasoning || reasoning_content]) this.#characters += written?.length ?? 0;
    for (const fragment of tool_calls ?? []) this.#characters += this.#calls.add(fragment).length;
    if (this.#characters > 0) this.#firstTokenAt ??= Date.now();
    if (!content) return;
    this.#text += content;
    this.call.onText(content);
  }

  #finish(): Reply {
    const usage = this.usage();
    if (!usage || this.#finishReason === 'error') return unavailable('broke off its answer');
    const calls = this.#calls.finish();
    const said: Block[] = this.#text ? [{ type: 'text', text: this.#text }] : [];
    const content = [...said, ...calls.filter((call) => call !== null)];
    if (this.#refusal) return { usage, content, stopReason: 'refusal', explanation: this.#refusal };
    const cutShort = CUT_SHORT.get(this.#finishReason);
    if (cutShort) return { usage, content, stopReason: cutShort };
    if (calls.includes(null)) return { usage, content, stopReason: 'schema_enforcement_failed' };
    // Some servers finish with `stop` after calls.
    if (calls.length === 0) return { usage, content, stopReason: 'end_turn' };
    const echo = echoBlocks(this.call.model, this.#details, this.#calls.extras());
    return { usage, content: [...echo, ...content], stopReason: 'tool_use' };
  }
}
