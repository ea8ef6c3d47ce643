import { accessSync, constants, existsSync, type StatsFs, statfsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { clusterFolder } from '../platform/postgres/cluster.ts';

export interface Disk {
  state: 'ok' | 'nearly full' | 'full';
  /** In bytes, for an account other than root. */
  free: number;
  /** The free space below which it is nearly full. */
  lowMark: number;
}

const MB = 1e6;
const GB = 1e9;
/** PostgreSQL crashes when it cannot add a 16 MB file to its write-ahead log. */
const FULL_BYTES = 32 * MB;

/** `path` or its closest ancestor that exists, if that is a folder that this account can write to. */
export function nearestWritableFolder(path: string): string | undefined {
  if (!existsSync(path)) return nearestWritableFolder(dirname(path));
  try {
    // The slash refuses a file.
    accessSync(join(path, '/'), constants.W_OK | constants.X_OK);
    return path;
  } catch {
    return undefined;
  }
}

/**
 * The disk of the data folder. It is nearly full with less than a tenth free, or 64 MB on a tiny disk, or 2 GB on a
 * large one. Undefined if it cannot be measured, or if hango cannot write to it, as in a read-only container.
 */
export function measureDisk(dataDir: string): Disk | undefined {
  const folder = nearestWritableFolder(clusterFolder(dataDir));
  const stats = folder ? statsOf(folder) : undefined;
  // Some virtual file systems report no size.
  if (!stats?.blocks) return undefined;
  const { bsize, blocks, bavail } = stats;
  const free = bavail * bsize;
  const lowMark = Math.min(Math.max((blocks * bsize) / 10, 2 * FULL_BYTES), 2 * GB);
  if (free < FULL_BYTES) return { state: 'full', free, lowMark };
  return { state: free < lowMark ? 'nearly full' : 'ok', free, lowMark };
}

function statsOf(folder: string): StatsFs | undefined {
  try {
    return statfsSync(folder);
  } catch {
    return undefined;
  }
}

export function formatBytes(bytes: number): string {
  return bytes < GB ? `${Math.floor(bytes / MB)} MB` : `${(bytes / GB).toFixed(1)} GB`;
}
