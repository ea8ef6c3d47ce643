import type { RunRecorder } from '../runs/worker/recorder.ts';
import type { Tool, ToolContext, ToolOutcome, ToolResult } from './tool.ts';
import { showsResult } from '../runs/reports/content-rule.ts';
import { metrics } from '../../platform/telemetry/metrics.ts';
import { newId } from '../../platform/ids.ts';
import { z } from 'zod';
import { unknownArguments, withoutUnused } from './arguments.ts';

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


export function telemetry(next: Handler<Request>): Handler<Request> {
  return (call) => {
    const tool = nameOf(call);
    const span = call.recorder.trace.current.child(`execute_tool ${tool}`, {
      'langfuse.observation.type': 'tool',
      'gen_ai.operation.name': 'execute_tool',
      'gen_ai.tool.name': tool,
      'gen_ai.tool.call.id': call.id,
    });
    span.content('input', () => call.input);
    return watch(next(call), (status, result) => {
      span.content('output', () => (result && showsResult(call.recorder.trace.level, result) ? result.text : null));
      span.end(status === 'ok' || status === 'waiting' ? undefined : status);
      metrics.toolCalls.add(1, { tool, status });
    });
  };
}


/** Puts the call on record, together with the message that made it, before anything runs. */
export function audit(next: Handler<Request>): Handler<Request> {
  return (call) => {
    const { recorder } = call;
    const entry = { id: newId(), action: 'tool_call', target: nameOf(call) };
    const startedAt = Date.now();
    recorder.audit({ ...entry, status: 'started', duration_ms: null });
    return watch(
      recorder.commit().then(() => next(call)),
      (status) => recorder.audit({ ...entry, status, duration_ms: Date.now() - startedAt }),
    );
  };
}


/** Lets through only the agent's own tools, whatever the model asks for. */
export function policy(next: Handler): Handler<Request> {
  return async ({ tool, ...call }) => {
    if (tool) return next({ ...call, tool });
    return refusal(`There is no such tool. You have: ${[...call.offered.keys()].join(', ') || 'none'}.`);
  };
}


export function validation(next: Handler): Handler {
  return async (call) => {
    const parsed = await exact(call.tool.input).safeParseAsync(call.input ?? {});
    if (parsed.success) return next({ ...call, input: parsed.data });
    return refusal(`The arguments are wrong; correct them and call again.\n${z.prettifyError(parsed.error)}`);
  };
}

/** For hango's own tools, a blank argument is absent and an unknown one is a mistake. */
function exact(schema: z.ZodType): z.ZodType {
  if (!(schema instanceof z.ZodObject)) return schema;
  const error = (issue: z.core.$ZodRawIssue): string | undefined =>
    issue.code === 'unrecognized_keys' ? unknownArguments(issue.keys, Object.keys(schema.shape)) : undefined;
  return z.preprocess((input) => withoutUnused(input), z.strictObject(schema.shape, { error }));
}


const DEFAULT_TIMEOUT_MS = 60_000;

/** Ends the wait at the time limit or when the turn aborts, even for a tool that ignores its signal. */
export function timeout(next: Handler): Handler {
  return async (call) => {
    const turn = call.context.signal;
    turn.throwIfAborted();
    const { native, timeoutMs = DEFAULT_TIMEOUT_MS } = call.tool;
    const timedOut = refusal(
      `The tool did not answer within ${timeoutMs / 1000} seconds. It may or may not have taken effect.`,
    );
    const limit = new AbortController();
    const stop = (): void => limit.abort();
    const timer = native ? undefined : setTimeout(stop, timeoutMs);
    turn.addEventListener('abort', stop);
    const stopped = new Promise<ToolOutcome>((resolve, reject) => {
      limit.signal.addEventListener('abort', () => (turn.aborted ? reject(turn.reason) : resolve(timedOut)));
    });
    try {
      return await Promise.race([stopped, next({ ...call, context: { ...call.context, signal: limit.signal } })]);
    } finally {
      clearTimeout(timer);
      turn.removeEventListener('abort', stop);
    }
  };
}
