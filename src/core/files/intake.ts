import { HangoError } from '../../platform/errors.ts';
import { newId } from '../../platform/ids.ts';
import { truncate } from '../../platform/text/text.ts';
import type { Caller } from '../../platform/workers/workers.ts';
import { type Actor, isInPrivate } from '../accounts/actor.ts';
import type { AttachmentBlock, FileInfo, Marks } from '../sessions/message.ts';
import { combined, INFLUENCED, OUTSIDE } from '../sessions/provenance.ts';
import { type Reading, UPLOAD_LIMITS, type Upload } from './file.ts';
import { readUpload } from './readers/index.ts';
import { fileName } from './writers/file-name.ts';

// A file is read before it is stored. Reading can take seconds, so it is never done inside a transaction.

/** A file that has been read, and is ready to be stored. */
export interface NewFile extends FileInfo {
  bytes: Buffer;
  reading: Reading;
  /** Outside text, unless a model has made it: a letter or a screenshot holds its author's words, whoever sends it. */
  marks: Marks;
}

/** Throws a `HangoError` for a file that is empty, locked, damaged or too complex. */
export async function readFile(upload: Upload, caller: Caller): Promise<NewFile> {
  const { bytes } = upload;
  const name = fileName(upload.name);
  if (bytes.length === 0) throw new HangoError('file_empty', `${truncate(name, 100)} is empty. Leave it out.`, 422);
  const reading = await readUpload({ name, bytes }, caller);
  return { id: newId(), name, media_type: reading.mediaType, size: bytes.length, bytes, reading, marks: OUTSIDE };
}

/** Reads the files of one message, after a check of their number and size. */
export async function readFiles(uploads: readonly Upload[], caller: Caller): Promise<NewFile[]> {
  checkLimits(uploads);
  const files: NewFile[] = [];
  for (const upload of uploads) files.push(await readFile(upload, caller));
  return files;
}

export function checkLimits(uploads: readonly Upload[]): void {
  const { count, totalBytes } = UPLOAD_LIMITS;
  if (uploads.length <= count && uploads.reduce((sum, { bytes }) => sum + bytes.length, 0) <= totalBytes) return;
  const message = `A message can have ${count} files and 20 MB in all. Send fewer or smaller ones.`;
  throw new HangoError('attachment_too_large', message, 413);
}

export function infoOf({ id, name, media_type, size }: FileInfo): FileInfo {
  return { id, name, media_type, size };
}

/** The block that puts a file in a prompt. */
export function attachmentOf(file: FileInfo & { marks: Marks }): AttachmentBlock {
  return { type: 'attachment', ...infoOf(file), ...file.marks };
}

/** Gives a file that a model has made the `marks` of that call. In a group, its next reader may be someone else. */
export function asMade(file: NewFile, marks: Marks, actor: Actor): NewFile {
  return { ...file, marks: isInPrivate(actor) ? marks : { ...marks, ...combined([marks, INFLUENCED]) } };
}
