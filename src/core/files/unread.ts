import { type Db, isOutage } from '../../platform/db/database.ts';
import { HangoError } from '../../platform/errors.ts';
import type { Caller } from '../../platform/workers/workers.ts';
import type { Reading } from './file.ts';
import { readFile } from './intake.ts';
import { type Outline, outlineOf, storeReading } from './pages.ts';
import { bytesOf, type StoredFile, unreadFiles } from './store.ts';

// A migration cannot run the parsers, so it leaves the files that it moves without pages. Each is read when it is
// first needed, or else in the background, so that a search finds it.

export type OutlinedFile = StoredFile & { outline: Outline };

const NO_PAGES = { pages: [], opening: 0, digest: '', words: '', isShortPdf: false, isEncodingUnsure: false };
/** These refusals say something of the file. Any other failure may be due to a busy host, and is not kept. */
const LASTING = ['file_locked', 'file_damaged'];

/** A file that cannot be read gets no pages, and a remark that says why. */
export async function withOutline(db: Db, file: StoredFile, caller: Caller): Promise<OutlinedFile> {
  if (file.outline) return { ...file, outline: file.outline };
  let reading: Reading;
  try {
    ({ reading } = await readFile({ name: file.name, bytes: await bytesOf(db, file) }, caller));
  } catch (error) {
    if (isOutage(error) || caller.signal?.aborted) throw error;
    const refusal = error instanceof HangoError ? error : undefined;
    reading = { ...NO_PAGES, mediaType: file.media_type, remark: refusal?.message ?? 'It could not be read just now.' };
    if (!LASTING.includes(refusal?.code ?? '')) return { ...file, outline: outlineOf(reading) };
  }
  await db.transaction((tx) => storeReading(tx, file, reading));
  return { ...file, media_type: reading.mediaType, outline: outlineOf(reading) };
}

/** The background job. */
export async function readUnread(db: Db, signal: AbortSignal): Promise<void> {
  try {
    for (const file of await unreadFiles(db)) await withOutline(db, file, { owner: 'background', signal });
  } catch (error) {
    if (!signal.aborted) throw error;
  }
}
