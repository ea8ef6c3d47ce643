import { LRUCache } from 'lru-cache';
import { type Db, json, type Sql, sql } from '../../platform/db/database.ts';
import { type Page, type PageRequest, toPage } from '../../platform/db/page.ts';
import { HangoError } from '../../platform/errors.ts';
import type { Actor } from '../accounts/actor.ts';
import type { Block, Message } from './message.ts';
import { getSession } from './sessions.ts';

const COLUMNS = sql`id, parent_id as "parentId", run_id as "runId", role, author_id as "authorId", content, summary,
  context_tokens as "contextTokens"`;

/** The query `chain`: the message `headId`, with age 0, and its ancestors for as long as `goOn` holds. */
function chain(headId: string | null, goOn: Sql = sql`true`): Sql {
  return sql`recursive chain as (
    select id, parent_id, run_id, author_id, summary, 0 as age from messages where id = ${headId}
    union all
    select m.id, m.parent_id, m.run_id, m.author_id, m.summary, age + 1
    from chain join messages m on m.id = chain.parent_id where ${goOn})`;
}

export type PathEntry = Pick<Message, 'id' | 'runId' | 'authorId'>;

/** The whole history up to `headId`, oldest first and without content. */
export function pathTo(db: Db, headId: string | null): Promise<PathEntry[]> {
  return db.rows(
    sql`with ${chain(headId)} select id, run_id as "runId", author_id as "authorId" from chain order by age desc`,
  );
}

/** The content of the messages that a fork has taken over from a session that is being deleted. */
export interface Handover {
  forkId: string;
  content: Block[];
}

/** Before a session is deleted: moves each message that a fork still needs to the oldest such fork. */
export async function handOverMessages(tx: Db, sessionId: string): Promise<Handover[]> {
  const forks = await tx.rows<{ id: string; head_id: string | null }>(sql`
    select id, head_id from sessions
    where family_id = (select coalesce(family_id, id) from sessions where id = ${sessionId}) and id <> ${sessionId}
    order by id for key share`);
  const handovers: Handover[] = [];
  for (const { id, head_id } of forks) {
    const moved = await tx.rows<{ content: Block[] }>(sql`with ${chain(head_id)}
      update messages set session_id = ${id} where session_id = ${sessionId} and id in (select id from chain) returning content`);
    handovers.push({ forkId: id, content: moved.flatMap(({ content }) => content) });
  }
  return handovers;
}

/** Adds `messages` while `condition` holds. Adding one again does nothing. */
export function insertMessages(sessionId: string, messages: readonly Message[], condition: Sql): Sql {
  return sql`
    insert into messages (id, session_id, parent_id, run_id, role, author_id, content, summary, context_tokens)
    select id, ${sessionId}, "parentId", "runId", role, "authorId", content, summary is true, "contextTokens"
    from json_to_recordset(${json(messages)}) as m (
      id uuid, "parentId" uuid, "runId" uuid, role text, "authorId" uuid, content json, summary boolean, "contextTokens" int)
    where ${condition} on conflict do nothing`;
}

export type ListedMessage = Message & { created_at: Date };

function pendingNotes(db: Db, sessionId: string): Promise<ListedMessage[]> {
  return db.rows(sql`select id, null as "parentId", null as "runId", 'user' as role, author_id as "authorId", content, created_at
    from session_notes where session_id = ${sessionId} order by id`);
}

/** The session's history as it stands, oldest first, with the notes that are about to join it. */
export async function listMessages(
  db: Db,
  actor: Actor,
  sessionId: string,
  page: PageRequest,
): Promise<Page<ListedMessage>> {
  const { head_id } = await getSession(db, actor, sessionId);
  const [joined, notes] = await Promise.all([pathTo(db, head_id), pendingNotes(db, sessionId)]);
  const path = [...joined, ...notes];
  const start = path.findIndex(({ id }) => id === page.cursor) + 1;
  if (page.cursor && start === 0) {
    throw new HangoError(
      'invalid_cursor',
      'That cursor is not in the history of this session. List it again from the start.',
    );
  }
  const ids = path.slice(start, start + page.limit + 1).map(({ id }) => id);
  const rows = await db.rows<ListedMessage>(sql`select ${COLUMNS}, created_at
    from unnest(${ids}::uuid[]) with ordinality as page (id, position) join messages using (id) order by position`);
  return toPage([...rows, ...notes.filter(({ id }) => ids.includes(id) && !rows.some((row) => row.id === id))], page);
}

const CACHE_CHARACTERS = 16_000_000;
const BLOCK_OVERHEAD = 300;

/** Recent histories by their last message. Messages never change, so an entry is never stale. */
export class Histories {
  readonly #cache = new LRUCache<string, readonly Message[]>({
    maxSize: CACHE_CHARACTERS,
    sizeCalculation: (history) => history.reduce((sum, message) => sum + sizeOf(message), 1),
  });

  constructor(private readonly db: Db) {}

  /** What a model is shown: oldest first, from the last summary on. The array is the caller's to extend. */
  async take(headId: string | null): Promise<Message[]> {
    if (headId === null) return [];
    const cached = this.#cache.get(headId);
    this.#cache.delete(headId);
    if (cached) return [...cached];
    return this.db.rows<Message>(
      sql`with ${chain(headId, sql`not chain.summary`)} select ${COLUMNS} from (select id, age from chain) c join messages using (id) order by age desc`,
    );
  }

  keep(history: readonly Message[]): void {
    const head = history.at(-1);
    if (head) this.#cache.set(head.id, history);
  }
}

function sizeOf({ content }: Message): number {
  return content.reduce((sum, part) => sum + BLOCK_OVERHEAD + ('text' in part ? part.text.length : 2000), 0);
}
