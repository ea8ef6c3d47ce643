// A restore builds its cluster in `incoming`, and renames that to `restored` once it is whole. That rename decides:
// after a kill, an `incoming` is deleted, and a `restored` takes the place of the old cluster.

import { existsSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { syncFolder, timeForName } from '../paths.ts';
import { stopServer } from './cluster-server.ts';

const DRAFT = 'incoming';
const READY = 'restored';
/** Version 0.1.0 kept this name for its draft until the last rename. */
const OLD_DRAFT = 'restoring';
const ASIDE = '.old-';

const beside = (folder: string, name: string): string => join(dirname(folder), name);

/**
 * Has `build` make and stop a cluster in a draft folder, and only then puts it in the place of `folder`. Returns where
 * the old one was set aside, if there was one. The caller has claimed the data folder.
 */
export async function swapCluster(
  folder: string,
  build: (draft: string) => Promise<void>,
): Promise<string | undefined> {
  try {
    await build(beside(folder, DRAFT));
    await move(beside(folder, DRAFT), beside(folder, READY));
  } catch (error) {
    await discard(beside(folder, DRAFT));
    throw error;
  }
  return finishSwap(folder);
}

/** Finishes or undoes a swap that was killed. The caller holds the data folder's lock. */
export async function recoverSwap(folder: string): Promise<void> {
  if (existsSync(beside(folder, READY))) await finishSwap(folder);
  const displaced = displacedCluster(folder);
  if (displaced) await move(displaced, folder);
  for (const draft of [DRAFT, OLD_DRAFT]) await discard(beside(folder, draft));
}

/** Whether `folder` holds a cluster, or will once `recoverSwap` has run. */
export function hasCluster(folder: string): boolean {
  return existsSync(folder) || existsSync(beside(folder, READY)) || displacedCluster(folder) !== undefined;
}

async function finishSwap(folder: string): Promise<string | undefined> {
  const aside = existsSync(folder) ? `${folder}${ASIDE}${timeForName()}` : undefined;
  if (aside) {
    await stopServer(folder);
    await move(folder, aside);
  }
  await move(beside(folder, READY), folder);
  return aside;
}

/** The cluster that version 0.1.0 had set aside when it was killed between its two renames. */
function displacedCluster(folder: string): string | undefined {
  if (existsSync(folder) || !existsSync(beside(folder, OLD_DRAFT))) return undefined;
  const setAside = readdirSync(dirname(folder)).filter((name) => name.startsWith(basename(folder) + ASIDE));
  const newest = setAside.sort().at(-1);
  return newest && beside(folder, newest);
}

async function move(from: string, to: string): Promise<void> {
  renameSync(from, to);
  await syncFolder(dirname(to));
}

/** A restore that was killed leaves its server running in the draft, or its initdb in the folder that becomes the draft. */
async function discard(draft: string): Promise<void> {
  for (const path of [draft, `${draft}.new`].filter(existsSync)) {
    await stopServer(path);
    rmSync(path, { recursive: true });
  }
}
