import { type Actor, actorJson } from '../../accounts/actor.ts';
import type { Agent } from '../../agents/agent.ts';
import { agentJson, agentVisible } from '../../agents/agents.ts';
import { isUniqueViolation, sql } from '../../../platform/db/database.ts';
import { HAS_MEMORIES } from '../../../features/memory/memories.ts';
import { notesJson, type PendingNote } from '../../sessions/notes.ts';
import type { CliState } from '../../sessions/sessions.ts';
import { type Budget, budgetJson } from '../../usage/budget.ts';
import type { Input } from './create.ts';
import { LEASE, MUST_STOP } from './leases.ts';
import type { Answer } from './questions.ts';
import type { Lane, Origin, RunKind, RunUsage } from '../run.ts';
import type { Services } from '../services.ts';

/** One attempt at a run, with all that it needs to start. */
export interface Claim {
  id: string;
  attempt: number;
  lane: Lane;
  slot: number;
  origin: Origin;
  kind: RunKind;
  chatId: string | null;
  parentId: string | null;
  /** There is nobody to answer a question. */
  unattended: boolean;
  /** Its session serves this one run. */
  throwaway: boolean;
  depth: number;
  notes: PendingNote[] | null;
  hasMemories: boolean;
  answer: Answer | null;
  /** It resumes from a wait, not from an interruption, so the model has lost nothing. */
  paused: boolean;
  /** Some earlier attempt was cut off. */
  interrupted: boolean;
  /** The subscription was at its limit, and `agent` has the provider and model of its fallback. */
  onFallback: boolean;
  sessionId: string;
  headId: string | null;
  cliState: CliState | null;
  actor: Actor;
  /** The scratch space in which tools act, in place of the actor's. */
  sandboxId: string | null;
  agent: Agent;
  agentVisible: boolean;
  budget: Budget;
  /** Empty once an earlier attempt has put them in the history. */
  inputs: Input[];
  baseId: string | null;
  cancelRequested: boolean;
  elapsedMs: number;
  queuedMs: number;
  iterations: number;
  usage: RunUsage;
  output: string | null;
  /** In an earlier attempt, someone else had a say in the prompt. */
  influenced: boolean;
  traceId: string;
  parentSpanId: string | null;
}

/**
 * queued → running, for as many runs as the lane has free slots: by round, and only a session's oldest. Nodes
 * that claim at once may pick the same slot or session; a unique index then turns one away, and it tries again.
 */
export async function claimRuns(services: Services, lane: Lane, cap: number): Promise<Claim[]> {
  const { db, bus, config } = services;
  try {
    const rows = await db.rows<Claim & { override: Partial<Agent> | null }>(sql`
      with taken as (
        select slot from runs where status = 'running' and lane = ${lane}
      ), next as (
        select id, attempt, row_number() over () as n from (
          select id, attempt from runs r
          where status = 'queued' and lane = ${lane} and (attempt > 0 or (
            seq = (select min(seq) from runs o where o.session_id = r.session_id and finished_at is null)
            and not exists (select from runs o where o.session_id = r.session_id and finished_at is null and attempt > 0)))
          order by round, seq limit (select greatest(0, ${cap} - count(*)) from taken)
          for no key update skip locked) due
      ), free as (
        select array_agg(slot) as slots from generate_series(0, ${cap} - 1) slot where slot not in (table taken)
      ), r as (
        update runs set status = 'running', attempt = runs.attempt + 1, slot = (select slots[n] from free),
          node_id = ${bus.nodeId}, claimed_at = now(), lease_until = now() + ${LEASE}
        from next where runs.id = next.id and runs.attempt = next.attempt
        returning runs.*, ${MUST_STOP} as must_stop
      )
      select r.id, attempt, lane, slot, origin, session_id as "sessionId", head_id as "headId", cli_state as "cliState",
        ${actorJson(sql`r.space_id`)} as actor, sandbox_id as "sandboxId",
        r.parent_id as "parentId", depth, ${notesJson(sql`r.session_id`)} as notes, ${HAS_MEMORIES} as "hasMemories",
        kind, chat_id as "chatId", answer, paused, interrupted, on_fallback as "onFallback",
        ${agentJson} as agent, throwaway,
        throwaway or (origin in ('parent', 'wakeup', 'peer') and answer is null
          and not exists (select from chats where id = r.chat_id and session_id = r.session_id)) as unattended,
        case when on_fallback and a.cli ->> 'fallback' is not null then (a.cli -> 'fallback') || '{"cli": null}'
          else s.model end as override,
        ${agentVisible(sql`r.tenant_id`, sql`r.space_id`)} is true as "agentVisible",
        ${budgetJson(sql`r.tenant_id`, sql`r.created_by`, config.monthlyBudgetUsd)} as budget,
        inputs, base_id as "baseId", must_stop as "cancelRequested", elapsed_ms as "elapsedMs",
        greatest(0, extract(epoch from now() - queued_at) * 1000) as "queuedMs",
        iterations, usage, output, influenced, trace_id as "traceId", parent_span_id as "parentSpanId"
      from r, lateral (select * from sessions where id = r.session_id limit 1) s,
        lateral (select * from agents where id = s.agent_id limit 1) a,
        lateral (select * from users where id = r.created_by limit 1) u`);
    return rows.map(({ override, ...claim }) => ({ ...claim, agent: { ...claim.agent, ...override } }));
  } catch (error) {
    if (isUniqueViolation(error)) return claimRuns(services, lane, cap);
    throw error;
  }
}
