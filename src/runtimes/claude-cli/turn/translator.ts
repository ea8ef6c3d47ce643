import { SUBSCRIPTION } from '../../../core/agents/agent.ts';
import type { Generation, Recorder } from '../../../core/runs/runtime.ts';
import { type Block, callsOf, type ToolCallBlock, textOf } from '../../../core/sessions/message.ts';
import type { Tokens } from '../../../core/usage/tokens.ts';
import { writesUpdates } from '../../anthropic-content.ts';
import { neutralName } from '../native/tools.ts';
import { type ApiMessage, type AssistantEvent, type ResultEvent, type StreamEvent, TOOL_PREFIX } from '../protocol.ts';

const NO_TOKENS: Tokens = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };

export interface MessageListener {
  /** Asked before each model response: false leaves it unrecorded. */
  opening(): boolean;
  /** A response is over. The `recorded` calls are in the log; the `dropped` ones must never run. */
  closed(recorded: ToolCallBlock[], dropped: ToolCallBlock[]): void;
}

interface Draft extends Omit<Generation, 'content' | 'provider'> {
  id: string;
  /** False for a response that the CLI fetched in one piece, as it does after an error in a stream. */
  streamed: boolean;
  /** The index of the block that is streaming. */
  index: number;
  blocks: { index: number; uuid: string; block: Block }[];
  /** The text of the latest block, if that is a progress update. It is kept only if a call comes next. */
  update?: string;
}

/** Puts the CLI's deltas and its one event per content block together into one generation per model response. */
export class Translator {
  /** How many assistant messages are recorded. */
  messages = 0;
  #draft: Draft | undefined;
  /**
   * A text that was cut short. The CLI asks the model for the rest, and the two become one message; but a text
   * that ended in a refusal is replaced by the response after it.
   */
  #unfinished: { draft: Draft; text: string } | undefined;
  /** The start of the open response's text, taken over from one that was cut short. */
  #carried = '';
  readonly #retracted = new Set<string>();
  /** What clients have been sent since the last message. */
  #shown = '';
  #requestedAt: number | undefined;
  readonly #startedAt = Date.now();
  readonly #counted: Pick<Generation, 'model' | 'tokens'>[] = [];

  constructor(
    private readonly recorder: Pick<Recorder, 'text' | 'resetText' | 'generation'>,
    private readonly listener: MessageListener,
  ) {}

  status(status: string | null | undefined, at: Date | undefined): void {
    if (status === 'requesting') this.#requestedAt = at?.getTime();
  }

  stream({ event, abandoned_blocks }: StreamEvent): void {
    if (event.type === 'message_start') return this.#open(event.message, true);
    const draft = this.#draft;
    if (!draft?.streamed) return;
    if (event.type === 'content_block_delta') {
      draft.firstTokenAt ??= Date.now();
      if (event.delta.text) this.#show(event.delta.text);
    } else if (event.type === 'content_block_start') {
      draft.index = event.index;
    } else if (event.type === 'message_delta') {
      draft.stopReason = event.delta.stop_reason ?? null;
      draft.tokens = tokensOf(event.usage, draft.tokens);
    } else if (event.type === 'message_stop') {
      this.#close(draft, abandoned_blocks?.from_block_index);
    }
  }

