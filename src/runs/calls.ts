import { type Db, json, sql } from '../db/database.ts';
import { type Fence, fenced, RunLostError } from './leases.ts';
import type { Lane } from './run.ts';
import type { Services } from './services.ts';
import type { ToolResult } from './tool.ts';

/** A tool call on record. `started` without a later state means that its outcome was lost. */
export interface StoredCall {
  callId: string;
  /** A hash of the tool's name and arguments. */
  fingerprint: string;
  status: 'started' | 'waiting' | 'done';
  result: ToolResult | null;
}

/** Oldest first. */
export function loadCalls(db: Db, runId: string): Promise<StoredCall[]> {
  return db.rows(
    sql`select call_id as "callId", fingerprint, status, result from tool_calls where run_id = ${runId} order by seq`,
  );
}

/** Throws `RunLostError` behind the fence, which rolls back the effect if that shares the transaction. */
export async function storeCall(db: Db, run: Fence, call: StoredCall): Promise<void> {
  const stored = await db.rows(sql`
    insert into tool_calls (run_id, call_id, fingerprint, status, result)
    select id, ${call.callId}, ${call.fingerprint}, ${call.status}, ${json(call.result)} from runs
    where ${fenced(run)} for share
    on conflict (run_id, call_id, fingerprint) do update set status = excluded.status, result = excluded.result
    returning run_id`);
  if (stored.length === 0) throw new RunLostError();
}

/** waiting → queued, with the result that the run was waiting for. False if it was not waiting for that call. */
export async function resolveCall(
  { db, bus }: Services,
  runId: string,
  callId: string,
  result: ToolResult,
): Promise<boolean> {
  const [run] = await db.rows<{ lane: Lane }>(sql`
    with run as (
      select id from runs where id = ${runId} and status = 'waiting' for no key update
    ), call as (
      update tool_calls set status = 'done', result = ${json(result)}
      where run_id = (table run) and call_id = ${callId} and status = 'waiting' returning run_id
    )
    update runs set status = 'queued', queued_at = now() where id = (select run_id from call limit 1) returning lane`);
  if (run) db.afterCommit(() => bus.publish('queue', run.lane));
  return run !== undefined;
}
