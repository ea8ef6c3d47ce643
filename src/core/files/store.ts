import type { Config } from '../../platform/config/config.ts';
import { type Db, json, one, raw, type Sql, sql } from '../../platform/db/database.ts';
import { type Page, type PageRequest, paged, toPage } from '../../platform/db/page.ts';
import { HangoError, notFound } from '../../platform/errors.ts';
import { truncate } from '../../platform/text/text.ts';
import type { Actor } from '../accounts/actor.ts';
import type { Handover } from '../sessions/history.ts';
import { type FileInfo, filesOf, type Marks } from '../sessions/message.ts';
import { MB } from './file.ts';
import type { NewFile } from './intake.ts';
import { type Outline, storeReading } from './pages.ts';
import { needlesOf } from './search-words.ts';

export interface StoredFile extends FileInfo {
  caption: string;
  marks: Marks;
  /** Null for a file from an earlier release that has not been read yet. See `withOutline`. */
  outline: Outline | null;
  created_at: Date;
}

const COLUMNS = raw('id, name, media_type, size, caption, marks, outline, created_at');
/** Part of the storage format. */
const CHUNK_BYTES = 250_000;
const LONGEST_CAPTION = 1000;

/** The one rule of access. A sandbox has only the files of its own sessions, which their person can open too. */
function isOpenTo({ spaceId }: Pick<Actor, 'spaceId'>): Sql {
  return sql`(space_id = ${spaceId} or sandbox_id = ${spaceId})`;
}

/** Lists and searches leave a sandbox's files out of its person's own. */
function isListedFor(actor: Actor): Sql {
  return sql`${isOpenTo(actor)} and coalesce(sandbox_id, space_id) = ${actor.spaceId}`;
}

export async function bytesUsed(db: Db, spaceId: string): Promise<number> {
  const query = sql`select coalesce(sum(size), 0) as used from files where space_id = ${spaceId}`;
  return (await one<{ used: number }>(db, query)).used;
}

/** Gives each file that the session already has the id of that copy, as when someone replies to a document. */
export async function reusingStored(db: Db, files: readonly NewFile[], sessionId: string): Promise<NewFile[]> {
  const reused: NewFile[] = [];
  for (const file of files) {
    const [copy] = await db.rows<{ id: string }>(sql`select id from files
      where session_id = ${sessionId} and digest = ${file.reading.digest} and name = ${file.name} limit 1`);
    reused.push({ ...file, ...copy });
  }
  return reused;
}

/** Stores all of them or none. Throws `file_quota_exceeded` if the session's space has no room for them. */
export async function storeFiles(
  { db, config }: { db: Db; config: Config },
  files: readonly NewFile[],
  sessionId: string,
  caption: string = '',
): Promise<void> {
  if (files.length === 0) return;
  await db.transaction(async (tx) => {
    for (const { id, name, media_type, size, bytes, reading, marks } of files) {
      const [file] = await tx.rows<StoredFile & { space_id: string }>(sql`
        insert into files (id, session_id, space_id, sandbox_id, name, media_type, size, digest, caption, marks)
        select ${id}, id, space_id, sandbox_id, ${name}, ${media_type}, ${size}, ${reading.digest},
          ${truncate(caption, LONGEST_CAPTION)}, ${json(marks)}
        from sessions where id = ${sessionId} on conflict do nothing returning ${COLUMNS}, space_id`);
      // It is stored already after `reusingStored`, or when this is a retry after an outage.
      if (!file) continue;
      if ((await bytesUsed(tx, file.space_id)) > config.fileQuotaBytes) throw quotaExceeded(config);
      for (let number = 1; (number - 1) * CHUNK_BYTES < size; number++) {
        const chunk = bytes.subarray((number - 1) * CHUNK_BYTES, number * CHUNK_BYTES);
        await tx.rows(sql`insert into file_chunks (file_id, number, bytes) values (${id}, ${number}, ${chunk})`);
      }
      await storeReading(tx, file, reading);
    }
  });
}

