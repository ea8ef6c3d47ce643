import { type Agent, SUBSCRIPTION } from '../../core/agents/agent.ts';
import { agentJson } from '../../core/agents/agents.ts';
import type { Position, Turn } from '../../core/runs/runtime.ts';
import { roundUsd } from '../../core/usage/prices.ts';
import { type Db, empty, sql } from '../../platform/db/database.ts';
import { addApiEquivalent } from './account/store.ts';

/** What the CLI's own session holds of one of hango's. */
export interface CliState {
  cliSessionId: string;
  /** The last message that it holds. */
  headId: string | null;
  /** The run that it was in the middle of. */
  openRunId: string | null;
}

/** The JSON of a `CliState`, from a row of `cli_sessions` named `c`. */
const STATE = sql`json_build_object('cliSessionId', c.cli_session_id, 'headId', c.head_id, 'openRunId', c.open_run_id)`;

/** No run is under way in session `s`. */
const AT_REST = sql`not exists (select from runs where runs.session_id = s.id and runs.finished_at is null and runs.attempt > 0)`;

export async function readCliState(db: Db, sessionId: string): Promise<CliState | null> {
  const [row] = await db.rows<{ state: CliState }>(
    sql`select ${STATE} as state from cli_sessions c where c.session_id = ${sessionId}`,
  );
  return row?.state ?? null;
}

/** After a restore, the CLI's transcripts may hold turns that the log no longer has. */
export async function forgetCliSessions(db: Db): Promise<void> {
  await db.rows(sql`delete from cli_sessions`);
}

/** Stores a turn's `CliState` and its value with the run's own commits, so that no crash can leave them out of step. */
export class StateWriter {
  /** Undefined until the CLI has been sent a prompt, and the stored state stays true until then. */
  #cliSessionId: string | null | undefined;
  #apiEquivalentUsd = 0;

  constructor(
    private readonly turn: Pick<Turn, 'sessionId' | 'runId' | 'recorder'>,
    private readonly ownerId: string,
  ) {}

  /** Says which CLI session holds the log from now on, or that none does. */
  heldBy(cliSessionId: string | null): void {
    if (this.#cliSessionId === undefined) this.turn.recorder.onCommit((tx, position) => this.#write(tx, position));
    this.#cliSessionId = cliSessionId;
  }

  addApiEquivalent(usd: number): void {
    this.#apiEquivalentUsd += usd;
  }

  async #write(tx: Db, { headId, run }: Position): Promise<void> {
    const { sessionId, runId } = this.turn;
    if (run !== 'running' && this.#apiEquivalentUsd > 0)
      await addApiEquivalent(tx, this.ownerId, roundUsd(this.#apiEquivalentUsd));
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

export interface RestingSession {
  sessionId: string;
  /** Null for a session without history. */
  cliState: CliState | null;
  agent: Agent;
}

/** One of the owner's sessions on the subscription, by default the latest, if its next run can start or resume a CLI session. */
export async function restingSession(db: Db, ownerId: string, id?: string): Promise<RestingSession | undefined> {
  const [session] = await db.rows<RestingSession>(sql`
    select s.id as "sessionId", s.agent, case when c.session_id is not null then ${STATE} end as "cliState"
    from (
      select sessions.id, sessions.head_id, ${agentJson} as agent from sessions join agents a on a.id = sessions.agent_id
      where sessions.space_id = ${ownerId} and a.provider = ${SUBSCRIPTION} and a.created_by = ${ownerId} and a.deleted_at is null
        ${id ? sql`and sessions.id = ${id}` : empty}
      order by sessions.updated_at desc limit 1) s
      left join cli_sessions c on c.session_id = s.id
    where s.head_id is not distinct from c.head_id and ${AT_REST}`);
  return session;
}

export interface ForkSource {
  sessionId: string;
  cliState: CliState;
}

/** The session that this one was forked from, if the CLI holds something of it that no run is changing. */
export async function forkSource(db: Db, forkId: string): Promise<ForkSource | undefined> {
  const [source] = await db.rows<ForkSource>(sql`
    select s.id as "sessionId", ${STATE} as "cliState"
    from sessions fork join sessions s on s.id = fork.forked_from join cli_sessions c on c.session_id = s.id
    where fork.id = ${forkId} and ${AT_REST}`);
  return source;
}
