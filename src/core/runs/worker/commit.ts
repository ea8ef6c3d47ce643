import { type Db, empty, join, json, prepared, type Sql, sql } from '../../../platform/db/database.ts';
import { truncate } from '../../../platform/text/text.ts';
import { type AuditEntry, writeAudit } from '../../accounts/audit.ts';
import { deliver, type Outbox } from '../../outbox/outbox.ts';
import { insertMessages } from '../../sessions/history.ts';
import { type Message, textOf } from '../../sessions/message.ts';
import { deleteNotes } from '../../sessions/notes.ts';
import { advanceHead } from '../../sessions/sessions.ts';
import { recordUsage, type UsageRecord } from '../../usage/records.ts';
import type { Claim } from '../queue/claim.ts';
import { endRun, type RunEnd } from '../queue/end.ts';
import { fenced, RunLostError } from '../queue/fence.ts';
import { LEASE, requeueRun, STOP_CLOCK } from '../queue/leases.ts';
import { suspendRun, type Wait } from '../queue/waiting.ts';
import type { Lane, Run, RunUsage } from '../run.ts';
import type { CommitHook, Position } from '../runtime.ts';
import { insertReports, type Report } from '../stream/events.ts';

/** How an attempt leaves its run. The run's creator is sent the `notice`. */
export type Ending = { notice?: string } & (
  | RunEnd
  | { status: 'waiting'; wait: Wait }
  | { status: 'queued'; lane: Lane; onFallback?: boolean }
);

/** What an attempt has recorded since its last commit. */
export interface Batch {
  reports: Report[];
  lastSeq: number;
  messages: Message[];
  usage: UsageRecord[];
  audit: AuditEntry[];
  /** Where the run and its session stand; null when only events were added. */
  progress: Progress | null;
  ending: Ending | undefined;
}

export interface Progress {
  baseId: string | null;
  position: Position;
  iterations: number;
  usage: RunUsage;
  output: string | null;
  influenced: boolean;
  /** The runtime's own writes. */
  hooks: readonly CommitHook[];
}

/**
 * Stores a batch in one commit; a repeat stores nothing twice. Returns the run if the batch has an ending. Throws
 * `RunLostError`, and stores nothing, if the attempt no longer owns the run.
 */
export async function commitBatch({ db, bus }: Outbox, claim: Claim, batch: Batch): Promise<Run | undefined> {
  const { progress, ending } = batch;
  if (!progress || (!ending && progress.hooks.length === 0)) {
    await writeBatch(db, claim, batch);
    return undefined;
  }
  return db.transaction(async (tx) => {
    await writeBatch(tx, claim, batch);
    for (const write of progress.hooks) await write(tx, progress.position);
    if (!ending) return undefined;
    const outbox = { db: tx, bus };
    const run = await leave(outbox, claim, ending);
    if (ending.notice)
      await deliver(
        outbox,
        { userId: claim.actor.userId, chatId: claim.chatId },
        { type: 'text', text: ending.notice },
      );
    return run;
  });
}

function leave(outbox: Outbox, claim: Claim, ending: Ending): Promise<Run> {
  if (ending.status === 'waiting') return suspendRun(outbox, claim, ending.wait);
  if (ending.status === 'queued') return requeueRun(outbox, claim.id, ending.lane, ending.onFallback);
  return endRun(outbox, claim.id, ending, { isTracedByCaller: true });
}

/**
 * One statement, spliced from each table's own module, so that a commit in mid-answer is atomic without a transaction
 * and takes one round trip. Its first part is the fence: the others write only if that has found the run.
 */
async function writeBatch(db: Db, claim: Claim, batch: Batch): Promise<void> {
  const { progress, messages, reports, audit, usage } = batch;
  const owned = sql`exists (select from run)`;
  const writes = [
    sql`run as (update runs set ${changesToRun(claim, batch)} where ${fenced(claim)} returning id)`,
    progress && sql`session as (${advanceHead(claim.sessionId, progress.position.headId, titleOf(claim), owned)})`,
    messages.length > 0 && sql`messages as (${insertMessages(claim.sessionId, messages, owned)})`,
    claim.notes && sql`notes as (${deleteNotes(messages, owned)})`,
    reports.length > 0 && sql`events as (${insertReports(claim, batch.lastSeq, reports, owned)})`,
    audit.length > 0 && sql`audit as (${writeAudit(claim.actor, audit, owned)})`,
    usage.length > 0 && recordUsage(claim.actor, usage, claim.slot, owned),
  ];
  const [run] = await db.rows(prepared(sql`with ${join(writes.filter((write) => write))} select from run`));
  if (!run) throw new RunLostError();
}

/** Extends a run's `usage` by the cost of its tasks. A run waits for its tasks, so its first attempt has none that have ended. */
const WITH_TASKS = sql`|| (
  select jsonb_strip_nulls(jsonb_build_object('tasks_cost_usd',
    sum((child.usage -> 'cost_usd')::numeric + coalesce((child.usage -> 'tasks_cost_usd')::numeric, 0))))
  from runs child where child.parent_id = runs.id)`;

function changesToRun(claim: Claim, { progress, ending }: Batch): Sql {
  const renewal = sql`lease_until = now() + ${LEASE}`;
  if (!progress) return renewal;
  // The column `paused` is the claim's `isModelUpToDate`. After an interruption, that is true again only once the
  // model has been called.
  const paused = ending?.status === 'waiting' && (claim.isModelUpToDate || progress.iterations !== claim.iterations);
  return sql`inputs = '[]', base_id = ${progress.baseId}, iterations = ${progress.iterations}, output = ${progress.output},
    usage = ${json(progress.usage)}::jsonb ${claim.attempt > 1 ? WITH_TASKS : empty}, influenced = ${progress.influenced},
    ${ending ? sql`paused = ${paused}, ${STOP_CLOCK}` : renewal}`;
}

/** What a deleted run had spent still counts. Otherwise deleting a session in mid-answer would be a way round the budgets. */
export async function billDeleted(db: Db, claim: Claim, usage: UsageRecord[]): Promise<void> {
  const deleted = sql`not exists (select from runs where id = ${claim.id})`;
  await db.rows(sql`with ${recordUsage(claim.actor, usage, claim.slot, deleted)} select`);
}

function titleOf({ inputs }: Claim): string | null {
  return truncate(textOf(inputs[0]?.content ?? []).trimStart(), 80).replace(/\s+/g, ' ') || null;
}
