import type { ProviderName } from '../agents/agent.ts';
import type { Block } from '../sessions/message.ts';
import type { Tokens } from '../usage/tokens.ts';

/** One model call. Times are in epoch milliseconds. */
export interface Generation {
  provider: ProviderName;
  /** The model that answered. */
  model: string;
  /** Null for a response that was cut off or thrown away: it is billed, and joins no history. */
  content: Block[] | null;
  stopReason: string | null;
  tokens: Tokens;
  startedAt: number;
  firstTokenAt: number | null;
  /** Set when a tool made the call, with a model and a prompt of its own. The fee comes on top of the tokens. */
  forTool?: { requestedModel: string; feeUsd: number };
}
