import type { z } from 'zod';
import type { Db } from '../../platform/db/database.ts';
import type { Actor } from '../accounts/actor.ts';
import type { Upload } from '../files/file.ts';
import type { Claim } from '../runs/queue/claim.ts';
import type { Question } from '../runs/run.ts';
import type { AttachmentBlock, FileInfo, Marks, ToolCallBlock } from '../sessions/message.ts';
import type { ModelCall } from '../usage/tokens.ts';

// The contract between a tool, the tool chain and a runtime. It has no logic, so `runs/` may import it too.

export interface Tool<Input = unknown, Prepared = Input> {
  name: string;
  description: string;
  input: z.ZodType<Input>;
  /**
   * `none`: running it twice does no harm, as with a read. It may run beside other such calls, and again after a crash.
   * `database`: its writes go through `context.db`, and commit together with its result.
   * `outside`: it acts where nothing can be rolled back, so a call whose outcome was lost is not made again.
   */
  effect: 'none' | 'database' | 'outside';
  /** Whether a run gets it; `by_default` if this is absent. `if_named`: only when its agent's `tools` has it. */
  offer?(run: ToolRun): 'by_default' | 'if_named' | 'never';
  /** The person is asked before each call. */
  needsApproval?: boolean;
  /** What this call would let out of the person's space, if anything. The chain decides whether they are asked first. */
  discloses?(input: Input, context: ToolContext): Disclosure | undefined | Promise<Disclosure | undefined>;
  /** It puts a question of its own to the person, so their answer is its result and not an approval. */
  asks?: boolean;
  /** How long a call may take; a minute if this is absent. */
  timeoutMs?: number;
  /** The runtime runs it, within the runtime's own limits of time and size. */
  native?: boolean;
  /**
   * Slow work that changes nothing, such as converting a file, for which a `database` tool's transaction cannot wait.
   * It must keep to a time limit of its own. `run` gets what it returns in place of the input.
   */
  prepare?(input: Input, context: ToolContext): Promise<Prepared>;
  /** A string is the text for the model. A thrown `HangoError` becomes an error result with its message. */
  run(input: Prepared, context: ToolContext): Promise<string | ToolOutput | Suspension>;
}

/** Gives `run` the type of its `input` schema. */
export function defineTool<Input, Prepared = Input>(tool: Tool<Input, Prepared>): Tool {
  return tool;
}

/** What a tool may know of the run that calls it. */
export type ToolRun = Pick<
  Claim,
  | 'id'
  | 'attempt'
  | 'origin'
  | 'agent'
  | 'onFallback'
  | 'sessionId'
  | 'sandboxId'
  | 'chatId'
  | 'parentId'
  | 'depth'
  | 'unattended'
  | 'throwaway'
>;

/** What a tool is given for one call. Anything else that it needs, such as settings, it gets from its feature. */
export interface ToolContext {
  /** For a tool with the effect `database`, the transaction that also stores its result. */
  db: Db;
  /** The run's creator in the run's space, or in its session's sandbox: all that the tool may touch. */
  actor: Actor;
  run: ToolRun;
  /** Aborts at the tool's time limit, and when the run is stopped. */
  signal: AbortSignal;
  /** The same each time that this call is made, and for no other call of the run. */
  callKey: string;
  /** The person's answer, if this call has waited for one to exactly this question. */
  answerTo: (question: ToolQuestion) => string | undefined;
  /** Adds a model call of the tool's own to the run's usage, and so to the budgets. */
  bill: (call: ModelCall) => void;
  /** The marks to store with a text that a later run will read, such as a memory, a wake-up or a task. */
  marksFor: (text: string) => Promise<Marks>;
  /** For `discloses`: what opening this address would tell its owner. */
  disclosedByOpening: (url: string) => Promise<Disclosure | undefined>;
  /** Shows the person the words that have gone out in their name. */
  sendReceipt: (heading: string, words: string) => Promise<void>;
}

export interface Disclosure {
  /** Each text that would leave. */
  words: string[];
  /** The recipient and the words, for the person to confirm. Without it they are shown the call's arguments. */
  summary?: string;
  /** The MCP server that would get them, for which the person can say "always". */
  server?: string;
}

export type ToolQuestion = Pick<Question, 'text' | 'choices' | 'approval'>;

/** The result will come later. The run waits for the thing named, and then the same call is made again. */
export interface Suspension {
  waitsFor: { question: ToolQuestion } | { runId: string };
}

export interface ToolOutput extends Marks {
  text: string;
  isError?: boolean;
  /** Shown to the model after the text. An upload is read and stored first, which is too slow for a `database` tool. */
  files?: readonly (Upload | AttachmentBlock)[];
  /** A stored file to send to the person. Only a `database` tool may set it, so that it is sent once. */
  sent?: FileInfo | undefined;
  /** For a file edit: what changed, as a unified diff. It is for people; no model is shown it. */
  diff?: string | undefined;
}

/** A tool's output as the log holds it, with references in place of its files. */
export interface ToolResult extends Omit<ToolOutput, 'files'> {
  isError: boolean;
  files?: AttachmentBlock[];
}

export function errorResult(text: string): { text: string; isError: true } {
  return { text, isError: true };
}

/** `suspended`: the result comes later, and the runtime must end the attempt as suspended. */
export type ToolOutcome = ToolResult | 'suspended';

/** A call of an earlier run, with the result that it is given in place of one of its own. */
export interface ClosedCall {
  call: ToolCallBlock;
  result: ToolResult;
}

/** A tool as a model is told of it. */
export interface ToolSpec {
  name: string;
  description: string;
  inputSchema: { type: 'object'; [keyword: string]: unknown };
  /** Read-only calls may run side by side. */
  readOnly: boolean;
}

export interface CatalogEntry {
  tool: Tool;
  spec: ToolSpec;
}

/** An agent's tools for one attempt, each already wrapped in the tool chain. */
export interface Toolbox {
  specs: readonly ToolSpec[];
  /**
   * Commits what has been recorded, so record the call's assistant message first. Unknown tools, bad arguments
   * and failures are error results. Rejects only if the turn is aborted or the run is lost. For one of the runtime's
   * own tools, `native` is what runs it.
   */
  call(call: ToolCallBlock, native?: Tool): Promise<ToolOutcome>;
}
