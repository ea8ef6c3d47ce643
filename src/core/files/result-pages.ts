import { type Db, json, sql } from '../../platform/db/database.ts';
import { newId } from '../../platform/ids.ts';
import type { Actor } from '../accounts/actor.ts';
import type { Marks } from '../sessions/message.ts';
import { marksOf } from '../sessions/provenance.ts';
import { splitIntoPages } from './readers/pages.ts';

export interface ResultPage {
  id: string;
  page: number;
  pages: number;
  text: string;
  marks: Marks;
}

/** Stores a long tool result with its session, and returns the first page. */
export async function storeResult(
  db: Db,
  actor: Actor,
  sessionId: string,
  result: Marks & { text: string },
): Promise<ResultPage> {
  const marks = marksOf(result);
  const id = newId();
  const pages = splitIntoPages(result.text);
  await db.rows(sql`insert into result_pages (result_id, page, space_id, session_id, text, marks)
    select ${id}, page, ${actor.spaceId}, ${sessionId}, text, ${json(marks)}
    from unnest(${pages}::text[]) with ordinality as p (text, page)`);
  return { id, page: 1, pages: pages.length, text: pages[0] ?? '', marks };
}

/** The first page, from `page` on, that contains `find`. */
export async function readResult(
  db: Db,
  actor: Actor,
  id: string,
  page: number,
  find: string,
): Promise<ResultPage | undefined> {
  const [found] = await db.rows<ResultPage>(sql`
    select result_id as id, page, text, marks, (select max(page) from result_pages where result_id = ${id}) as pages
    from result_pages
    where result_id = ${id} and space_id = ${actor.spaceId} and page >= ${page} and strpos(lower(text), lower(${find})) > 0
    order by page limit 1`);
  return found;
}
