import { lstat, open, realpath } from 'node:fs/promises';
import { basename, dirname, join, relative, sep } from 'node:path';
import { codeOf } from './errors.ts';

/** Whether `path` is `folder` or lies under it, going by their names alone. */
export function isWithin(folder: string, path: string): boolean {
  return relative(folder, path).split(sep)[0] !== '..';
}

/** Where an absolute path leads, also if its last parts do not exist yet. Null when that cannot be told, as for a broken link. */
export async function destinationOf(path: string): Promise<string | null> {
  try {
    return await realpath(path);
  } catch (error) {
    if (codeOf(error) !== 'ENOENT' || (await lstat(path).catch(() => null))) return null;
    const parent = await destinationOf(dirname(path));
    return parent && join(parent, basename(path));
  }
}

/** Makes the renames in `folder` last through a power cut. */
export async function syncFolder(folder: string): Promise<void> {
  const handle = await open(folder);
  await handle.sync().finally(() => handle.close());
}

/** Now, as a part of a file's name. */
export function timeForName(): string {
  return new Date().toISOString().replace(/[:.]/g, '');
}
