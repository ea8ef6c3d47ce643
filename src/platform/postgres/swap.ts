// Replaces the private cluster with a restored one, safely across a kill. The new cluster is built in `incoming`, which
// is renamed to `restored` once it is whole. That rename is the commit point: after a kill, an `incoming` folder is
// deleted, and a `restored` folder takes the place of the old cluster.

import { existsSync, readdirSync, rmSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { renameDurably, timeForName } from '../paths.ts';
import { stopServer } from './server.ts';

const DRAFT = 'incoming';
const READY = 'restored';
/** The draft of version 0.1.0, which had no `restored` step. */
const OLD_DRAFT = 'restoring';
const ASIDE = '.old-';

const beside = (folder: string, name: string): string => join(dirname(folder), name);

/**
 * Calls `build`, which makes a cluster in a draft folder and stops it, and then moves that cluster to `folder`. Returns
 * the new path of the old cluster, if there was one. The caller holds the data folder's lock.
 */
export async function swapCluster(
  folder: string,
  build: (draft: string) => Promise<void>,
): Promise<string | undefined> {
  const draft = beside(folder, DRAFT);
  try {
    await build(draft);
    await renameDurably(draft, beside(folder, READY));
  } catch (error) {
    await discard(draft);
    throw error;
  }
  return finishSwap(folder);
}

/** Finishes or undoes a swap that was killed. The caller holds the data folder's lock. */
export async function recoverSwap(folder: string): Promise<void> {
  if (existsSync(beside(folder, READY))) await finishSwap(folder);
  const displaced = displacedCluster(folder);
  if (displaced) await renameDurably(displaced, folder);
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
    await renameDurably(folder, aside);
  }
  await renameDurably(beside(folder, READY), folder);
  return aside;
}

/** The cluster that version 0.1.0 had set aside when it was killed between its two renames. */
function displacedCluster(folder: string): string | undefined {
  if (existsSync(folder) || !existsSync(beside(folder, OLD_DRAFT))) return undefined;
  const setAside = readdirSync(dirname(folder)).filter((name) => name.startsWith(basename(folder) + ASIDE));
  const newest = setAside.sort().at(-1);
  return newest && beside(folder, newest);
}

/** Deletes a draft. A killed restore may have left its server running there, or its initdb in `DRAFT.new`. */
async function discard(draft: string): Promise<void> {
  for (const path of [draft, `${draft}.new`].filter(existsSync)) {
    await stopServer(path);
    rmSync(path, { recursive: true });
  }
}
