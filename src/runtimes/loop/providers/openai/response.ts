import { randomBytes } from 'node:crypto';
import { type Block, callsOf, type ToolCallBlock } from '../../../../core/sessions/message.ts';
import {
  type CallUsage,
  CHARACTERS_PER_TOKEN,
  estimateTokens,
  type ModelResponse,
  type ProviderCall,
} from '../../provider.ts';
import { parseJson } from '../api-errors.ts';

// What the stream readers of Chat Completions and Responses share.

/** Tracks one response's usage. A server sends its counts last, if at all, so until then they are estimated. */
export class UsageMeter {
  /** The name that the server answers under. */
  model: string;
  /** As OpenAI counts: the prompt includes its cached tokens, and the output includes the reasoning. */
  counts?: { prompt: number; output?: number; cache?: { cached_tokens?: number; cache_write_tokens?: number } };
  #characters = 0;
  #firstTokenAt: number | null = null;

  constructor(private readonly call: ProviderCall) {
    this.model = call.model;
  }

  /** Counts text that the model has written, whether or not it is shown. */
  add(written: string | null | undefined): void {
    if (!written) return;
    this.#characters += written.length;
    this.#firstTokenAt ??= Date.now();
  }

  usage(): CallUsage {
    const prompt = this.counts?.prompt ?? estimatePrompt(this.call);
    const output = this.counts?.output ?? Math.ceil(this.#characters / CHARACTERS_PER_TOKEN);
    const cacheRead = Math.min(prompt, this.counts?.cache?.cached_tokens ?? 0);
    const cacheWrite = Math.min(prompt - cacheRead, this.counts?.cache?.cache_write_tokens ?? 0);
    const tokens = { input: prompt - cacheRead - cacheWrite, output, cacheRead, cacheWrite };
    return { model: this.model, tokens, firstTokenAt: this.#firstTokenAt };
  }
}

function estimatePrompt({ system, tools, history }: ProviderCall): number {
  const blocks = history.flatMap(({ content }) => content);
  const rest = JSON.stringify([system, tools, blocks.filter(({ type }) => type === 'tool_call')]);
  return Math.ceil(estimateTokens([...blocks, { type: 'text', text: rest }]));
}

/** Null for a call that has no name, or whose arguments are not JSON. */
export function toolCallOf(id: string | undefined, name: string, json: string): ToolCallBlock | null {
  const input = json.trim() ? parseJson(json) : {};
  return name && input !== undefined ? { type: 'tool_call', id: id ?? '', name, input } : null;
}

/** In `blocks`, null is a malformed tool call. `cutShort` is the stop reason if the server ended the response early. */
export function responseOf(
  usage: CallUsage,
  blocks: (Block | null)[],
  refusal: string,
  cutShort?: string,
): ModelResponse {
  const content = blocks.filter((block) => block !== null);
  const calls = callsOf(content);
  // Some servers give a call no id, or give several calls the same one.
  const taken = new Set(['']);
  for (const call of calls) {
    if (taken.has(call.id)) call.id = `call_${randomBytes(12).toString('hex')}`;
    taken.add(call.id);
  }
  if (refusal) return { usage, content, stopReason: 'refusal', explanation: refusal };
  if (cutShort) return { usage, content, stopReason: cutShort };
  if (blocks.includes(null)) return { usage, content, stopReason: 'schema_enforcement_failed' };
  // The finish reason cannot tell these two apart: some servers finish with `stop` after tool calls.
  return { usage, content, stopReason: calls.length > 0 ? 'tool_use' : 'end_turn' };
}
