import { accessSync, closeSync, constants, existsSync, mkdirSync } from 'node:fs';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Environment } from '../config/config.ts';
import { HangoError, messageOf } from '../errors.ts';
import type { Log } from '../telemetry/log.ts';
import { backupFolder } from './backup.ts';
import { removeAbandonedDrafts } from './backup-drafts.ts';
import { clusterAddress, createCluster } from './cluster-folder.ts';
import { lockFolder } from './cluster-lock.ts';
import { adoptOrStart, stopServer, type Watched } from './cluster-server.ts';
import { recoverSwap } from './cluster-swap.ts';

export interface Cluster {
  url: string;
  stop(): Promise<void>;
}

/** A process that was just killed needs a moment to let go of its lock. */
const LOCK_PATIENCE_MS = 500;
const RESTART_DELAY_MS = 1000;

/** Runs the private PostgreSQL cluster in `dataDir`, and keeps it running and the folder locked until `stop`. */
export async function startCluster(dataDir: string, env: Environment, log: Log): Promise<Cluster> {
  const lock = await claimDataDir(dataDir);
  return runCluster(clusterFolder(dataDir), env, log, () => closeSync(lock));
}

export function clusterFolder(dataDir: string): string {
  return resolve(dataDir, 'postgres');
}

/** For a caller that has claimed the data folder. `onStopped` is also called when the start fails. */
export async function runCluster(folder: string, env: Environment, log: Log, onStopped?: () => void): Promise<Cluster> {
  const address = clusterAddress(folder);
  const stopping = new AbortController();
  const start = (): Promise<Watched> => adoptOrStart(folder, address.url, env, stopping.signal);
  let watching: Promise<void> | undefined;

  async function shutDown(): Promise<void> {
    stopping.abort();
    try {
      await watching;
      if (existsSync(folder)) await stopServer(folder);
    } finally {
      address.release();
      onStopped?.();
    }
  }

  try {
    if (!existsSync(folder)) await createCluster(folder, env);
    watching = keepRunning(await start(), start, stopping.signal, log);
  } catch (error) {
    await shutDown();
    throw error;
  }
  let stopped: Promise<void> | undefined;
  return { url: address.url, stop: () => (stopped ??= shutDown()) };
}

/** Locks the data folder until the returned descriptor is closed, and clears up after a killed restore or backup. */
export async function claimDataDir(dataDir: string): Promise<number> {
  try {
    mkdirSync(dataDir, { recursive: true, mode: 0o700 });
    accessSync(dataDir, constants.R_OK | constants.W_OK | constants.X_OK);
  } catch (error) {
    throw new HangoError(
      'data_folder_unusable',
      `Cannot use the data folder (${messageOf(error)}). Set HANGO_DATA_DIR to a folder that this account can write to.`,
    );
  }
  const lock = await lockFolder(dataDir, LOCK_PATIENCE_MS);
  if (lock === undefined) {
    throw new HangoError(
      'data_folder_in_use',
      `Another hango is running on ${dataDir}. Stop it first, or set HANGO_DATA_DIR to another folder.`,
    );
  }
  try {
    await recoverSwap(clusterFolder(dataDir));
    await removeAbandonedDrafts(backupFolder(dataDir));
    return lock;
  } catch (error) {
    closeSync(lock);
    throw error;
  }
}

async function keepRunning(
  first: Watched,
  restart: () => Promise<Watched>,
  signal: AbortSignal,
  log: Log,
): Promise<void> {
  await first.gone;
  while (!signal.aborted) {
    log.warn('lost the private PostgreSQL cluster; bringing it back');
    try {
      await (await restart()).gone;
    } catch (err) {
      if (!signal.aborted) log.error({ err }, 'the private PostgreSQL cluster did not start');
      await sleep(RESTART_DELAY_MS, undefined, { signal }).catch(() => {});
    }
  }
}
