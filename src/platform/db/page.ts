import { raw, type Sql, sql } from './database.ts';

export interface PageRequest {
  limit: number;
  /** The id of the last item of the page before. */
  cursor?: string | undefined;
}

export interface Page<Item> {
  data: Item[];
  next_cursor: string | null;
}

const FIRST_ID = '00000000-0000-0000-0000-000000000000';
const LAST_ID = 'ffffffff-ffff-ffff-ffff-ffffffffffff';

/** Equality written as a range. With `=` the planner may walk a whole table by id, in search of a quiet person's rows. */
export function exactly(column: string, value: Sql | string): Sql {
  return sql`${raw(column)} between ${value} and ${value}`;
}

/**
 * Ends a `where` clause with the page's range and order. It fetches one row more, for `toPage`. In a large table,
 * `within` names the column that the clause holds to `exactly` one value, and that is indexed together with the id.
 */
export function paged({ limit, cursor }: PageRequest, order: 'oldest' | 'newest', within?: string): Sql {
  const [after, direction, start] = order === 'oldest' ? ['>', 'asc', FIRST_ID] : ['<', 'desc', LAST_ID];
  const keys = `${within ? `${within} ${direction}, ` : ''}id ${direction}`;
  return sql`and id ${raw(after)} ${cursor ?? start} order by ${raw(keys)} limit ${limit + 1}`;
}

export function toPage<Item extends { id: string }>(rows: Item[], { limit }: PageRequest): Page<Item> {
  const data = rows.slice(0, limit);
  return { data, next_cursor: rows.length > limit ? (data.at(-1)?.id ?? null) : null };
}
