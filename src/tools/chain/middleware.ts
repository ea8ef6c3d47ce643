import type { RunRecorder } from '../../runs/recorder.ts';
import type { Tool, ToolContext, ToolOutcome, ToolResult } from '../../runs/tool.ts';

/** A call on its way through the chain. */
export interface Invocation<T = Tool> {
  id: string;
  fingerprint: string;
  tool: T;
  input: unknown;
  context: ToolContext;
  /** The agent's tools. */
  offered: ReadonlyMap<string, Tool>;
  recorder: RunRecorder;
}

/** Until the policy has seen it, a call may name a tool that the agent does not have. */
export type Request = Invocation<Tool | undefined>;

export type Handler<Call = Invocation> = (call: Call) => Promise<ToolOutcome>;

export function refusal(text: string): ToolResult {
  return { text, isError: true };
}

/** A name that the model made up is content, so it stays out of audit rows, spans and metrics. */
export function nameOf({ tool }: Request): string {
  return tool?.name ?? 'unknown';
}

/** Tells `ended` how the call went, also when it was interrupted. */
export async function watch(
  pending: Promise<ToolOutcome>,
  ended: (status: string, result?: ToolResult) => void,
): Promise<ToolOutcome> {
  const outcome = await pending.catch((error: unknown) => {
    ended('interrupted');
    throw error;
  });
  if (outcome === 'suspended') ended('waiting');
  else ended(outcome.isError ? 'error' : 'ok', outcome);
  return outcome;
}
