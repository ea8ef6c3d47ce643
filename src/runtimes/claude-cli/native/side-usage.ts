import type { Generation, Recorder } from '../../../core/runs/runtime.ts';
import type { Tokens } from '../../../core/usage/tokens.ts';
import type { ResultEvent } from '../protocol.ts';

/**
 * Counts the model calls of subagents and of tools such as `web_fetch`. The CLI streams no final usage for those,
 * so they are what its totals for the turn have beyond the responses that passed through here to the recorder.
 */
export class SideUsage {
  readonly #startedAt = Date.now();
  readonly #recorded: Generation[] = [];

  constructor(private readonly recorder: Pick<Recorder, 'text' | 'resetText' | 'generation'>) {}

  text(delta: string): void {
    this.recorder.text(delta);
  }

  resetText(): void {
    this.recorder.resetText();
  }

  generation(generation: Generation): void {
    this.#recorded.push(generation);
    this.recorder.generation(generation);
  }

  recordRest(result: ResultEvent): void {
    for (const [name, total] of Object.entries(result.model_usage_since_last_result)) {
      // The totals go by the name that was asked for, which can lack a date or end in `[1m]`.
      const model = name.replace(/\[.*\]$/, '');
      const own = this.#recorded.filter((each) => each.model.startsWith(model));
      const rest = (kind: keyof Tokens, all: number): number =>
        Math.max(0, all - own.reduce((sum, { tokens }) => sum + tokens[kind], 0));
      const tokens = {
        input: rest('input', total.inputTokens),
        output: rest('output', total.outputTokens),
        cacheRead: rest('cacheRead', total.cacheReadInputTokens),
        cacheWrite: rest('cacheWrite', total.cacheCreationInputTokens),
      };
      if (Object.values(tokens).every((count) => count === 0)) continue;
      const times = { startedAt: this.#startedAt, firstTokenAt: null };
      this.recorder.generation({
        provider: 'claude_cli',
        model,
        content: null,
        stopReason: 'end_turn',
        tokens,
        ...times,
      });
    }
  }
}
