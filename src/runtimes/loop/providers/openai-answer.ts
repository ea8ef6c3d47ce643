import { type Block, callsOf } from '../../../core/sessions/message.ts';
import { CHARACTERS_PER_TOKEN, estimateTokens } from '../context-size.ts';
import type { Answer, ModelCall, Usage } from '../provider.ts';

/** As OpenAI counts: the prompt includes its cached tokens, and the output includes the reasoning. */
interface Counts {
  prompt: number;
  output: number | undefined;
  cache: { cached_tokens?: number; cache_write_tokens?: number } | undefined;
}

/** The usage of one answer on either of OpenAI's APIs. Counts come last, if at all, so without them it is estimated. */
export class UsageMeter {
  /** The name that the server answers under. */
  model: string;
  counts: Counts | undefined;
  #characters = 0;
  #firstTokenAt: number | null = null;

  constructor(private readonly call: ModelCall) {
    this.model = call.model;
  }

  /** For all that the model writes, shown or not. */
  add(written: string | null | undefined): void {
    if (!written) return;
    this.#characters += written.length;
    this.#firstTokenAt ??= Date.now();
  }

  usage(): Usage {
    const prompt = this.counts?.prompt ?? estimatePrompt(this.call);
    const output = this.counts?.output ?? Math.ceil(this.#characters / CHARACTERS_PER_TOKEN);
    const cacheRead = Math.min(prompt, this.counts?.cache?.cached_tokens ?? 0);
    const cacheWrite = Math.min(prompt - cacheRead, this.counts?.cache?.cache_write_tokens ?? 0);
    const tokens = { input: prompt - cacheRead - cacheWrite, output, cacheRead, cacheWrite };
    return { model: this.model, tokens, firstTokenAt: this.#firstTokenAt };
  }
}

function estimatePrompt({ system, tools, history }: ModelCall): number {
  const blocks = history.flatMap(({ content }) => content);
  const rest = JSON.stringify([system, tools, blocks.filter(({ type }) => type === 'tool_call')]);
  return Math.ceil(estimateTokens([...blocks, { type: 'text', text: rest }]));
}

/** Decides why an answer stopped. In `blocks`, null is a malformed call. `cutShort` is the server's reason, if any. */
export function answerOf(
  usage: Usage,
  blocks: (Block | null)[],
  refusal: string,
  cutShort: string | undefined,
): Answer {
  const content = blocks.filter((block) => block !== null);
  if (refusal) return { usage, content, stopReason: 'refusal', explanation: refusal };
  if (cutShort) return { usage, content, stopReason: cutShort };
  if (blocks.includes(null)) return { usage, content, stopReason: 'schema_enforcement_failed' };
  // Some servers finish with `stop` after calls.
  return { usage, content, stopReason: callsOf(content).length > 0 ? 'tool_use' : 'end_turn' };
}
