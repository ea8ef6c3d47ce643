import { throughOutage } from '../../platform/db/database.ts';
import { loadCalls, type StoredCall, storeCall } from './calls.ts';
import type { ToolOutcome, ToolResult } from './tool.ts';
import { marksOf } from '../sessions/provenance.ts';
import { type Handler, type Invocation, refusal } from './chain.ts';

const OUTCOME_LOST = refusal(
  'The server was interrupted during this call, so it may or may not have taken effect. It was not repeated. Check, or ask the person, before you call it again.',
);

const NOT_REPEATED =
  'You made this call before the interruption, so it was not repeated. Make it once more if you do want it run again. Its result was:';

/** Thrown out of a transaction to undo the writes of a tool that then failed. */
class Undo extends Error {
  constructor(readonly outcome: ToolOutcome) {
    super('the tool failed');
  }
}

type CallKey = Pick<StoredCall, 'callId' | 'fingerprint'>;

/**
 * Makes an effect happen once. A call whose id is on record gets the stored outcome. So does a call under a new id
 * that equals one from an earlier attempt, once for each such call: a model that lost its context issues it anew.
 * Any other repeat is deliberate and runs, as does one in a run that has only waited, one that the person has just
 * approved, a question, and a read, whose stored result may be stale. Made anew for each attempt.
 */
export function idempotency(next: Handler): Handler {
  const made = new Map<string, Promise<ToolOutcome>>();
  let earlier: Promise<StoredCall[]> | undefined;
  const reissued = new Set<StoredCall>();

  async function replayOrRun(call: Invocation, key: CallKey): Promise<ToolOutcome> {
    const { db, run, signal } = call.context;
    earlier ??= run.attempt === 1 ? Promise.resolve([]) : throughOutage(signal, () => loadCalls(db, run.id));
    const equal = (await earlier).filter((stored) => stored.fingerprint === key.fingerprint);
    const same = equal.find((stored) => stored.callId === key.callId);
    const { native, effect, asks } = call.tool;
    if (same) return replayOf(same, native);
    // A command that failed may have had its effects all the same.
    const twin = equal.find((stored) => !reissued.has(stored) && (native || !stored.result?.isError));
    // A question stops Claude Code's subagents, so those do start again from nothing.
    const isDeliberate = run.answer?.callId === call.id || !(run.interrupted || native);
    if (!twin || effect === 'none' || asks || isDeliberate) return runOnce(next, call, key);
    reissued.add(twin);
    return replayOf(twin, native || run.paused);
  }

  return (call) => {
    const { fingerprint } = call;
    const id = call.context.callKey;
    const outcome = made.get(id) ?? replayOrRun(call, { callId: call.id, fingerprint });
    made.set(id, outcome);
    return outcome;
  };
}

async function runOnce(next: Handler, call: Invocation, key: CallKey): Promise<ToolOutcome> {
  const { db, run, signal } = call.context;
  const store = (stored: StoredCall): Promise<void> => throughOutage(signal, () => storeCall(db, run, stored));
  if (call.tool.effect === 'outside') await store({ ...key, result: null });
  let outcome: ToolOutcome;
  try {
    if (call.tool.effect === 'database') return await runInTransaction(next, call, key);
    outcome = await (call.tool.effect === 'none' ? throughOutage(signal, () => next(call)) : next(call));
  } catch (error) {
    if (!(error instanceof Undo)) throw error;
    ({ outcome } = error);
  }
  if (outcome !== 'suspended') await store({ ...key, result: outcome });
  return outcome;
}

function runInTransaction(next: Handler, call: Invocation, key: CallKey): Promise<ToolOutcome> {
  const { db, run, signal } = call.context;
  let tried = false;
  return throughOutage(signal, () =>
    db.transaction(async (tx) => {
      // A try that lost its connection may have committed all the same.
      const before = tried ? await loadCalls(tx, run.id) : [];
      const committed = before.find(
        ({ callId, fingerprint }) => callId === key.callId && fingerprint === key.fingerprint,
      );
      if (committed) return outcomeOf(committed);
      tried = true;
      const outcome = await next({ ...call, context: { ...call.context, db: tx } });
      if (outcome === 'suspended') return outcome;
      if (outcome.isError) throw new Undo(outcome);
      await storeCall(tx, run, { ...key, result: outcome });
      return outcome;
    }),
  );
}

/** Commands, and calls after a question, are often repeated on purpose, so the model is told that the result is old. */
function replayOf(stored: StoredCall, mayBeMeant: boolean | undefined): ToolResult {
  if (!mayBeMeant || !stored.result) return outcomeOf(stored);
  return { ...refusal(`${NOT_REPEATED}\n${stored.result.text}`), ...marksOf(stored.result) };
}

export function outcomeOf({ result }: StoredCall): ToolResult {
  return result ?? OUTCOME_LOST;
}