function quotaExceeded({ fileQuotaBytes }: Config): HangoError {
  const message = `There is no room: each person and group can keep ${fileQuotaBytes / MB} MB of files. Delete some, with /files in Telegram or DELETE /v1/files/:id.`;
  return new HangoError('file_quota_exceeded', message, 413);
}

/** Those of `ids` that exist and that the actor may open. */
export function findFiles(db: Db, actor: Pick<Actor, 'spaceId'>, ids: readonly string[]): Promise<StoredFile[]> {
  return db.rows(sql`select ${COLUMNS} from files where id = any(${ids}) and ${isOpenTo(actor)}`);
}

export async function getFile(db: Db, actor: Actor, id: string): Promise<StoredFile> {
  const [file] = await findFiles(db, actor, [id]);
  if (!file) throw notFound('file');
  return file;
}

export async function listFiles(db: Db, actor: Actor, page: PageRequest): Promise<Page<StoredFile>> {
  const query = sql`select ${COLUMNS} from files where ${isListedFor(actor)} ${paged(page, 'newest')}`;
  return toPage(await db.rows<StoredFile>(query), page);
}

/** Best first: rare words count for more than common ones, and newer files win a tie. */
export function searchFiles(db: Db, actor: Actor, query: string, limit: number): Promise<StoredFile[]> {
  return db.rows(sql`
    with hits as (
      select id, weight / sqrt(count(*) over (partition by needle)) as score
      -- The concatenation has each file's words unpacked once, and not once for each needle.
      from (select id, words || '' as words from files where ${isListedFor(actor)} offset 0) candidates
        join json_to_recordset(${json(needlesOf(query))}) as needles (needle text, weight int) on strpos(words, needle) > 0)
    select ${COLUMNS} from (select id, round(sum(score)::numeric, 6) as score from hits group by id) ranked join files using (id)
    order by score desc, id desc limit ${limit}`);
}

/** The files that have not been read yet, in any space, newest first. */
export function unreadFiles(db: Db): Promise<StoredFile[]> {
  return db.rows(sql`select ${COLUMNS} from files where outline is null order by id desc`);
}

/** A file's bytes, a chunk at a time. The caller has checked who may open it. Throws `not_found` once it is deleted. */
export async function* chunksOf(db: Db, { id, size }: FileInfo): AsyncGenerator<Buffer> {
  for (let number = 1; (number - 1) * CHUNK_BYTES < size; number++) {
    const [chunk] = await db.rows<{ bytes: Buffer }>(
      sql`select bytes from file_chunks where file_id = ${id} and number = ${number}`,
    );
    if (!chunk) throw notFound('file');
    yield chunk.bytes;
  }
}

export async function bytesOf(db: Db, file: FileInfo): Promise<Buffer> {
  const bytes = Buffer.alloc(file.size);
  let filled = 0;
  for await (const chunk of chunksOf(db, file)) filled += chunk.copy(bytes, filled);
  return bytes;
}

export async function deleteFile(db: Db, actor: Actor, id: string): Promise<void> {
  const deleted = await db.rows(sql`delete from files where id = ${id} and ${isOpenTo(actor)} returning id`);
  if (deleted.length === 0) throw notFound('file');
}

/** Before session `fromId` is deleted: gives a fork the files and long results of the messages that it has taken over. */
export async function handOverFiles(tx: Db, fromId: string, { forkId, content }: Handover): Promise<void> {
  const shownIds = content.flatMap(({ shows }) => shows ?? []);
  const fileIds = [...filesOf(content).map(({ id }) => id), ...shownIds];
  // A task's files belong to its own session, which is deleted with this one.
  await tx.rows(sql`
    with recursive deleted as (
      select ${fromId}::uuid as id union all select child.id from sessions child join deleted on child.parent_id = deleted.id)
    update files set session_id = ${forkId} where session_id in (table deleted) and id = any(${fileIds})`);
  await tx.rows(
    sql`update result_pages set session_id = ${forkId} where session_id = ${fromId} and result_id = any(${shownIds})`,
  );
}
