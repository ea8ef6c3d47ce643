import type { Actor } from '../../core/accounts/actor.ts';
import { MB } from '../../core/files/file.ts';
import type { StoredFile } from '../../core/files/store.ts';

export function sizeInWords(bytes: number): string {
  return bytes < MB ? `${Math.ceil(bytes / 1000)} kB` : `${Number((bytes / MB).toFixed(1))} MB`;
}

/** The day on which a file came, in the person's time zone, and its size. */
export function dayAndSize({ created_at, size }: StoredFile, { timezone }: Actor): string {
  // Swedish writes dates as ISO 8601 does.
  return `${created_at.toLocaleDateString('sv', { timeZone: timezone ?? 'UTC' })}, ${sizeInWords(size)}`;
}
