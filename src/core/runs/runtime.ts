import type { Attributes } from '@opentelemetry/api';
import type { Db } from '../../platform/db/database.ts';
import type { Failure } from '../../platform/errors.ts';
import type { Log } from '../../platform/telemetry/log.ts';
import type { Span } from '../../platform/telemetry/span.ts';
import type { Agent } from '../agents/agent.ts';
import type { FileViews, MessageWithFiles, Viewer } from '../files/view.ts';
import type { Block, Message, ToolCallBlock } from '../sessions/message.ts';
import type { Toolbox, ToolResult } from '../tools/tool.ts';
import type { ModelCall } from '../usage/tokens.ts';
import type { Claim } from './queue/claim.ts';
import type { Activity } from './stream/events.ts';

/** Executes one attempt of a run. Expected failures are returned; a throw fails the run as `internal_error`. */
export type Runtime = (turn: Turn) => Promise<Outcome>;

/** How a node serves one lane. */
export interface LaneSetup {
  /** The cap on the lane's running runs, on all nodes together. */
  maxConcurrent: number;
  /** Absent while it is switched off. The lane's runs then fail, so that none stays queued for ever. */
  runtime: Runtime | undefined;
  /** If the runtime runs this tool itself: what the model is told of a call that an interruption cut off. */
  resultOfCutOff?(toolName: string, run: Pick<Claim, 'agent' | 'answer'>): ToolResult | undefined;
}

export type Outcome =
  /** Also for an answer that was cut short: `stopReason` is then `max_tokens`, `max_iterations` or `refusal`. */
  | { status: 'succeeded'; stopReason: string }
  /** With `input_refused` or `context_too_long`, as after a `refusal`, the run's messages leave the history, so as not to spoil the session. */
  | { status: 'failed'; error: Failure }
  /** The subscription is at its limit, and the run is to go on with its agent's fallback, which is `model`. */
  | { status: 'fall_back'; model: string }
  /** A tool waits for something, and so will the run. The next attempt makes that call again before it starts the runtime. */
  | { status: 'suspended' }
  /** The turn's signal aborted. Whoever aborted it decides what becomes of the run. */
  | { status: 'interrupted' };

/** What a runtime is given for one attempt. It calls the model and the tools until the model has finished. */
export interface Turn {
  runId: string;
  sessionId: string;
  /** How the attempt before ended, if there was one; `paused` is by a wait. What it finished is in the history. */
  resumed: false | 'interrupted' | 'paused';
  /** Whether the runtime may summarise the history unasked. */
  mayCompact: boolean;
  /** The model is being asked for a summary. Neither that request nor its answer joins the log. */
  isSummary?: boolean;
  agent: Agent;
  /** Oldest first, with this run's input; it grows as the recorder records. At the start, every call in it has a result. */
  history: readonly Message[];
  tools: Toolbox;
  /** How many more assistant messages the run may have; at least 1. */
  iterationsLeft: number;
  signal: AbortSignal;
  recorder: Recorder;
  /** Carries `run_id` and `trace_id`. */
  log: Log;
  /** Ask before every paid model call: null to go on, otherwise the failure to end with. */
  checkBudget(): Promise<Failure | null>;
  /** How a prompt that holds `messages` shows their files. */
  viewFiles: (messages: readonly MessageWithFiles[], options?: Pick<Viewer, 'withoutPdfs'>) => Promise<FileViews>;
}

export interface Generation extends ModelCall {
  /** Null for a response that was cut off or thrown away: it is billed, and joins no history. */
  content: Block[] | null;
}

/** Where the session stands once a commit is over. */
export interface Position {
  headId: string | null;
  /** `attempt_over`: the run waits, or is queued again. `withdrawn`: the run has ended, and its messages have left the history. */
  run: 'running' | 'attempt_over' | 'ended' | 'withdrawn';
}

export type CommitHook = (tx: Db, position: Position) => Promise<void>;

/**
 * Turns what a runtime reports into events, messages, usage and spans. It keeps the order of the calls, and
 * stores in batches. When a run ends early, it keeps the unfinished text and answers the unanswered calls.
 */
export interface Recorder {
  text(delta: string): void;
  /** Discards the text since the last generation with content. */
  resetText(): void;
  notice(code: string, message: string): void;
  activity(activity: Activity): void;
  /** With content, this is one iteration and one assistant message. */
  generation(generation: Generation): void;
  /** A model call that failed before its response began, and so cost nothing. */
  failedCall(startedAt: number, errorCode: string): void;
  /** Ignored unless the call is still unanswered. */
  toolResult(call: ToolCallBlock, result: ToolResult): void;
  /** Adds a message that stands for the whole history, which from here on is all that the turn has. */
  summary(content: Block[]): void;
  /** Opens the span under which later generations and tool calls go. The caller ends it. */
  openSpan(name: string, attributes: Attributes): Span;
  /** Adds to the figures that only the subscription reports. */
  subscriptionUsage(numTurns: number, apiEquivalentCostUsd: number): void;
  /** Has `write` run inside each later commit that stores progress, so that a runtime's own state stays in step with the log. */
  onCommit(write: CommitHook): void;
}
