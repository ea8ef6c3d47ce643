import { readFile, rm, writeFile } from 'node:fs/promises';
import { type Db, sql } from '../../../platform/db/database.ts';
import { codeOf, HangoError } from '../../../platform/errors.ts';
import { sha256 } from '../../../platform/ids.ts';
import { destinationOf } from '../../../platform/paths.ts';

/** Null for a file that does not exist. */
export type FileContent = Buffer | null;

/** `path` has no links in it. `afterHash` is null for an edit that was interrupted. */
type StoredEdit = { path: string; before: FileContent; afterHash: Buffer | null };

export async function contentOf(path: string): Promise<FileContent> {
  try {
    return await readFile(path);
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return null;
    throw error;
  }
}

/**
 * Undoes the edits whose call or result is among these messages: all of them, or none and a 409. Edits that a fork has
 * inherited belong to its source, and stay. If the first message is a result, `asking` walks back to the call's message.
 */
export async function undoEdits(db: Db, sessionId: string, messageIds: string[], onCliHost: boolean): Promise<void> {
  const edits = await db.rows<StoredEdit>(sql`
    with recursive asking as (
      select id, parent_id, role from messages where id = ${messageIds[0] ?? null}
      union all select m.id, m.parent_id, m.role from asking join messages m on m.id = asking.parent_id where asking.role = 'tool')
    select path, before, after_hash as "afterHash" from file_edits
    where message_id = any(array(select id from asking) || ${messageIds}::uuid[])
      and (message_id = any(${messageIds}::uuid[]) or call_id in (
        select content -> 0 ->> 'call_id' from messages where id = any(${messageIds}::uuid[]) and role = 'tool'))
      and (select session_id from messages where id = message_id) = ${sessionId}
    order by seq desc`);
  if (edits.length > 0 && !onCliHost) {
    const message = 'This rewind undoes file edits, which are on the host that runs Claude Code. Send it to that node.';
    throw new HangoError('files_elsewhere', message, 409);
  }
  const paths = [...new Set(edits.map(({ path }) => path))];
  const editsOf = (path: string): StoredEdit[] => edits.filter((edit) => edit.path === path);
  await restoreAll(await Promise.all(paths.map((path) => planUndo(path, editsOf(path)))));
}

interface Restoration {
  path: string;
  now: FileContent;
  original: FileContent;
}

/** Throws `file_changed` unless the file is as these edits, newest first, have left it. */
async function planUndo(path: string, edits: StoredEdit[]): Promise<Restoration> {
  const changed = new HangoError(
    'file_changed',
    `${path} has changed since it was edited, so nothing was rewound. Put it back, or fork the session to leave the files as they are.`,
    409,
  );
  const now = (await destinationOf(path)) === path ? await contentOf(path).catch(() => undefined) : undefined;
  if (now === undefined) throw changed;
  const original = edits.at(-1)?.before ?? null;
  // The file has been restored already: by hand, through a fork, or by a rewind that crashed before its commit.
  if (isSame(now, original)) return { path, now, original };
  let content = now;
  for (const { before, afterHash } of edits) {
    if (!isSame(content, before) && !(content && afterHash?.equals(sha256(content)))) throw changed;
    content = before;
  }
  return { path, now, original };
}

/** If one file cannot be written, those that were are put back. */
async function restoreAll(files: Restoration[]): Promise<void> {
  const touched: Restoration[] = [];
  for (const file of files.filter(({ now, original }) => !isSame(now, original))) {
    touched.push(file);
    try {
      await writeOrDelete(file.path, file.original);
    } catch (error) {
      await Promise.allSettled(touched.map(({ path, now }) => writeOrDelete(path, now)));
      const message = `${file.path} cannot be written (${codeOf(error)}), so nothing was rewound. Make it writable, and try again.`;
      throw new HangoError('file_unwritable', message, 409);
    }
  }
}

function writeOrDelete(path: string, content: FileContent): Promise<void> {
  return content ? writeFile(path, content) : rm(path, { force: true });
}

function isSame(a: FileContent, b: FileContent): boolean {
  return a && b ? a.equals(b) : a === b;
}
