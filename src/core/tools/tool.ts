import type { z } from 'zod';
import type { Actor } from '../accounts/actor.ts';
import type { Config } from '../../platform/config/config.ts';
import type { Marks, Message, ToolCallBlock } from '../sessions/message.ts';
import type { Claim } from '../runs/queue/claim.ts';
import type { CallData, ResultData } from '../runs/stream/events.ts';
import type { Generation } from '../runs/runtime.ts';
import type { Question } from '../runs/run.ts';
import type { Services } from '../runs/services.ts';

export interface Tool<Input = unknown> {
  name: string;
  description: string;
  input: z.ZodType<Input>;
  /**
   * `database`: its writes go through `context.db`, and commit together with its result.
   * `outside`: it acts where nothing can be rolled back, so a call whose outcome was lost is not made again.
   */
  effect: 'none' | 'database' | 'outside';
  /** Whether a run gets it; `by_default` if this is absent. `if_named`: only when its agent's `tools` has it. */
  offer?(run: Claim, config: Config): 'by_default' | 'if_named' | 'never';
  /** The person is asked before each call. */
  needsApproval?: boolean;
  /** What this call would let out of the person's space, if anything. The chain decides whether they are asked first. */
  discloses?(input: Input, context: ToolContext): Disclosure | undefined | Promise<Disclosure | undefined>;
  /** Its result is the person's answer, which holds for no other call. */
  asks?: boolean;
  /** How long a call may take; a minute if this is absent. */
  timeoutMs?: number;
  /** Claude Code runs it, within its own limits of time and size. */
  native?: boolean;
  /** Returns the text for the model, or a whole result. A `HangoError` becomes an error result with its message. */
  run(input: Input, context: ToolContext): Promise<string | ToolResult | typeof SUSPEND>;
}

export interface Disclosure {
  /** Each text that would leave. */
  words: string[];
  /** The recipient and the words, for the person to confirm. Without it they are shown the call's arguments. */
  summary?: string;
  /** The MCP server that would get them, for which the person can say "always". */
  server?: string;
}

/** What a tool returns when its result will come later. The run waits, and the next attempt calls the tool again. */
export const SUSPEND: unique symbol = Symbol('suspend');

export interface ToolContext extends Services {
  /** The run's creator in the run's space, or in its session's sandbox: all that the tool may touch. */
  actor: Actor;
  run: Claim;
  /** What the model has been shown, up to the message with this call. */
  history: readonly Message[];
  /** Whether anyone but hango and the person could have steered the model in this call. */
  influenced: boolean;
  /** The same each time that this call is made, and for no other call of the run. */
  callKey: string;
  signal: AbortSignal;
  /** Adds a model call of the tool's own to the run's usage, and so to the budgets. */
  bill: (call: Omit<Generation, 'content'>) => void;
  /** The person's answer, if this call has one by now. Otherwise the question is put, and the tool must return `SUSPEND`. */
  ask: (question: Pick<Question, 'text' | 'choices' | 'approval'>) => string | typeof SUSPEND;
}

/** A tool as a model is told of it. */
export interface ToolSpec {
  name: string;
  description: string;
  inputSchema: { type: 'object'; [keyword: string]: unknown };
  /** Read-only calls may run side by side. */
  readOnly: boolean;
}

export interface ToolResult extends Marks {
  text: string;
  isError: boolean;
  /** For a file edit: what changed, as a unified diff. It is for people; no model is shown it. */
  diff?: string | undefined;
}

/** `suspended`: the result comes later, and the runtime must end the attempt as suspended. */
export type ToolOutcome = ToolResult | 'suspended';

/** An agent's tools for one attempt, each already wrapped in the tool chain. */
export interface Toolbox {
  specs: readonly ToolSpec[];
  /**
   * Commits what has been recorded, so record the call's assistant message first. Unknown tools, bad arguments
   * and failures are error results. Rejects only after the turn's signal has aborted. For one of Claude Code's
   * own tools, `native` is what runs it.
   */
  call(call: ToolCallBlock, native?: Tool): Promise<ToolOutcome>;
}

export function resultData({ id, name }: CallData, { text, isError, diff }: ToolResult): ResultData {
  return { id, name, text, is_error: isError, ...(diff && { diff }) };
}


/** Gives `run` the type of its `input` schema. */
export function defineTool<Input>(tool: Tool<Input>): Tool {
  return tool;
}
