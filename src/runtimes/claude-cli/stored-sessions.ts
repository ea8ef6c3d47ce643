import { type Agent, SUBSCRIPTION } from '../../core/agents/agent.ts';
import { agentJson } from '../../core/agents/agents.ts';
import type { Position, Turn } from '../../core/runs/runtime.ts';
import { roundUsd } from '../../core/usage/prices.ts';
import { type Db, empty, sql } from '../../platform/db/database.ts';
import { addApiEquivalent } from './account/store.ts';

/** Claude Code keeps its own copy of a conversation, a "CLI session". This says how much of hango's log that copy has. */
export interface CliState {
  sessionId: string;
  cliSessionId: string;
  /** The last message that the copy has. */
  headId: string | null;
  /** The run that Claude Code was in the middle of, if any. */
  openRunId: string | null;
}

const CLI_STATE = sql`cli_sessions.session_id as "sessionId", cli_sessions.cli_session_id as "cliSessionId",
  cli_sessions.head_id as "headId", cli_sessions.open_run_id as "openRunId"`;

export async function readCliState(db: Db, sessionId: string): Promise<CliState | null> {
  const [state] = await db.rows<CliState>(sql`select ${CLI_STATE} from cli_sessions where session_id = ${sessionId}`);
  return state ?? null;
}

/** The state of the session that this one was forked from, unless a run there has begun and may be changing it. */
export async function readForkSource(db: Db, forkId: string): Promise<CliState | undefined> {
  const [source] = await db.rows<CliState>(sql`
    select ${CLI_STATE} from sessions fork join cli_sessions on cli_sessions.session_id = fork.forked_from
    where fork.id = ${forkId} and not exists (
      select from runs where runs.session_id = fork.forked_from and runs.finished_at is null and runs.attempt > 0)`);
  return source;
}

/**
 * One of the owner's sessions on the subscription, by default the latest. Gives it only if no run there has begun,
 * and it is either empty or Claude Code has its whole history, so that the next run needs no rebuild.
 */
export async function findIdleSession(db: Db, ownerId: string, id?: string): Promise<IdleSession | undefined> {
  const [session] = await db.rows<IdleSession>(sql`
    with latest as (
      select sessions.id, sessions.head_id, ${agentJson} as agent from sessions join agents a on a.id = sessions.agent_id
      where sessions.space_id = ${ownerId} and a.provider = ${SUBSCRIPTION} and a.created_by = ${ownerId} and a.deleted_at is null
        ${id ? sql`and sessions.id = ${id}` : empty}
      order by sessions.updated_at desc limit 1)
    select latest.id as "sessionId", latest.agent from latest left join cli_sessions on cli_sessions.session_id = latest.id
    where latest.head_id is not distinct from cli_sessions.head_id and not exists (
      select from runs where runs.session_id = latest.id and runs.finished_at is null and runs.attempt > 0)`);
  return session;
}

type IdleSession = { sessionId: string; agent: Agent };

/** After a restore, the CLI's transcripts may hold turns that the log no longer has. */
export async function forgetCliSessions(db: Db): Promise<void> {
  await db.rows(sql`delete from cli_sessions`);
}

/** Stores a turn's `CliState` and cost inside the run's own commits, so that a crash cannot leave them at odds with the log. */
export class StateWriter {
  /** What the turn would have cost on the API. It joins the month's total with the attempt's last commit. */
  apiEquivalentUsd = 0;
  /** Undefined until the CLI has been sent a prompt. Until then the stored state is still true, and is left alone. */
  #cliSessionId: string | null | undefined;

  constructor(
    private readonly turn: Pick<Turn, 'sessionId' | 'runId' | 'recorder'>,
    private readonly ownerId: string,
  ) {}

  /** Says which CLI session has the same history as the log from now on, or that none has. */
  setCliSession(cliSessionId: string | null): void {
    if (this.#cliSessionId === undefined) this.turn.recorder.onCommit((tx, position) => this.#write(tx, position));
    this.#cliSessionId = cliSessionId;
  }

  async #write(tx: Db, { headId, run }: Position): Promise<void> {
    const { sessionId, runId } = this.turn;
    if (run !== 'running' && this.apiEquivalentUsd > 0)
      await addApiEquivalent(tx, this.ownerId, roundUsd(this.apiEquivalentUsd));
    if (!this.#cliSessionId || run === 'withdrawn') {
      await tx.rows(sql`delete from cli_sessions where session_id = ${sessionId}`);
      return;
    }
    await tx.rows(sql`
      insert into cli_sessions (session_id, cli_session_id, head_id, open_run_id)
      values (${sessionId}, ${this.#cliSessionId}, ${headId}, ${run === 'ended' ? null : runId})
      on conflict (session_id) do update
        set cli_session_id = excluded.cli_session_id, head_id = excluded.head_id, open_run_id = excluded.open_run_id`);
  }
}
