import { type Db, empty, json, one, raw, type Sql, sql } from '../../platform/db/database.ts';
import { type Page, type PageRequest, paged, toPage } from '../../platform/db/page.ts';
import { notFound } from '../../platform/errors.ts';
import { newId } from '../../platform/ids.ts';
import { type Actor, inSpaceOf } from '../accounts/actor.ts';
import { insertSandbox } from '../accounts/spaces.ts';
import { getAgent } from '../agents/agents.ts';

export interface Session {
  id: string;
  agent_id: string;
  head_id: string | null;
  title: string | null;
  sandbox: boolean;
  created_at: Date;
  updated_at: Date;
}

const COLUMNS = raw('id, agent_id, head_id, title, sandbox_id is not null as sandbox, created_at, updated_at');

/** Whether a row of `sessions` is a conversation of its own, and not a task's or a single request's. */
export const LISTED: Sql = sql`(parent_id is null and not throwaway)`;

export function insertSession(actor: Actor, id: string, agentId: string, condition: Sql = sql`true`): Sql {
  return sql`insert into sessions (id, tenant_id, space_id, agent_id)
    select ${id}, ${actor.tenantId}, ${actor.spaceId}, ${agentId} where ${condition} returning ${COLUMNS}`;
}

export async function createSession(db: Db, actor: Actor, agentId: string): Promise<Session> {
  await getAgent(db, actor, agentId);
  return one<Session>(db, insertSession(actor, newId(), agentId));
}

/** A session in the actor's space whose tools act in a scratch space of its own. */
export async function createSandboxSession(db: Db, actor: Actor, agentId: string): Promise<Session> {
  await getAgent(db, actor, agentId);
  const id = newId();
  return one(
    db,
    sql`
    with sandbox as (${insertSandbox(actor, id)})
    insert into sessions (id, tenant_id, space_id, agent_id, sandbox_id)
    values (${id}, ${actor.tenantId}, ${actor.spaceId}, ${agentId}, ${id}) returning ${COLUMNS}`,
  );
}

/** The forks that act in the sandbox made for session `id`, and so cannot outlive it. */
export async function sandboxForks(db: Db, id: string): Promise<string[]> {
  const rows = await db.rows<{ id: string }>(sql`select id from sessions where sandbox_id = ${id} and id <> ${id}`);
  return rows.map((fork) => fork.id);
}

export async function getSession(db: Db, actor: Actor, id: string, lock: Sql = empty): Promise<Session> {
  const [session] = await db.rows<Session>(
    sql`select ${COLUMNS} from sessions s where id = ${id} and ${inSpaceOf(actor, 's')} ${lock}`,
  );
  if (!session) throw notFound('session');
  return session;
}

export async function listSessions(db: Db, actor: Actor, page: PageRequest): Promise<Page<Session>> {
  const query = sql`select ${COLUMNS} from sessions s where ${inSpaceOf(actor, 's')} and ${LISTED} ${paged(page, 'newest')}`;
  return toPage(await db.rows<Session>(query), page);
}

/** Those of `ids` that no longer exist. */
export async function deletedSessions(db: Db, ids: string[]): Promise<string[]> {
  if (ids.length === 0) return [];
  const rows = await db.rows<{ id: string }>(
    sql`select unnest(${ids}::uuid[]) as id except select id from sessions where id = any(${ids})`,
  );
  return rows.map(({ id }) => id);
}

/** Undefined for a task's or a throwaway session. Those are deleted without handing their messages over to a fork. */
export async function insertFork(db: Db, sourceId: string, headId: string | null): Promise<Session | undefined> {
  const [fork] = await db.rows<Session>(sql`
    insert into sessions (id, tenant_id, space_id, agent_id, family_id, forked_from, sandbox_id, title, head_id)
    select ${newId()}, tenant_id, space_id, agent_id, coalesce(family_id, id), id, sandbox_id, title, ${headId}
    from sessions where id = ${sourceId} and ${LISTED}
    returning ${COLUMNS}`);
  return fork;
}

export function moveHead(db: Db, id: string, headId: string | null): Promise<Session> {
  return one(
    db,
    sql`update sessions set head_id = ${headId}, title = case when ${headId !== null} then title end, updated_at = now() where id = ${id} returning ${COLUMNS}`,
  );
}

/** The session of a task, or of a wake-up that cannot run in its own. It is left out of lists, and deleted with its parent. */
export async function insertChildSession(db: Db, parentId: string, history: 'empty' | 'inherited'): Promise<string> {
  const id = newId();
  await db.rows(sql`insert into sessions (id, tenant_id, space_id, agent_id, sandbox_id, model, parent_id, head_id)
    select ${id}, tenant_id, space_id, agent_id, sandbox_id, model, id, case when ${history === 'inherited'} then head_id end
    from sessions where id = ${parentId}`);
  return id;
}

/** An unlisted session for one request, which starts with the history that ends at `headId`. */
export async function insertThrowawaySession(
  db: Db,
  actor: Actor,
  session: { id: string; agentId: string; headId: string | null; model: object | undefined },
): Promise<void> {
  await db.rows(sql`insert into sessions (id, tenant_id, space_id, agent_id, head_id, throwaway, model)
    values (${session.id}, ${actor.tenantId}, ${actor.spaceId}, ${session.agentId}, ${session.headId}, true, ${json(session.model)})`);
}

/** For a run's commit. The title is set only once. */
export function advanceHead(id: string, headId: string | null, title: string | null, condition: Sql): Sql {
  return sql`update sessions set head_id = ${headId}, title = coalesce(title, ${title}), updated_at = now()
    where id = ${id} and ${condition}`;
}

export async function changeAgent(db: Db, id: string, agentId: string): Promise<void> {
  await db.rows(sql`update sessions set agent_id = ${agentId} where id = ${id}`);
}

/** Their messages, files and runs go with them, through foreign keys. */
export async function deleteSessions(db: Db, ids: string[]): Promise<void> {
  await db.rows(sql`delete from sessions where id = any(${ids})`);
}
