import { LRUCache } from 'lru-cache';
import type { Actor } from '../accounts/actor.ts';
import { HangoError } from '../common/errors.ts';
import { type Db, json, type Sql, sql } from '../db/database.ts';
import { type Page, type PageRequest, toPage } from '../db/page.ts';
import type { Message } from './message.ts';
import { getSession } from './sessions.ts';

const COLUMNS = sql`id, parent_id as "parentId", run_id as "runId", role, author_id as "authorId", content`;

/** The query `chain (id, parent_id, age)`: the message `headId`, with age 0, and its ancestors. */
function chain(headId: string | null): Sql {
  return sql`recursive chain as (
    select id, parent_id, 0 as age from messages where id = ${headId}
    union all
    select m.id, m.parent_id, age + 1 from chain join messages m on m.id = chain.parent_id)`;
}

/** Adds `messages` while `condition` holds. Adding one again does nothing. */
export function insertMessages(sessionId: string, messages: readonly Message[], condition: Sql): Sql {
  return sql`
    insert into messages (id, session_id, parent_id, run_id, role, author_id, content)
    select id, ${sessionId}, "parentId", "runId", role, "authorId", content
    from json_to_recordset(${json(messages)}) as m (id uuid, "parentId" uuid, "runId" uuid, role text, "authorId" uuid, content json)
    where ${condition} on conflict do nothing`;
}

export type ListedMessage = Message & { created_at: Date };

/** The session's history as it stands, oldest first. */
export async function listMessages(
  db: Db,
  actor: Actor,
  sessionId: string,
  page: PageRequest,
): Promise<Page<ListedMessage>> {
  const { head_id } = await getSession(db, actor, sessionId);
  const path = await db.rows<{ id: string }>(sql`with ${chain(head_id)} select id from chain order by age desc`);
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
  return toPage(rows, page);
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

  /** Oldest first. The array is the caller's to extend. */
  async take(headId: string | null): Promise<Message[]> {
    if (headId === null) return [];
    const cached = this.#cache.get(headId);
    this.#cache.delete(headId);
    if (cached) return [...cached];
    return this.db.rows<Message>(
      sql`with ${chain(headId)} select ${COLUMNS} from (select id, age from chain) c join messages using (id) order by age desc`,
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
