import { realpath, stat } from 'node:fs/promises';
import { relative } from 'node:path';
import { createTwoFilesPatch, FILE_HEADERS_ONLY } from 'diff';
import type { ToolContext } from '../../../core/tools/tool.ts';
import { sql, throughOutage } from '../../../platform/db/database.ts';
import { HangoError } from '../../../platform/errors.ts';
import { newId, sha256 } from '../../../platform/ids.ts';
import { destinationOf } from '../../../platform/paths.ts';
import { truncate } from '../../../platform/text/text.ts';
import { contentOf, type FileContent } from './undo.ts';

const LARGEST_FILE_MB = 10;
const LONGEST_DIFF = 100_000;
const DIFF_TIMEOUT_MS = 2000;

/** Call it once the file is written. Gives the unified diff, if there was a change. */
export type FinishEdit = () => Promise<string | undefined>;

/**
 * Stores a file's content before it is edited, so that a rewind can undo the edit even after a crash. `messageId` and
 * `callId` name the call in the session's history: the edit's own, or the one that started its subagent.
 */
export async function beginEdit(
  { db, signal }: ToolContext,
  workspace: string,
  edit: { messageId: string; callId: string; path: string },
): Promise<FinishEdit> {
  const path = (await destinationOf(edit.path)) ?? edit.path;
  const file = await stat(path).catch(() => null);
  if (file && (!file.isFile() || file.size > LARGEST_FILE_MB * 2 ** 20))
    throw new HangoError('file_too_large', `Only plain files of up to ${LARGEST_FILE_MB} MB can be edited.`);
  const name = relative(await realpath(workspace), path);
  const id = newId();
  const before = await contentOf(path);
  const insert = sql`insert into file_edits (id, message_id, call_id, path, before)
    values (${id}, ${edit.messageId}, ${edit.callId}, ${path}, ${before}) on conflict do nothing`;
  await throughOutage(signal, () => db.rows(insert));
  return async () => {
    const after = await contentOf(path);
    if (!after || before?.equals(after)) {
      await throughOutage(signal, () => db.rows(sql`delete from file_edits where id = ${id}`));
      return undefined;
    }
    await throughOutage(signal, () =>
      db.rows(sql`update file_edits set after_hash = ${sha256(after)} where id = ${id}`),
    );
    return diffOf(name, before, after);
  };
}

/** With a callback the library works in slices, and leaves the event loop free. */
async function diffOf(name: string, before: FileContent, after: Buffer): Promise<string> {
  const names = [before ? `a/${name}` : '/dev/null', `b/${name}`] as const;
  const diff = await new Promise<string | undefined>((callback) => {
    const options = { context: 3, headerOptions: FILE_HEADERS_ONLY, timeout: DIFF_TIMEOUT_MS, callback };
    createTwoFilesPatch(...names, String(before ?? ''), String(after), undefined, undefined, options);
  });
  if (diff && diff.length <= LONGEST_DIFF) return diff;
  return `${truncate(diff ?? `--- ${names[0]}\n+++ ${names[1]}`, LONGEST_DIFF)}\n[The change is too large to show in full.]\n`;
}
