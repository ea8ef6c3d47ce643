import { type Db, json, sql } from '../../platform/db/database.ts';
import { sha256 } from '../../platform/ids.ts';
import { type Fence, fenced, prunableRuns, RunLostError } from '../runs/run.ts';
import type { ToolCallBlock } from '../sessions/message.ts';
import type { ToolResult } from './tool.ts';

export interface StoredCall {
  callId: string;
  fingerprint: string;
  /** Null for a call that has started, and whose outcome is not known. */
  result: ToolResult | null;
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

/** Throws `RunLostError` behind the fence, which rolls back the effect if that shares the transaction. */
export async function storeCall(db: Db, run: Fence, call: StoredCall): Promise<void> {
  const stored = await db.rows(sql`
    insert into tool_calls (run_id, call_id, fingerprint, result)
    select id, ${call.callId}, ${call.fingerprint}, ${json(call.result)} from runs
    where ${fenced(run)} for share
    on conflict (run_id, call_id, fingerprint) do update set result = excluded.result
    returning run_id`);
  if (stored.length === 0) throw new RunLostError();
}

/** Deletes one batch of those of long-finished runs, and returns whether there were any. */
export async function pruneCalls(db: Db): Promise<boolean> {
  return (
    (await db.rows(sql`delete from tool_calls where run_id = any(${prunableRuns('tool_calls')}) returning 1`)).length >
    0
  );
}
