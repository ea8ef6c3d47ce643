import type {
  ContentBlock,
  MessageDeltaUsage,
  RawContentBlockDeltaEvent,
  RawMessageDeltaEvent,
  RawMessageStreamEvent,
} from '@anthropic-ai/sdk/resources/messages';
import type { Block } from '../../../../core/sessions/message.ts';
import type { Tokens } from '../../../../core/usage/tokens.ts';
import { writesUpdates } from '../../../anthropic-content.ts';
import {
  type CallUsage,
  CHARACTERS_PER_TOKEN,
  type ProviderCall,
  type ProviderResult,
  unavailable,
} from '../../provider.ts';
import { type ApiError, parseApiError, parseJson } from '../api-errors.ts';
import type { EventReader } from '../transport.ts';

/** A block with its deltas so far: text, thinking or the JSON of a call's arguments. */
interface PartialBlock {
  block: ContentBlock;
  written: string;
  /** For thinking that is a progress update: what the person was shown. */
  shown?: string;
  /** Whether a blank line was shown before it. */
  startsParagraph?: boolean;
}

const PARAGRAPH_BREAK = '\n\n';

/** Assembles one streamed message, passing its text on as it comes. */
export class MessageReader implements EventReader {
  readonly #partials = new Map<number, PartialBlock>();
  readonly #tokens: Tokens = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  #model: string | undefined;
  #firstTokenAt: number | null = null;
  #finalDelta: RawMessageDeltaEvent.Delta | undefined;
  #lastShown: PartialBlock | undefined;

  constructor(
    private readonly call: ProviderCall,
    private readonly binding: string,
    private readonly askedForUpdates: boolean,
  ) {}

  /** The API counts output tokens only at the end, so before that they are estimated. */
  usage(): CallUsage | undefined {
    if (this.#model === undefined) return undefined;
    let characters = 0;
    if (!this.#finalDelta) for (const { written } of this.#partials.values()) characters += written.length;
    const output = Math.max(this.#tokens.output, Math.ceil(characters / CHARACTERS_PER_TOKEN));
    return { model: this.#model, tokens: { ...this.#tokens, output }, firstTokenAt: this.#firstTokenAt };
  }

  take(data: string): ProviderResult | ApiError | undefined {
    const event = JSON.parse(data) as RawMessageStreamEvent | { type: 'error' | undefined };
    // Gateways send errors without the event name that the API gives them, some also without a type.
    if (event.type === 'error' || (event.type === undefined && 'error' in event)) return parseApiError(data);
    if (event.type === 'content_block_delta') this.#write(event);
    else if (event.type === 'content_block_start') {
      if (event.content_block.type === 'tool_use') this.#showUpdate(this.#partials.get(event.index - 1));
      this.#partials.set(event.index, { block: event.content_block, written: '' });
    } else if (event.type === 'message_start') {
      this.#model = event.message.model || this.call.model;
      this.#count(event.message.usage);
    } else if (event.type === 'message_delta') {
      this.#finalDelta = event.delta;
      this.#count(event.usage);
    } else if (event.type === 'message_stop') return this.#finish();
    return undefined;
  }

  #write({ index, delta }: RawContentBlockDeltaEvent): void {
    const partial = this.#partials.get(index);
    if (!partial) throw new Error('A delta came before its block.');
    this.#firstTokenAt ??= Date.now();
    if (delta.type === 'text_delta' && delta.text) {
      partial.written += delta.text;
      this.#show(partial, delta.text);
    } else if (delta.type === 'thinking_delta') partial.written += delta.thinking;
    else if (delta.type === 'input_json_delta') partial.written += delta.partial_json;
    else if (delta.type === 'signature_delta' && partial.block.type === 'thinking')
      partial.block.signature = delta.signature;
  }

  /**
   * A gateway may ignore the request for progress updates, or pass the call to another model. Thinking then holds
   * private reasoning. So a block is shown only if it stands just before a tool call, and its model writes updates.
   */
  #showUpdate(partial: PartialBlock | undefined): void {
    if (partial?.block.type !== 'thinking' || !this.askedForUpdates || !writesUpdates(this.#model ?? '')) return;
    partial.shown = (partial.block.thinking + partial.written).trim();
    if (partial.shown) this.#show(partial, partial.shown);
  }

  /** Streams text to the person. A progress update gets a paragraph of its own. */
  #show(partial: PartialBlock, text: string): void {
    const last = this.#lastShown;
    this.#lastShown = partial;
    const startsParagraph = last !== undefined && last !== partial && Boolean(last.shown || partial.shown);
    partial.startsParagraph ||= startsParagraph;
    this.call.onText(startsParagraph ? PARAGRAPH_BREAK + text : text);
  }

  /** The API sends running totals. A count that an event leaves out keeps its earlier value. */
  #count(usage: Partial<MessageDeltaUsage> | undefined): void {
    const tokens = this.#tokens;
    tokens.input = usage?.input_tokens ?? tokens.input;
    tokens.output = usage?.output_tokens ?? tokens.output;
    tokens.cacheRead = usage?.cache_read_input_tokens ?? tokens.cacheRead;
    tokens.cacheWrite = usage?.cache_creation_input_tokens ?? tokens.cacheWrite;
  }

  #finish(): ProviderResult {
    const usage = this.usage();
    const stopReason = this.#finalDelta?.stop_reason;
    if (!usage || !stopReason) return unavailable('broke off its answer');
    const blocks = [...this.#partials.values()].flatMap((partial) => this.#blocksOf(partial));
    const content = blocks.filter((block) => block !== null);
    if (stopReason === 'tool_use' && content.length < blocks.length)
      return { usage, content, stopReason: 'schema_enforcement_failed' };
    return { usage, content, stopReason, explanation: this.#finalDelta?.stop_details?.explanation ?? undefined };
  }

  /** The paragraph break is stored as a separate block. Requests skip blank blocks, so the model never sees it. */
  #blocksOf(partial: PartialBlock): (Block | null)[] {
    const blocks = [this.#blockOf(partial)];
    if (partial.startsParagraph) blocks.unshift({ type: 'text', text: PARAGRAPH_BREAK });
    if (partial.shown) blocks.push({ type: 'text', text: partial.shown });
    return blocks;
  }

  /** Null for a tool call whose arguments are incomplete. */
  #blockOf({ block, written }: PartialBlock): Block | null {
    const opaque = (data: object): Block => ({ type: 'provider', provider: 'anthropic', binding: this.binding, data });
    if (block.type === 'text') return { type: 'text', text: written };
    if (block.type === 'thinking') return opaque({ ...block, thinking: block.thinking + written });
    if (!('input' in block)) return opaque(block);
    const input = written ? parseJson(written) : block.input;
    if (input === undefined) return null;
    if (block.type !== 'tool_use') return opaque({ ...block, input });
    return { type: 'tool_call', id: block.id, name: block.name, input };
  }
}
