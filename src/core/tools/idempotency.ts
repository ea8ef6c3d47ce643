import { throughOutage } from '../../platform/db/database.ts';
import { loadCalls, storeCall } from './calls.ts';
import type { Handler, Invocation } from './invocation.ts';
import { outcomeOf } from './resume.ts';
import type { ToolOutcome, ToolResult } from './tool.ts';

/** Thrown out of a transaction to undo the writes of a tool that then failed. */
class Undo extends Error {
  constructor(readonly outcome: ToolOutcome) {
    super('the tool failed');
  }
}

/** Makes an effect happen once. It stores each call's result, and replays one where `decide` has said so. */
export function idempotency(next: Handler): Handler {
  // A runtime can send the same call twice within one attempt.
  const made = new Map<string, Promise<ToolOutcome>>();
  return async (call) => {
    if (call.decision.action !== 'run') return call.decision.result;
    const key = `${call.fingerprint} ${call.id}`;
    const outcome = made.get(key) ?? runOnce(next, call);
    made.set(key, outcome);
    return outcome;
  };
}

async function runOnce(next: Handler, call: Invocation): Promise<ToolOutcome> {
  const { id: callId, fingerprint, tool, services, claim, signal } = call;
  const store = (result: ToolResult | null): Promise<void> =>
    throughOutage(signal, () => storeCall(services.db, claim, { callId, fingerprint, result }));
  // If the node dies during the call, this row tells the next attempt that the outcome is unknown.
  if (tool.effect === 'outside') await store(null);
  let outcome: ToolOutcome;
  try {
    if (tool.effect === 'database') return await runInTransaction(next, call);
    outcome = await (tool.effect === 'none' ? throughOutage(signal, () => next(call)) : next(call));
  } catch (error) {
    if (!(error instanceof Undo)) throw error;
    ({ outcome } = error);
  }
  if (outcome !== 'suspended') await store(outcome);
  return outcome;
}

function runInTransaction(next: Handler, call: Invocation): Promise<ToolOutcome> {
  const { id: callId, fingerprint, services, claim, signal } = call;
  let isRetry = false;
  return throughOutage(signal, () =>
    services.db.transaction(async (tx) => {
      // If the connection broke during the commit, the try before this one may have succeeded.
      const stored = isRetry ? await loadCalls(tx, claim.id) : [];
      const committed = stored.find((each) => each.callId === callId && each.fingerprint === fingerprint);
      if (committed) return outcomeOf(committed);
      isRetry = true;
      const outcome = await next({ ...call, services: { ...services, db: tx } });
      if (outcome === 'suspended') return outcome;
      if (outcome.isError) throw new Undo(outcome);
      await storeCall(tx, claim, { callId, fingerprint, result: outcome });
      return outcome;
    }),
  );
}
