import type { Agent } from '../../core/agents/agent.ts';
import { agentJson } from '../../core/agents/agents.ts';
import { type Db, empty, sql } from '../../platform/db/database.ts';
import type { CliState } from '../../core/sessions/sessions.ts';

export interface RestingSession {
  sessionId: string;
  /** Null for a session without history. */
  cliState: CliState | null;
  agent: Agent;
}

/** No run is under way in session `s`. */
const AT_REST = sql`not exists (select from runs where session_id = s.id and finished_at is null and attempt > 0)`;

/** One of the owner's sessions on the subscription, by default the latest, if its next run can start or resume a CLI session. */
export async function restingSession(db: Db, ownerId: string, id?: string): Promise<RestingSession | undefined> {
  const [session] = await db.rows<RestingSession>(sql`
    select s.id as "sessionId", cli_state as "cliState", agent from (
      select s.id, head_id, cli_state, ${agentJson} as agent from sessions s join agents a on a.id = s.agent_id
      where space_id = ${ownerId} and provider = 'claude_cli' and created_by = ${ownerId} and deleted_at is null
        ${id ? sql`and s.id = ${id}` : empty}
      order by s.updated_at desc limit 1) s
    where head_id is not distinct from (cli_state ->> 'headId')::uuid and ${AT_REST}`);
  return session;
}

export interface ForkSource {
  sessionId: string;
  cliState: CliState;
}

/** The session that this one was forked from, if the CLI holds something of it that no run is changing. */
export async function forkSource(db: Db, forkId: string): Promise<ForkSource | undefined> {
  const [source] = await db.rows<ForkSource>(sql`
    select s.id as "sessionId", s.cli_state as "cliState" from sessions fork join sessions s on s.id = fork.forked_from
    where fork.id = ${forkId} and s.cli_state ->> 'cliSessionId' is not null and ${AT_REST}`);
  return source;
}
