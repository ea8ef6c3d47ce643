import { lstat, open, realpath, rename } from 'node:fs/promises';
import { basename, dirname, join, relative, sep } from 'node:path';
import { codeOf } from './errors.ts';

/** Whether `path` is `folder` or lies under it, going by their names alone. */
export function isWithin(folder: string, path: string): boolean {
  return relative(folder, path).split(sep)[0] !== '..';
}

/** `realpath` for an absolute path whose last parts may not exist yet. Null if it cannot be resolved, as for a broken link. */
export async function destinationOf(path: string): Promise<string | null> {
  try {
    return await realpath(path);
  } catch (error) {
    if (codeOf(error) !== 'ENOENT' || (await lstat(path).catch(() => null))) return null;
    const parent = await destinationOf(dirname(path));
    return parent && join(parent, basename(path));
  }
}

/** Renames within one folder, and syncs that folder so that the new name survives a power cut. */
export async function renameDurably(from: string, to: string): Promise<void> {
  await rename(from, to);
  const handle = await open(dirname(to));
  await handle.sync().finally(() => handle.close());
}

/** The current time, in a form that suits a file's name and sorts in order. */
export function timeForName(): string {
  return new Date().toISOString().replace(/[:.]/g, '');
}

export function isRoot(): boolean {
  return process.getuid?.() === 0;
}
