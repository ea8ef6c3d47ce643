import { MAX, NIL } from 'uuid';
import { type Sql, sql } from './database.ts';

export interface PageRequest {
  limit: number;
  /** The id of the last item of the page before. */
  cursor?: string | undefined;
}

export interface Page<Item> {
  data: Item[];
  next_cursor: string | null;
}

/** Ends a `where` clause with the page's range and order. It fetches one row more, for `toPage`. */
export function paged({ limit, cursor }: PageRequest, order: 'oldest' | 'newest'): Sql {
  if (order === 'oldest') return sql`and id > ${cursor ?? NIL} order by id limit ${limit + 1}`;
  return sql`and id < ${cursor ?? MAX} order by id desc limit ${limit + 1}`;
}

export function toPage<Item extends { id: string }>(rows: Item[], { limit }: PageRequest): Page<Item> {
  const data = rows.slice(0, limit);
  return { data, next_cursor: rows.length > limit ? (data.at(-1)?.id ?? null) : null };
}
