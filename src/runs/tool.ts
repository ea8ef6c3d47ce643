import type { ToolCallBlock } from '../sessions/message.ts';

/** A tool as a model is told of it. */
export interface ToolSpec {
  name: string;
  description: string;
  inputSchema: { type: 'object'; [keyword: string]: unknown };
  /** Read-only calls may run side by side. */
  readOnly: boolean;
}

export interface ToolResult {
  text: string;
  isError: boolean;
}

/** `suspended`: the result comes later, and the runtime must end the attempt as suspended. */
export type ToolOutcome = ToolResult | 'suspended';

/** An agent's tools for one attempt, each already wrapped in the tool chain. */
export interface Toolbox {
  specs: readonly ToolSpec[];
  /**
   * Commits what has been recorded, so record the call's assistant message first. Unknown tools, bad arguments
   * and failures are error results. Rejects only after the turn's signal has aborted.
   */
  call(call: ToolCallBlock): Promise<ToolOutcome>;
}
