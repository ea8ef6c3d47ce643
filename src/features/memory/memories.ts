import { z } from 'zod';
import { type Actor, isInPrivate } from '../../core/accounts/actor.ts';
import type { Marks } from '../../core/sessions/message.ts';
import { combined, OTHER_PERSON } from '../../core/sessions/provenance.ts';
import { type Db, join, json, one, type Sql, sql } from '../../platform/db/database.ts';
import { type Page, type PageRequest, paged, toPage } from '../../platform/db/page.ts';
import { HangoError, notFound } from '../../platform/errors.ts';
import { newId, sha256 } from '../../platform/ids.ts';
import { addressesIn } from '../../platform/text/links.ts';
import { fold } from '../../platform/text/text.ts';

export interface Memory {
  id: string;
  text: string;
  /** It is in the household's memory. */
  shared: boolean;
  /** The name of whoever shared it; null once they have been removed. */
  shared_by: string | null;
  sharerId: string | null;
  /** Empty unless a model wrote it while someone else could steer it. */
  marks: Marks;
  created_at: Date;
}

export const memoryText = z
  .string()
  .trim()
  .min(1)
  .max(2000, 'must be at most 2000 characters: save one fact at a time');
export const memoryQuery = z.string().max(2000).describe('Key words, in the language of the memory.');

const QUERY_TERMS = 24;
/** Only each term's newest memories are weighed, this many in all, which bounds a search however much is stored. */
const WEIGHED = 4000;
const COLUMNS = sql`id, text, shared_by is not null as shared, shared_by as "sharerId",
  (select name from users where id = shared_by) as shared_by, marks, created_at`;

/** A group has only its own memory: people from outside the household may be reading. */
function spacesOf(actor: Actor): string[] {
  return isInPrivate(actor) ? [actor.spaceId, actor.tenantId] : [actor.spaceId];
}

/** Saving the same text again returns the memory that has it, which keeps its marks only if both have some. */
export async function saveMemory(
  db: Db,
  actor: Actor,
  text: string,
  { shared = false, marks = {} }: { shared?: boolean; marks?: Marks } = {},
): Promise<Memory> {
  if (shared && !isInPrivate(actor)) {
    throw new HangoError(
      'forbidden',
      'The household memory is not available here. Share it from a private chat, or save it unshared.',
      403,
    );
  }
  const spaceId = shared ? actor.tenantId : actor.spaceId;
  return one<Memory>(
    db,
    sql`
    with memory as (
      insert into memories (id, space_id, shared_by, text, digest, marks)
      values (${newId()}, ${spaceId}, ${shared ? actor.userId : null}, ${text}, ${sha256(text.normalize())}, ${json(marks)})
      on conflict (space_id, digest) do update set text = excluded.text,
        marks = case when memories.marks = '{}' then memories.marks else excluded.marks end
      returning ${COLUMNS}
    ), terms as (
      insert into memory_terms (space_id, term, memory_id)
      select ${spaceId}, unnest(${termsOf(text)}::text[]), id from memory on conflict do nothing
    )
    select * from memory`,
  );
}

/** Best first: long and rare words count for more than short and common ones, and newer memories win a tie. */
export function searchMemories(db: Db, actor: Actor, query: string, limit: number): Promise<Memory[]> {
  const terms = termsOf(query)
    .sort((a, b) => b.length - a.length)
    .slice(0, QUERY_TERMS);
  const spaces = spacesOf(actor);
  return db.rows<Memory>(sql`
    with best as (
      select memory_id, sum(least(length(term), 8) / sqrt(matches::float)) as score
      from unnest(${terms}::text[]) as query (term), lateral (
        select memory_id, count(*) over () as matches from unnest(${spaces}::uuid[]) as space (id), lateral (
          select memory_id from memory_terms t where t.space_id = space.id and t.term = query.term
          order by memory_id desc limit ${Math.ceil(WEIGHED / Math.max(1, terms.length))}) newest
      ) hits
      group by memory_id order by score desc, memory_id desc limit ${limit}
    )
    select ${COLUMNS} from best join memories on memories.id = best.memory_id order by best.score desc, memories.id desc`);
}

export async function listMemories(db: Db, actor: Actor, page: PageRequest): Promise<Page<Memory>> {
  // With each space in a query of its own, the index gives its newest memories without a sort.
  const ofSpace = (id: string): Sql =>
    sql`(select ${COLUMNS} from memories where space_id = ${id} ${paged(page, 'newest')})`;
  const ofAllSpaces = join(spacesOf(actor).map(ofSpace), ' union all ');
  const query = sql`select * from (${ofAllSpaces}) memories where true ${paged(page, 'newest')}`;
  return toPage(await db.rows<Memory>(query), page);
}

/** What is shared is for whoever shared it, or an admin, to take back. */
export async function forgetMemory(db: Db, actor: Actor, id: string): Promise<void> {
  const [memory] = await db.rows<{ shared_by: string | null }>(
    sql`select shared_by from memories where id = ${id} and space_id = any(${spacesOf(actor)})`,
  );
  if (!memory) throw notFound('memory');
  if ((memory.shared_by ?? actor.userId) !== actor.userId && actor.role !== 'admin') {
    throw new HangoError('forbidden', 'Someone else shared that memory. Ask them, or an admin, to remove it.', 403);
  }
  await db.rows(sql`delete from memories where id = ${id}`);
}

/** Memories as a model is shown them, one a line. As JSON, none can pass for another, or for hango's own words. */
export function showMemories(memories: readonly Memory[], reader: Actor): Marks & { text: string } {
  // Anyone in a group may have saved its memories.
  const own = memories.filter(({ sharerId }) => (sharerId ?? reader.spaceId) === reader.userId);
  const addresses = own.flatMap(({ text, marks }) => marks.addresses ?? addressesIn(text));
  return {
    text: memories.map((memory) => lineOf(memory, reader)).join('\n'),
    ...combined([own.length < memories.length ? OTHER_PERSON : {}, ...memories.map(({ marks }) => marks)]),
    ...(addresses.length > 0 && { addresses }),
    shows: memories.map(({ id }) => id),
  };
}

function lineOf({ id, text, shared_by, sharerId, created_at }: Memory, reader: Actor): string {
  const sharer = sharerId === reader.userId ? 'the person' : JSON.stringify(shared_by ?? 'a former member');
  const origin = [created_at.toISOString().slice(0, 10), ...(sharerId ? [`shared by ${sharer}`] : [])];
  return `${id} (${origin.join(', ')}): ${JSON.stringify(text)}`;
}

const words = new Intl.Segmenter('en', { granularity: 'word' });

const STEM_LENGTH = 5;
const LONGEST_TERM = 60;

/**
 * What a text is found by: each word without case or accents, and its stem, so that "allergies" finds "allergic"
 * and the exact word ranks first. The stem is a plain prefix, which needs no knowledge of the language.
 */
export function termsOf(text: string): string[] {
  const terms = new Set<string>();
  for (const { segment } of words.segment(fold(text).replace(/['’._]/g, ' '))) {
    if (!/[\p{L}\p{N}\p{Extended_Pictographic}]/u.test(segment)) continue;
    const letters = Array.from(segment);
    terms.add(letters.slice(0, LONGEST_TERM).join(''));
    if (letters.length > 3 && letters.at(-1) === 's') letters.pop();
    if (/^\p{L}{3,}$/u.test(segment)) terms.add(`${letters.slice(0, STEM_LENGTH).join('')}*`);
  }
  return [...terms];
}
