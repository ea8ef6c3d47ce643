import { type AuditEntry, writeAudit } from '../../accounts/audit.ts';
import type { Failure } from '../../../platform/errors.ts';
import { truncate } from '../../../platform/text/text.ts';
import { type Db, empty, join, json, type Sql, sql } from '../../../platform/db/database.ts';
import { deliver, type Outbox } from '../../outbox/outbox.ts';
import { insertMessages } from '../../sessions/history.ts';
import { type Message, textOf } from '../../sessions/message.ts';
import { deleteNotes } from '../../sessions/notes.ts';
import type { CliState } from '../../sessions/sessions.ts';
import { roundUsd } from '../../usage/prices.ts';
import { recordUsage, type UsageRecord } from '../../usage/records.ts';
import { addApiEquivalent } from '../../../runtimes/claude-cli/subscription.ts';
import type { Claim } from '../queue/claim.ts';
import { insertReports, type Report } from '../stream/events.ts';
import { fenced, LEASE, RunLostError, STOP_CLOCK } from '../queue/leases.ts';
import type { PendingQuestion } from '../queue/questions.ts';
import { type Lane, RUN, type Run, type RunUsage } from '../run.ts';

/** The ways out of `running` that an attempt takes itself. The run's creator is sent the `notice`. */
export type Ending = { notice?: string } & (
  | { status: 'succeeded' | 'cancelled'; stopReason: string }
  | { status: 'failed'; stopReason: string; error: Failure }
  | { status: 'waiting'; question: PendingQuestion | null }
  | { status: 'queued'; lane: Lane; onFallback?: boolean }
);

/** Adds to a run's usage. A run waits for its tasks, so its first attempt has none that have ended. */
const WITH_TASKS = sql`|| (
  select jsonb_strip_nulls(jsonb_build_object('tasks_cost_usd',
    sum((usage -> 'cost_usd')::numeric + coalesce((usage -> 'tasks_cost_usd')::numeric, 0))))
  from runs child where child.parent_id = runs.id)`;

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
  headId: string | null;
  cliState: CliState | null;
  iterations: number;
  usage: RunUsage;
  output: string | null;
  influenced: boolean;
}

/**
 * Stores a batch in one commit, behind the fence; storing it twice does no harm. Returns the run when the
 * batch has an ending. Throws `RunLostError` if the attempt no longer owns the run.
 */
export function commitBatch({ db, bus }: Outbox, claim: Claim, batch: Batch): Promise<Run | undefined> {
  const text = batch.ending?.notice;
  if (!text) return writeBatch(db, claim, batch);
  return db.transaction(async (tx) => {
    const run = await writeBatch(tx, claim, batch);
    await deliver({ db: tx, bus }, { userId: claim.actor.userId, chatId: claim.chatId }, { type: 'text', text });
    return run;
  });
}

async function writeBatch(db: Db, claim: Claim, batch: Batch): Promise<Run | undefined> {
  const { progress, ending } = batch;
  const owned = sql`exists (select from run)`;
  // An attempt has one ending, so its share is added once.
  const { api_equivalent_cost_usd: before = 0 } = claim.usage;
  const worth = ending ? roundUsd((progress?.usage.api_equivalent_cost_usd ?? before) - before) : 0;
  const changes = [
    ending &&
      sql`paused = ${ending.status === 'waiting' && (claim.paused || progress?.iterations !== claim.iterations)}`,
    ending ? endingChanges(ending) : sql`lease_until = now() + ${LEASE}`,
    progress &&
      sql`inputs = '[]', base_id = ${progress.baseId}, iterations = ${progress.iterations},
        usage = ${json(progress.usage)}::jsonb ${claim.attempt > 1 ? WITH_TASKS : empty}, output = ${progress.output},
        influenced = ${progress.influenced}`,
  ];
  const writes = [
    sql`run as (update runs set ${present(changes)} where ${fenced(claim)} returning ${ending ? RUN : sql`id`})`,
    progress &&
      sql`session as (update sessions set head_id = ${progress.headId}, cli_state = ${json(progress.cliState)},
        title = coalesce(title, ${titleOf(claim)}), updated_at = now() where id = ${claim.sessionId} and ${owned})`,
    batch.messages.length > 0 && sql`messages as (${insertMessages(claim.sessionId, batch.messages, owned)})`,
    claim.notes &&
      sql`notes as (${deleteNotes(
        batch.messages.map(({ id }) => id),
        owned,
      )})`,
    batch.reports.length > 0 && sql`events as (${insertReports(claim, batch.lastSeq, batch.reports, owned)})`,
    batch.audit.length > 0 && sql`audit as (${writeAudit(claim.actor, batch.audit, owned)})`,
    batch.usage.length > 0 && recordUsage(claim.actor, batch.usage, claim.slot, owned),
    worth > 0 && sql`worth as (${addApiEquivalent(claim.actor.userId, worth, owned)})`,
  ];
  const [run] = await db.rows<Run>(sql`with ${present(writes)} select * from run`);
  if (!run) throw new RunLostError();
  return ending && run;
}

/** What a deleted run had spent still counts, or deleting a session in mid-answer would be a way round the budgets. */
export async function billDeleted(db: Db, claim: Claim, usage: UsageRecord[]): Promise<void> {
  const deleted = sql`not exists (select from runs where id = ${claim.id})`;
  await db.rows(sql`with ${recordUsage(claim.actor, usage, claim.slot, deleted)} select`);
}

function titleOf({ inputs }: Claim): string | null {
  return truncate(textOf(inputs[0]?.content ?? []).trimStart(), 80).replace(/\s+/g, ' ') || null;
}

function endingChanges(ending: Ending): Sql {
  switch (ending.status) {
    case 'queued':
      return sql`${STOP_CLOCK}, status = 'queued', interrupted = true, queued_at = now(), lane = ${ending.lane},
        on_fallback = on_fallback or ${ending.onFallback ?? false}`;
    case 'waiting':
      // A cancel that came too late for this attempt is left to the next, or the run would wait for ever.
      return sql`${STOP_CLOCK}, status = case when cancel_requested then 'queued' else 'waiting' end,
        question = ${json(ending.question)}`;
    case 'cancelled':
      // Whoever cancelled has left the reason.
      return sql`${STOP_CLOCK}, status = 'cancelled', stop_reason = coalesce(stop_reason, ${ending.stopReason}), finished_at = now()`;
    default:
      return sql`${STOP_CLOCK}, status = ${ending.status}, stop_reason = ${ending.stopReason}, finished_at = now()
        ${ending.status === 'failed' ? sql`, error = ${json(ending.error)}` : empty}`;
  }
}

function present(parts: (Sql | false | null | undefined)[]): Sql {
  return join(parts.filter((part) => part));
}
