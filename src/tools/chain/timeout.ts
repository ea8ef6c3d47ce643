import type { ToolOutcome } from '../../runs/tool.ts';
import { type Handler, refusal } from './middleware.ts';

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
