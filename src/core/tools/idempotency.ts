import { type Db, json, sql, throughOutage } from '../../platform/db/database.ts';
import { sha256 } from '../../platform/ids.ts';
import { type Fence, fenced, RunLostError } from '../runs/queue/fence.ts';
import { prunableRuns } from '../runs/run.ts';
import type { ToolCallBlock } from '../sessions/message.ts';
import type { Handler, Invocation } from './invocation.ts';
import { outcomeOf, type StoredCall } from './resume.ts';
import type { ToolOutcome, ToolResult } from './tool.ts';

/** Thrown out of a transaction to undo the writes of a tool that then failed. */
class Undo extends Error {
  constructor(readonly result: ToolResult) {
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
    // The files were rolled back too.
    outcome = { ...error.result, files: undefined };
  }
  if (outcome !== 'suspended') await store(outcome);
  return outcome;
}

function runInTransaction(next: Handler, call: Invocation): Promise<ToolOutcome> {
  const { id: callId, fingerprint, services, claim, signal } = call;
  let isRetry = false;
  return throughOutage(signal, () =>
    services.db.transaction(async (tx) => {
      // Deleting a session locks its run first. A tool that wrote to the session before this could deadlock with that.
      await tx.rows(sql`select from runs where id = ${claim.id} for key share`);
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

/** Equal for calls of one tool with equal arguments, in whatever order those are written. */
export function fingerprintOf({ name, input }: Pick<ToolCallBlock, 'name' | 'input'>): string {
  return sha256(JSON.stringify([name, input ?? {}], sortKeys)).toString('base64url');
}

function sortKeys(_key: string, value: unknown): unknown {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** Oldest first. */
export function loadCalls(db: Db, runId: string): Promise<StoredCall[]> {
  return db.rows(
    sql`select call_id as "callId", fingerprint, result from tool_calls where run_id = ${runId} order by seq`,
  );
}

/** Throws `RunLostError` if the attempt has lost its run. That rolls back an effect in the same transaction. */
async function storeCall(db: Db, run: Fence, call: StoredCall): Promise<void> {
  const stored = await db.rows(sql`
    insert into tool_calls (run_id, call_id, fingerprint, result)
    select id, ${call.callId}, ${call.fingerprint}, ${json(call.result)} from runs
    where ${fenced(run)} for share
    on conflict (run_id, call_id, fingerprint) do update set result = excluded.result
    returning run_id`);
  if (stored.length === 0) throw new RunLostError();
}

/** Deletes one batch of the calls of runs that ended long ago, and returns whether there were any. */
export async function pruneCalls(db: Db): Promise<boolean> {
  const deleted = await db.rows(
    sql`delete from tool_calls where run_id = any(${prunableRuns('tool_calls')}) returning 1`,
  );
  return deleted.length > 0;
}
