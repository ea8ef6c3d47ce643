import { type Db, json, sql } from '../../platform/db/database.ts';
import type { Page, Picture, Reading } from './file.ts';
import { titleWords } from './search-words.ts';

// The functions here take a file's id on trust. Whoever calls them has had the file from the store, which checks access.

/** What is known of a file's pages without loading them. */
export interface Outline extends Pick<Reading, 'opening' | 'isShortPdf' | 'remark'> {
  pages: number;
  /** The pages that came with a picture. One that `file_read` adds later must not change how a prompt shows the file. */
  pictured: number[];
  scans: number[];
}

export interface StoredPage extends Page {
  number: number;
}

/** In bytes. */
export interface PageSize {
  fileId: string;
  number: number;
  text: number;
  picture: number;
}

/** Few enough that encoding a statement holds up nobody. */
const PAGES_PER_INSERT = 20;

export function outlineOf({ pages, opening, isShortPdf, remark }: Reading): Outline {
  const numbersOf = (field: keyof Page): number[] => pages.flatMap((page, index) => (page[field] ? index + 1 : []));
  return {
    pages: pages.length,
    pictured: numbersOf('picture'),
    scans: numbersOf('isScan'),
    opening,
    isShortPdf,
    remark,
  };
}

/** Call it in a transaction. Does nothing to a file that has its pages already, or has been deleted. */
export async function storeReading(
  tx: Db,
  { id, name, caption, created_at }: { id: string; name: string; caption: string; created_at: Date },
  reading: Reading,
): Promise<void> {
  const { pages, mediaType, words } = reading;
  const updated = await tx.rows(sql`
    update files set outline = ${json(outlineOf(reading))}, media_type = ${mediaType}, words = ${titleWords(name, caption, created_at) + words}
    where id = ${id} and outline is null returning id`);
  if (updated.length === 0) return;
  for (let done = 0; done < pages.length; done += PAGES_PER_INSERT) {
    const texts = pages.slice(done, done + PAGES_PER_INSERT).map(({ text }) => text);
    await tx.rows(sql`insert into file_pages (file_id, number, text)
      select ${id}, ${done} + position, text from unnest(${texts}::text[]) with ordinality as page (text, position)`);
  }
  for (const [index, { picture }] of pages.entries()) if (picture) await storePicture(tx, id, index + 1, picture);
}

/** A page keeps the picture that it has, since prompts that show it must stay the same. */
export async function storePicture(db: Db, id: string, number: number, { bytes, mediaType }: Picture): Promise<void> {
  await db.rows(sql`update file_pages set picture = ${bytes}, picture_type = ${mediaType}
    where file_id = ${id} and number = ${number} and picture is null`);
}

/** The sizes of each file's pages from `first` to `last`, in order. */
export function pageSizes(db: Db, ranges: { id: string; first: number; last: number }[]): Promise<PageSize[]> {
  return db.rows(sql`
    select distinct file_id as "fileId", number, octet_length(text) as text, coalesce(octet_length(picture), 0) as picture
    from json_to_recordset(${json(ranges)}) as range (id uuid, first int, last int)
      join file_pages on file_id = range.id and number between first and last
    order by number`);
}

export async function loadPages(db: Db, id: string, first: number, last: number): Promise<StoredPage[]> {
  const rows = await db.rows<{
    number: number;
    text: string;
    bytes: Buffer | null;
    mediaType: Picture['mediaType'];
  }>(sql`
    select number, text, picture as bytes, picture_type as "mediaType" from file_pages
    where file_id = ${id} and number between ${first} and ${last} order by number`);
  return rows.map(({ number, text, bytes, mediaType }) => ({
    number,
    text,
    picture: bytes ? { bytes, mediaType } : undefined,
  }));
}

/** The numbers of the pages from `first` on that contain `text`, whatever its case. */
export async function pagesContaining(db: Db, id: string, first: number, text: string): Promise<number[]> {
  const rows = await db.rows<{ number: number }>(sql`select number from file_pages
    where file_id = ${id} and number >= ${first} and strpos(lower(text), lower(${text})) > 0 order by number`);
  return rows.map(({ number }) => number);
}
