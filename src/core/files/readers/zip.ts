import { type UnzipFileInfo, unzipSync } from 'fflate';
import { MB, type Upload } from '../file.ts';
import { tooComplex } from './refusals.ts';

const MOST_UNPACKED_BYTES = 150 * MB;

/** A zip archive's entries as it declares them, without unpacking any. Null if the list cannot be read. */
export function listZip(bytes: Buffer): UnzipFileInfo[] | null {
  const entries: UnzipFileInfo[] = [];
  try {
    unzipSync(bytes, {
      filter(entry: UnzipFileInfo): boolean {
        entries.push(entry);
        return false;
      },
    });
    return entries;
  } catch {
    return null;
  }
}

/** Refuses a zip bomb at once. One that understates its size is left to the worker's limits on time and memory. */
export function checkUnpackedSize({ name, bytes }: Upload): void {
  const size = (listZip(bytes) ?? []).reduce((sum, entry) => sum + entry.originalSize, 0);
  if (size <= MOST_UNPACKED_BYTES) return;
  throw tooComplex(name, `unpacks to over ${MOST_UNPACKED_BYTES / MB} MB. Send only the part that matters.`);
}
