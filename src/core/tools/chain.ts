import { z } from 'zod';
import { isOutage, throughOutage } from '../../platform/db/database.ts';
import { HangoError } from '../../platform/errors.ts';
import { newId } from '../../platform/ids.ts';
import { metrics } from '../../platform/telemetry/metrics.ts';
import { RunLostError } from '../runs/queue/fence.ts';
import { showsResult } from '../runs/reports/content-rule.ts';
import { approval } from './approval.ts';
import { exact } from './arguments.ts';
import { idempotency } from './idempotency.ts';
import { contextOf, type Handler, type Invocation, suspend } from './invocation.ts';
import { paging, withFilesHandled } from './results.ts';
import { errorResult, type Tool, type ToolOutcome, type ToolResult } from './tool.ts';

const DEFAULT_TIMEOUT_MS = 60_000;

/** Until `policy` has seen it, a call may name a tool that the agent does not have. */
type Unchecked = Handler<Tool | undefined>;

/** The tool chain, outermost first. No tool runs but through it, on either runtime. Each attempt makes its own. */
export function chain(): Unchecked {
  return telemetry(audit(policy(validation(approval(preparation(idempotency(timeout(paging(execute)))))))));
}

function telemetry(next: Unchecked): Unchecked {
  return (call) => {
    const {
      name: tool,
      recorder: { trace },
    } = call;
    const span = trace.current.child(`execute_tool ${tool}`, {
      'langfuse.observation.type': 'tool',
      'gen_ai.operation.name': 'execute_tool',
      'gen_ai.tool.name': tool,
      'gen_ai.tool.call.id': call.id,
    });
    span.content('input', () => call.input);
    return watch(next(call), (status, result) => {
      span.content('output', () => (result && showsResult(trace.level, result) ? result.text : null));
      span.end(status === 'ok' || status === 'waiting' ? undefined : status);
      metrics.toolCalls.add(1, { tool, status });
    });
  };
}

/** Stores the call's audit row, together with the message that made it, before anything runs. */
function audit(next: Unchecked): Unchecked {
  return (call) => {
    const { recorder } = call;
    const entry = { id: newId(), action: 'tool_call', target: call.name };
    const startedAt = Date.now();
    recorder.audit({ ...entry, status: 'started', duration_ms: null });
    return watch(
      recorder.commit().then(() => next(call)),
      (status) => recorder.audit({ ...entry, status, duration_ms: Date.now() - startedAt }),
    );
  };
}

/** Tells `ended` how the call went, also when it was interrupted. */
async function watch(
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

/** Stops a call that the person has denied, and one of a tool that the agent does not have. */
function policy(next: Handler): Unchecked {
  return async ({ tool, ...call }) => {
    if (call.decision.action === 'deny') return call.decision.result;
    if (tool) return next({ ...call, tool });
    return errorResult(`There is no such tool. You have: ${[...call.offered.keys()].join(', ') || 'none'}.`);
  };
}

function validation(next: Handler): Handler {
  return async (call) => {
    const parsed = await exact(call.tool.input).safeParseAsync(call.input ?? {});
    if (parsed.success) return next({ ...call, input: parsed.data });
    return errorResult(`The arguments are wrong; correct them and call again.\n${z.prettifyError(parsed.error)}`);
  };
}

/** Runs a tool's `prepare`, unless the call has its result already. */
function preparation(next: Handler): Handler {
  return async (call) => {
    const { tool, signal, decision } = call;
    if (!tool.prepare || decision.action !== 'run') return next(call);
    let input: unknown;
    try {
      input = await throughOutage(signal, async () => tool.prepare?.(call.input, contextOf(call)));
    } catch (error) {
      return resultOfError(call, error);
    }
    return next({ ...call, input });
  };
}

/** Ends the wait at the time limit or when the turn aborts, even for a tool that ignores its signal. */
function timeout(next: Handler): Handler {
  return async (call) => {
    const turn = call.signal;
    turn.throwIfAborted();
    const { native, timeoutMs = DEFAULT_TIMEOUT_MS } = call.tool;
    const timedOut = errorResult(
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
      return await Promise.race([stopped, next({ ...call, signal: limit.signal })]);
    } finally {
      clearTimeout(timer);
      turn.removeEventListener('abort', stop);
    }
  };
}

async function execute(call: Invocation): Promise<ToolOutcome> {
  try {
    const output = await call.tool.run(call.input, contextOf(call));
    if (typeof output === 'string') return { text: output, isError: false };
    return 'waitsFor' in output ? suspend(call, output) : await withFilesHandled(call, output);
  } catch (error) {
    return resultOfError(call, error);
  }
}

/** What the model is told of an error that a tool threw. One that ends or repeats the call is thrown on. */
function resultOfError({ tool, signal, services }: Invocation, err: unknown): ToolResult {
  if (err instanceof HangoError) return errorResult(err.message);
  if (signal.aborted || err instanceof RunLostError || (tool.effect !== 'outside' && isOutage(err))) throw err;
  services.log.error({ err, tool: tool.name }, 'a tool threw');
  return errorResult('The tool failed because of a fault in the server. Tell the person that it did not work.');
}
