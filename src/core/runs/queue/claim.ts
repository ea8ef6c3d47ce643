import { isUniqueViolation, prepared, sql } from '../../../platform/db/database.ts';
import { type Actor, actorJson } from '../../accounts/actor.ts';
import type { Agent } from '../../agents/agent.ts';
import { agentJson, agentVisible } from '../../agents/agents.ts';
import { notesJson, type PendingNote } from '../../sessions/notes.ts';
import { type Budget, budgetJson } from '../../usage/budget.ts';
import type { Lane, Origin, RunKind, RunUsage } from '../run.ts';
import type { Services } from '../services.ts';
import type { Input } from './create.ts';
import type { Fence } from './fence.ts';
import { LEASE, MUST_STOP } from './leases.ts';
import type { QuestionAnswer } from './waiting.ts';

/** A run that this node has claimed, with all that one attempt at it needs to start. */
export interface Claim extends Fence {
  lane: Lane;
  /** Its place in the lane. No two running runs have the same. */
  slot: number;
  origin: Origin;
  kind: RunKind;
  /** The run's creator, in the run's space. */
  actor: Actor;
  agent: Agent;
  /** False if the agent has been deleted or made private since the run was accepted. */
  agentVisible: boolean;
  /** The subscription was at its limit, and `agent` has the provider and model of its fallback. */
  onFallback: boolean;
  budget: Budget;
  chatId: string | null;
  /** For a task: the run that started it. */
  parentId: string | null;
  /** How many tasks or messages between sessions lie between a person and this run. */
  depth: number;
  /** There is nobody to answer a question. */
  unattended: boolean;
  cancelRequested: boolean;

  sessionId: string;
  headId: string | null;
  /** The session serves this one run. */
  throwaway: boolean;
  /** The scratch space in which tools act, in place of the actor's. */
  sandboxId: string | null;
  /** What hango has said by itself since the session's last run. */
  notes: PendingNote[] | null;
  /** Empty once an earlier attempt has put them in the history. */
  inputs: Input[];

  // What earlier attempts have left.
  /** The last message before the run's own. */
  baseId: string | null;
  answer: QuestionAnswer | null;
  /** The runs that it last waited for, which have ended. */
  awaitedRuns: string[] | null;
  /** The model knows all that the run has done, because the last attempt ended in a wait and not in an interruption. */
  isModelUpToDate: boolean;
  /** Some attempt, not only the last, was cut off or moved to the other lane. The model may repeat a call that has run. */
  wasEverInterrupted: boolean;
  /** Someone else has had a say in the prompt. */
  influenced: boolean;
  elapsedMs: number;
  iterations: number;
  usage: RunUsage;
  output: string | null;

  queuedMs: number;
  traceId: string;
  parentSpanId: string | null;
}

/**
 * queued → running, for as many runs as the lane has free slots, in the order of rounds.
 * A session's runs start in the order in which they were accepted, and only when none of the others has started. Nodes
 * that claim at once may pick the same slot or session; a unique index then refuses one of them, and it tries again.
 */
export async function takeRuns(services: Services, lane: Lane, cap: number): Promise<Fence[]> {
  try {
    return await services.db.rows<Fence>(
      prepared(sql`
      with free as (
        select array(
          select generate_series(0, ${cap} - 1)
          except select runs.slot from runs where runs.status = 'running' and runs.lane = ${lane}) as slots
      ), due as (
        select r.id, r.attempt from runs r
        where r.status = 'queued' and r.lane = ${lane} and (r.attempt > 0 or not exists (
          select from runs other
          where other.session_id = r.session_id and other.finished_at is null and (other.seq < r.seq or other.attempt > 0)))
        order by r.round, r.seq
        limit (select greatest(0, ${cap} - count(*)) from runs where runs.status = 'running' and runs.lane = ${lane})
        for no key update skip locked
      ), numbered as (
        select due.id, due.attempt, row_number() over () as position from due
      )
      update runs set status = 'running', attempt = runs.attempt + 1, slot = free.slots[numbered.position],
        node_id = ${services.bus.nodeId}, claimed_at = now(), lease_until = now() + ${LEASE}
      from numbered, free where runs.id = numbered.id and runs.attempt = numbered.attempt
      returning runs.id, runs.attempt`),
    );
  } catch (error) {
    if (isUniqueViolation(error)) return takeRuns(services, lane, cap);
    throw error;
  }
}

/** The fragments bring the actor, agent, notes and budget along, which saves four round trips before the first token. */
export async function loadRuns({ db, config }: Services, taken: Fence[]): Promise<Claim[]> {
  const rows = await db.rows<Claim & { sessionModel: Partial<Agent> | null }>(
    prepared(sql`
    select runs.id, runs.attempt, runs.lane, runs.slot, runs.origin, runs.kind, runs.chat_id as "chatId",
      runs.parent_id as "parentId", runs.depth, runs.on_fallback as "onFallback", runs.inputs, runs.base_id as "baseId",
      runs.answer, runs.awaited_runs as "awaitedRuns", runs.paused as "isModelUpToDate",
      runs.interrupted as "wasEverInterrupted", runs.influenced, runs.elapsed_ms as "elapsedMs", runs.iterations,
      runs.usage, runs.output, runs.trace_id as "traceId", runs.parent_span_id as "parentSpanId",
      greatest(0, extract(epoch from now() - runs.queued_at) * 1000) as "queuedMs",
      s.id as "sessionId", s.head_id as "headId", s.throwaway, s.sandbox_id as "sandboxId", s.model as "sessionModel",
      s.throwaway or (runs.origin in ('parent', 'wakeup', 'peer') and runs.answer is null
        and not exists (select from chats where chats.id = runs.chat_id and chats.session_id = s.id)) as unattended,
      ${MUST_STOP} as "cancelRequested",
      ${actorJson(sql`runs.space_id`)} as actor,
      ${agentJson} as agent,
      ${agentVisible(sql`runs.tenant_id`, sql`runs.space_id`)} is true as "agentVisible",
      ${notesJson(sql`s.id`)} as notes,
      ${budgetJson(sql`runs.tenant_id`, sql`runs.created_by`, config.monthlyBudgetUsd)} as budget
    from runs
      join sessions s on s.id = runs.session_id
      join agents a on a.id = s.agent_id
      join users u on u.id = runs.created_by
    -- The subquery hides the number of ids. Otherwise PostgreSQL would plan this again for each call.
    where runs.id = any((select ${taken.map(({ id }) => id)}::uuid[])::uuid[]) and runs.status = 'running'`),
  );
  // A node that froze between the two statements may have lost a run to a later attempt.
  const held = rows.filter((row) => taken.some(({ id, attempt }) => id === row.id && attempt === row.attempt));
  return held.map(({ sessionModel, ...claim }) => {
    const fallback = claim.onFallback && claim.agent.subscription?.fallback;
    return { ...claim, agent: { ...claim.agent, ...(fallback ? { ...fallback, subscription: null } : sessionModel) } };
  });
}
