import { z } from 'zod';
import { type Actor, inSpaceOf } from '../accounts/actor.ts';
import { notFound } from '../common/errors.ts';
import { newId, sha256 } from '../common/ids.ts';
import { type Db, one, sql } from '../db/database.ts';
import { type Page, type PageRequest, paged, toPage } from '../db/page.ts';
import { termsOf } from './terms.ts';

export interface Memory {
  id: string;
  text: string;
  created_at: Date;
}

export const memoryText = z
  .string()
  .trim()
  .min(1)
  .max(2000, 'must be at most 2000 characters: save one fact at a time');
export const memoryQuery = z.string().max(2000).describe('Key words, in the language of the memory.');

const QUERY_TERMS = 24;
/** Only a term's newest memories are weighed, which bounds a search however much is stored. */
const MEMORIES_PER_TERM = 500;

/** Saving the same text again returns the memory that has it. */
export function saveMemory(db: Db, actor: Actor, text: string): Promise<Memory> {
  return one<Memory>(
    db,
    sql`
    with memory as (
      insert into memories (id, tenant_id, space_id, text, digest)
      values (${newId()}, ${actor.tenantId}, ${actor.spaceId}, ${text}, ${sha256(text.normalize())})
      on conflict (space_id, digest) do update set text = excluded.text
      returning id, text, created_at
    ), terms as (
      insert into memory_terms (space_id, term, memory_id)
      select ${actor.spaceId}, unnest(${termsOf(text)}::text[]), id from memory on conflict do nothing
    )
    select * from memory`,
  );
}

/** Best first: long and rare words count for more than short and common ones, and newer memories win a tie. */
export function searchMemories(db: Db, actor: Actor, query: string, limit: number): Promise<Memory[]> {
  return db.rows<Memory>(sql`
    with best as (
      select memory_id as id, sum(least(length(term), 8) / sqrt(matches::float)) as score
      from unnest(${termsOf(query).slice(0, QUERY_TERMS)}::text[]) as query (term), lateral (
        select memory_id, count(*) over () as matches from (
          select memory_id from memory_terms t where t.space_id = ${actor.spaceId} and t.term = query.term
          order by memory_id desc limit ${MEMORIES_PER_TERM}) newest
      ) hits
      group by memory_id order by score desc, memory_id desc limit ${limit}
    )
    select m.* from best, lateral (
      select id, text, created_at from memories m where id = best.id and ${inSpaceOf(actor, 'm')} limit 1) m
    order by score desc, m.id desc`);
}

export async function listMemories(db: Db, actor: Actor, page: PageRequest): Promise<Page<Memory>> {
  const query = sql`select id, text, created_at from memories m where ${inSpaceOf(actor, 'm')} ${paged(page, 'newest')}`;
  return toPage(await db.rows<Memory>(query), page);
}

export async function forgetMemory(db: Db, actor: Actor, id: string): Promise<void> {
  const forgotten = await db.rows(
    sql`delete from memories m where id = ${id} and ${inSpaceOf(actor, 'm')} returning id`,
  );
  if (forgotten.length === 0) throw notFound('memory');
}
