import type {
  ContentBlock,
  MessageDeltaUsage,
  RawContentBlockDeltaEvent,
  RawMessageDeltaEvent,
  RawMessageStreamEvent,
} from '@anthropic-ai/sdk/resources/messages';
import type { Block } from '../../../core/sessions/message.ts';
import type { Tokens } from '../../../core/usage/tokens.ts';
import { writesUpdates } from '../../anthropic-content.ts';
import { CHARACTERS_PER_TOKEN } from '../context-size.ts';
import { type ModelCall, type Reply, type Usage, unavailable } from '../provider.ts';
import { type ApiError, parseApiError } from './api-errors.ts';
import type { EventReader } from './transport.ts';

/** A block with its deltas so far: text, thinking or the JSON of a call's arguments. */
interface Draft {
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
  readonly #drafts = new Map<number, Draft>();
  readonly #tokens: Tokens = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  #model: string | undefined;
  #firstTokenAt: number | null = null;
  #ending: RawMessageDeltaEvent.Delta | undefined;
  #lastShown: Draft | undefined;

  constructor(
    private readonly call: ModelCall,
    private readonly binding: string,
    private readonly askedForUpdates: boolean,
  ) {}

  /** Undefined until the message begins. The API counts output only at the end, so before that it is estimated. */
  usage(): Usage | undefined {
    if (this.#model === undefined) return undefined;
    let characters = 0;
    if (!this.#ending) for (const { written } of this.#drafts.values()) characters += written.length;
    const output = Math.max(this.#tokens.output, Math.ceil(characters / CHARACTERS_PER_TOKEN));
    return { model: this.#model, tokens: { ...this.#tokens, output }, firstTokenAt: this.#firstTokenAt };
  }

  take(data: string): Reply | ApiError | undefined {
    const event = JSON.parse(data) as RawMessageStreamEvent | { type: 'error' | undefined };
    // Gateways send errors without the event name that the API gives them, some also without a type.
    if (event.type === 'error' || (event.type === undefined && 'error' in event)) return parseApiError(data);
    if (event.type === 'content_block_delta') this.#write(event);
    else if (event.type === 'content_block_start') {
      if (event.content_block.type === 'tool_use') this.#showUpdate(this.#drafts.get(event.index - 1));
      this.#drafts.set(event.index, { block: event.content_block, written: '' });
    } else if (event.type === 'message_start') {
      this.#model = event.message.model || this.call.model;
      this.#count(event.message.usage);
    } else if (event.type === 'message_delta') {
      this.#ending = event.delta;
      this.#count(event.usage);
    } else if (event.type === 'message_stop') return this.#finish();
    return undefined;
  }

  #write({ index, delta }: RawContentBlockDeltaEvent): void {
    const draft = this.#drafts.get(index);
    if (!draft) throw new Error('A delta came before its block.');
    this.#firstTokenAt ??= Date.now();
    if (delta.type === 'text_delta' && delta.text) {
      draft.written += delta.text;
      this.#show(draft, delta.text);
    } else if (delta.type === 'thinking_delta') draft.written += delta.thinking;
    else if (delta.type === 'input_json_delta') draft.written += delta.partial_json;
    else if (delta.type === 'signature_delta' && draft.block.type === 'thinking')
      draft.block.signature = delta.signature;
  }

  /**
   * A gateway may ignore the request for updates, or pass it to another model, and then thinking holds reasoning. So
   * only a block that stands just before a call, from a model that writes updates, is shown.
   */
  #showUpdate(draft: Draft | undefined): void {
    if (draft?.block.type !== 'thinking' || !this.askedForUpdates || !writesUpdates(this.#model ?? '')) return;
    draft.shown = (draft.block.thinking + draft.written).trim();
    if (draft.shown) this.#show(draft, draft.shown);
  }

  /** An update is a paragraph of its own. */
  #show(draft: Draft, text: string): void {
    const last = this.#lastShown;
    this.#lastShown = draft;
    const startsParagraph = last !== undefined && last !== draft && Boolean(last.shown || draft.shown);
    draft.startsParagraph ||= startsParagraph;
    this.call.onText(startsParagraph ? PARAGRAPH_BREAK + text : text);
  }

  /** Counts are cumulative, and one that is left out stands. */
  #count(usage: Partial<MessageDeltaUsage> | undefined): void {
    const tokens = this.#tokens;
    tokens.input = usage?.input_tokens ?? tokens.input;
    tokens.output = usage?.output_tokens ?? tokens.output;
    tokens.cacheRead = usage?.cache_read_input_tokens ?? tokens.cacheRead;
    tokens.cacheWrite = usage?.cache_creation_input_tokens ?? tokens.cacheWrite;
  }

  #finish(): Reply {
    const usage = this.usage();
    const stopReason = this.#ending?.stop_reason;
    if (!usage || !stopReason) return unavailable('broke off its answer');
    const blocks = [...this.#drafts.values()].flatMap((draft) => this.#blocksOf(draft));
    const content = blocks.filter((block) => block !== null);
    if (stopReason === 'tool_use' && content.length < blocks.length)
      return { usage, content, stopReason: 'schema_enforcement_failed' };
    return { usage, content, stopReason, explanation: this.#ending?.stop_details?.explanation ?? undefined };
  }

  /** The blank line is a block of its own, so that the model's text goes back unchanged: blank blocks are not sent. */
  #blocksOf(draft: Draft): (Block | null)[] {
    const blocks = [this.#blockOf(draft)];
    if (draft.startsParagraph) blocks.unshift({ type: 'text', text: PARAGRAPH_BREAK });
    if (draft.shown) blocks.push({ type: 'text', text: draft.shown });
    return blocks;
  }

  /** Null for a call whose arguments are not whole. */
  #blockOf({ block, written }: Draft): Block | null {
    const own = (data: object): Block => ({ type: 'provider', provider: 'anthropic', binding: this.binding, data });
    if (block.type === 'text') return { type: 'text', text: written };
    if (block.type === 'thinking') return own({ ...block, thinking: block.thinking + written });
    if (!('input' in block)) return own(block);
    try {
      const input: unknown = written ? JSON.parse(written) : block.input;
      if (block.type !== 'tool_use') return own({ ...block, input });
      return { type: 'tool_call', id: block.id, name: block.name, input };
    } catch {
      return null;
    }
  }
}
