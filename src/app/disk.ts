import { randomBytes, randomUUID } from 'node:crypto';
import { accessSync, constants, existsSync, type StatsFs, statfsSync } from 'node:fs';
import { type FileHandle, open, unlink } from 'node:fs/promises';
import { hostname } from 'node:os';
import { dirname, join } from 'node:path';
import { tenantIds } from '../core/accounts/tenants.ts';
import { resolveAlerts, tellAdminsOnce } from '../core/outbox/tell-once.ts';
import type { Services } from '../core/runs/services.ts';
import { type RunningJob, startJob } from '../platform/jobs.ts';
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

const LOOK_MS = 5000;
/** A disk counts as mended only well above its low mark, so that one that hovers there causes a single warning. */
const MENDED_FACTOR = 1.25;
const RESERVE_BYTES = 1024 * 1024;

/** Warns the admins once when the disk is nearly full, and again if that happens after it was mended. */
export function startDiskWarning(services: Services): RunningJob {
  const { config, db, log } = services;
  // Each node has its own disk.
  const alertKey = `disk_low ${hostname()} ${config.dataDir}`;
  let recorded: 'warned' | 'mended' | undefined;
  let logged = false;
  let reserve: FileHandle | undefined;

  async function warn(free: string): Promise<void> {
    if (!logged) log.warn({ free, folder: config.dataDir }, 'the disk is nearly full; free some space');
    logged = true;
    await reserve?.close();
    for (const id of await tenantIds(db))
      await tellAdminsOnce(services, id, alertKey, (words) => words.alerts.disk_low(free));
    recorded = 'warned';
  }

  async function settle(): Promise<void> {
    await resolveAlerts(db, [alertKey]);
    if (!config.databaseUrl) reserve = await reserveSpace(config.dataDir);
    logged = false;
    recorded = 'mended';
  }

  async function look(): Promise<void> {
    const disk = measureDisk(config.dataDir);
    if (!disk) return;
    if (disk.state !== 'ok' && recorded !== 'warned') await warn(formatBytes(disk.free));
    if (disk.free >= disk.lowMark * MENDED_FACTOR && recorded !== 'mended') await settle();
  }

  const looking = startJob(services, { name: 'checking the disk', everyMs: LOOK_MS, run: look });
  return { wake: looking.wake, stop: () => looking.stop().then(() => reserve?.close()) };
}

/**
 * Holds some space until the file is closed, so that the private cluster can store the warning even if the disk fills
 * between two looks. The file has no name, so a crash leaves nothing behind.
 */
async function reserveSpace(folder: string): Promise<FileHandle> {
  const path = join(folder, `reserve-${randomUUID()}`);
  const file = await open(path, 'wx', 0o600);
  try {
    await unlink(path);
    // Zeros would take no space on a file system that compresses.
    await file.writeFile(randomBytes(RESERVE_BYTES));
    return file;
  } catch (error) {
    await file.close();
    throw error;
  }
}
