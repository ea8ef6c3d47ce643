import type { ProviderName } from '../agents/agent.ts';

/** Four disjoint counts: `input` leaves out what was read from or written to the cache. */
export interface Tokens {
  input: number;
  output: number;
  cacheRead: number;
  cacheWrite: number;
}

/** The same counts as they are stored and shown. */
export interface TokenColumns {
  input_tokens: number;
  output_tokens: number;
  cache_read_input_tokens: number;
  cache_creation_input_tokens: number;
}

export function tokenColumns(tokens: Tokens): TokenColumns {
  return {
    input_tokens: tokens.input,
    output_tokens: tokens.output,
    cache_read_input_tokens: tokens.cacheRead,
    cache_creation_input_tokens: tokens.cacheWrite,
  };
}

/** All the tokens of the prompt, including those read from and written to the cache. */
export function promptTokens(usage: TokenColumns): number {
  return usage.input_tokens + usage.cache_read_input_tokens + usage.cache_creation_input_tokens;
}

/** One model call. Times are in epoch milliseconds. */
export interface ModelCall {
  provider: ProviderName;
  /** The model that answered. */
  model: string;
  stopReason: string | null;
  tokens: Tokens;
  startedAt: number;
  firstTokenAt: number | null;
  /** Set when a tool made the call, with a model and a prompt of its own. The fee comes on top of the tokens. */
  forTool?: { requestedModel: string; feeUsd: number };
}
