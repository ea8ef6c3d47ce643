import type { Db } from '../../platform/db/database.ts';
import { HangoError } from '../../platform/errors.ts';
import type { Caller } from '../../platform/workers/workers.ts';
import type { Reading } from './file.ts';
import { readFile } from './intake.ts';
import { type Outline, storeReading } from './pages.ts';
import { bytesOf, nextUnread, type StoredFile } from './store.ts';

// A migration cannot run the parsers, so it leaves the files that it moves without pages. Each is read when it is
// first needed, or else in the background, so that a search finds it.

export type OutlinedFile = StoredFile & { outline: Outline };

export async function withOutline(db: Db, file: StoredFile, caller: Caller): Promise<OutlinedFile> {
  if (file.outline) return { ...file, outline: file.outline };
  const reading = await readStored(db, file, caller);
  const outline = await db.transaction((tx) => storeReading(tx, file, reading));
  return { ...file, media_type: reading.mediaType, outline };
}

/** A file that would be refused today stays, with the reason as its remark. */
async function readStored(db: Db, file: StoredFile, caller: Caller): Promise<Reading> {
  try {
    return (await readFile({ name: file.name, bytes: await bytesOf(db, file) }, caller)).reading;
  } catch (error) {
    if (!(error instanceof HangoError)) throw error;
    const nothing = { pages: [], opening: 0, words: '', isShortPdf: false, isEncodingUnsure: false };
    return { ...nothing, mediaType: file.media_type, remark: error.message };
  }
}

/** One round of the background job. */
export async function readNextUnread(db: Db, signal: AbortSignal): Promise<'again' | undefined> {
  const file = await nextUnread(db);
  if (!file) return undefined;
  await withOutline(db, file, { owner: 'background', signal }).catch(
    (error: unknown) => signal.aborted || Promise.reject(error),
  );
  return 'again';
}
