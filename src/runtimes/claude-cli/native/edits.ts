import { realpath, stat } from 'node:fs/promises';
import { relative } from 'node:path';
import { createTwoFilesPatch, FILE_HEADERS_ONLY } from 'diff';
import type { ToolContext } from '../../../core/tools/tool.ts';
import { throughOutage } from '../../../platform/db/database.ts';
import { HangoError } from '../../../platform/errors.ts';
import { newId } from '../../../platform/ids.ts';
import { destinationOf } from '../../../platform/paths.ts';
import { truncate } from '../../../platform/text/text.ts';
import { beginEdit, type Content, contentOf, type FileEdit, finishEdit } from './undo.ts';

const LARGEST_FILE_MB = 10;
const LONGEST_DIFF = 100_000;
const DIFF_TIMEOUT_MS = 2000;

/** Call it once the file is written. Gives the unified diff, if there was a change. */
export type FinishEdit = () => Promise<string | undefined>;

/** Keeps what a rewind needs to undo an edit that is about to be made. */
export async function watchEdit(
  { db, signal }: ToolContext,
  workspace: string,
  origin: Pick<FileEdit, 'messageId' | 'callId' | 'path'>,
): Promise<FinishEdit> {
  const path = (await destinationOf(origin.path)) ?? origin.path;
  const file = await stat(path).catch(() => null);
  if (file && (!file.isFile() || file.size > LARGEST_FILE_MB * 2 ** 20))
    throw new HangoError('file_too_large', `Only plain files of up to ${LARGEST_FILE_MB} MB can be edited.`);
  const name = relative(await realpath(workspace), path);
  const edit = { ...origin, id: newId(), path, before: await contentOf(path) };
  await throughOutage(signal, () => beginEdit(db, edit));
  return async () => {
    const after = await contentOf(path);
    await throughOutage(signal, () => finishEdit(db, edit, after));
    return after && !edit.before?.equals(after) ? diffOf(name, edit.before, after) : undefined;
  };
}

/** With a callback the library works in slices, and leaves the event loop free. */
async function diffOf(name: string, before: Content, after: Buffer): Promise<string> {
  const names = [before ? `a/${name}` : '/dev/null', `b/${name}`] as const;
  const diff = await new Promise<string | undefined>((callback) => {
    const options = { context: 3, headerOptions: FILE_HEADERS_ONLY, timeout: DIFF_TIMEOUT_MS, callback };
    createTwoFilesPatch(...names, String(before ?? ''), String(after), undefined, undefined, options);
  });
  if (diff && diff.length <= LONGEST_DIFF) return diff;
  return `${truncate(diff ?? `--- ${names[0]}\n+++ ${names[1]}`, LONGEST_DIFF)}\n[The change is too large to show in full.]\n`;
}