  /** Gives true when the block belongs to an unstreamed response. No event marks the end of one: call `flush`. */
  blocks(event: AssistantEvent): boolean {
    const { message, uuid, supersedes } = event;
    this.retract(supersedes);
    if (this.#draft?.id !== message.id) this.#open(message, false);
    const draft = this.#draft;
    if (!draft) return false;
    const add = (block: Block): void => void draft.blocks.push({ index: draft.index, uuid, block });
    for (const [position, part] of message.content.entries()) {
      if (part.type === 'text' && part.text) add(part);
      if (part.type === 'tool_use') {
        const followsText = this.#carried !== '' || draft.blocks.some(({ block }) => block.type === 'text');
        if (draft.update) add({ type: 'text', text: followsText ? `\n\n${draft.update}` : draft.update });
        add(callOf(part));
      }
      draft.update = part.type === 'thinking' && isUpdate(event, position) ? part.thinking.trim() : undefined;
    }
    if (!draft.streamed) draft.stopReason = message.stop_reason ?? draft.stopReason;
    return !draft.streamed;
  }

  /** Leaves these events' blocks out of the open response. */
  retract(uuids: string[]): void {
    for (const uuid of uuids) this.#retracted.add(uuid);
  }

  /** Records an unstreamed response, if one is open. */
  flush(): void {
    if (this.#draft && !this.#draft.streamed) this.#close(this.#draft);
  }

  /** Call when the CLI starts something else. A response that is still streaming will then never end, and is dropped. */
  closeResponse(): void {
    if (this.#draft) this.#close(this.#draft, this.#draft.streamed ? 0 : undefined);
  }

  /** The turn is over. */
  finish(): void {
    this.closeResponse();
    const last = this.#unfinished;
    this.#unfinished = undefined;
    if (last) this.#record(last.draft, [{ type: 'text', text: last.text }]);
  }

  /** The turn was stopped early. Open responses are billed; the recorder itself keeps the text that it was sent. */
  abort(): void {
    for (const draft of [this.#unfinished?.draft, this.#draft]) if (draft) this.#record(draft, null);
    this.#unfinished = this.#draft = undefined;
  }

  /**
   * Bills the model calls of subagents and of tools such as `web_fetch`. The CLI streams no final usage for those, so
   * they are the difference between its totals for the turn and the responses that were recorded here.
   */
  recordUnstreamedUsage(result: ResultEvent): void {
    for (const [name, total] of Object.entries(result.model_usage_since_last_result)) {
      // The totals go by the name that was asked for, which can lack a date or end in `[1m]`.
      const model = name.replace(/\[.*\]$/, '');
      const streamed = this.#counted.filter((each) => each.model.startsWith(model));
      const rest = (kind: keyof Tokens, all: number): number =>
        Math.max(0, all - streamed.reduce((sum, { tokens }) => sum + tokens[kind], 0));
      const tokens = {
        input: rest('input', total.inputTokens),
        output: rest('output', total.outputTokens),
        cacheRead: rest('cacheRead', total.cacheReadInputTokens),
        cacheWrite: rest('cacheWrite', total.cacheCreationInputTokens),
      };
      if (Object.values(tokens).every((count) => count === 0)) continue;
      const call = { model, tokens, stopReason: 'end_turn', startedAt: this.#startedAt, firstTokenAt: null };
      this.recorder.generation({ ...call, provider: SUBSCRIPTION, content: null });
    }
  }

  #open({ id, model, usage }: ApiMessage, streamed: boolean): void {
    this.closeResponse();
    if (!this.listener.opening()) return;
    if (this.#unfinished) {
      this.#record(this.#unfinished.draft, null);
      if (this.#unfinished.draft.stopReason === 'refusal') this.#correctShown(this.#carried);
      else this.#carried = this.#unfinished.text;
      this.#unfinished = undefined;
    }
    const times = { startedAt: this.#requestedAt ?? Date.now(), firstTokenAt: null };
    this.#requestedAt = undefined;
    const tokens = tokensOf(usage, NO_TOKENS);
    this.#draft = { id, model, streamed, index: 0, blocks: [], stopReason: null, tokens, ...times };
  }

  /** Ends a response. If its stream broke, only the blocks before `cutAt` are kept, as in the CLI's own history. */
  #close(draft: Draft, cutAt?: number): void {
    this.#draft = undefined;
    const own = draft.blocks
      .filter(({ index, uuid }) => (cutAt === undefined || index < cutAt) && !this.#retracted.has(uuid))
      .map(({ block }) => block)
      .filter((block) => block.type === 'text' || draft.stopReason !== 'refusal');
    const content = withTextBefore(this.#carried, own);
    const text = textOf(content);
    const calls = callsOf(own);
    this.#correctShown(text);

    const cutShort = cutAt !== undefined || draft.stopReason === 'max_tokens';
    if (content.length === 0 || (cutShort && own.length === 0)) this.#record(draft, null);
    else if ((cutShort || draft.stopReason === 'refusal') && calls.length === 0) this.#unfinished = { draft, text };
    else this.#record(draft, content);

    const dropped = callsOf(draft.blocks.map(({ block }) => block)).filter((call) => !calls.includes(call));
    this.listener.closed(calls, dropped);
  }

  #record({ model, stopReason, tokens, startedAt, firstTokenAt }: Draft, content: Block[] | null): void {
    this.recorder.generation({ provider: SUBSCRIPTION, model, content, stopReason, tokens, startedAt, firstTokenAt });
    this.#counted.push({ model, tokens });
    if (!content) return;
    this.messages++;
    this.#shown = this.#carried = '';
  }

  #show(text: string): void {
    this.#shown += text;
    this.recorder.text(text);
  }

  /** Makes what clients have been sent equal to `text`. */
  #correctShown(text: string): void {
    if (!text.startsWith(this.#shown)) {
      this.recorder.resetText();
      this.#shown = '';
    }
    if (text !== this.#shown) this.#show(text.slice(this.#shown.length));
  }
}

/** The call, with hango's name for its tool. */
export function callOf({ id, name, input }: Omit<ToolCallBlock, 'type'>): ToolCallBlock {
  const ownName = name.startsWith(TOOL_PREFIX) ? name.slice(TOOL_PREFIX.length) : neutralName(name);
  return { type: 'tool_call', id, name: ownName, input };
}

/**
 * Current models send longer text before a call as a thinking block, a "progress update". The CLI recognises one by
 * its signature, but that field is internal and may go, so the API's documented rule counts too.
 */
function isUpdate({ message, narration_block_indexes, thinking_display }: AssistantEvent, position: number): boolean {
  if (narration_block_indexes.includes(position)) return true;
  return thinking_display === 'updates' && writesUpdates(message.model);
}

function withTextBefore(text: string, blocks: Block[]): Block[] {
  if (!text) return blocks;
  const [first, ...rest] = blocks;
  if (first?.type === 'text') return [{ type: 'text', text: text + first.text }, ...rest];
  return [{ type: 'text', text }, ...blocks];
}

function tokensOf(usage: ApiMessage['usage'], before: Tokens): Tokens {
  return {
    input: usage.input_tokens ?? before.input,
    output: usage.output_tokens ?? before.output,
    cacheRead: usage.cache_read_input_tokens ?? before.cacheRead,
    cacheWrite: usage.cache_creation_input_tokens ?? before.cacheWrite,
  };
}
