// The private cluster: the PostgreSQL that hango runs in its data folder when DATABASE_URL is not set.

import { accessSync, closeSync, constants, existsSync, mkdirSync } from 'node:fs';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Environment } from '../config/config.ts';
import { HangoError, messageOf } from '../errors.ts';
import type { Log } from '../telemetry/log.ts';
import { backupFolder, removeAbandonedDrafts } from './backup.ts';
import { tryLock } from './lock.ts';
import { adoptOrStart, clusterAddress, createCluster, stopServer } from './server.ts';
import { recoverSwap } from './swap.ts';

export interface Cluster {
  url: string;
  stop(): Promise<void>;
}

/** A process that was just killed needs a moment to let go of its lock. */
const LOCK_TIMEOUT_MS = 500;
const RESTART_DELAY_MS = 1000;

/** Runs the private cluster in `dataDir`. Until `stop`, it is restarted when it dies, and the folder stays locked. */
export async function startCluster(dataDir: string, env: Environment, log: Log): Promise<Cluster> {
  const lock = await claimDataDir(dataDir);
  return runCluster(clusterFolder(dataDir), env, log, () => closeSync(lock));
}

export function clusterFolder(dataDir: string): string {
  return resolve(dataDir, 'postgres');
}

/** `startCluster` for a caller that has already claimed the data folder. `onStopped` is also called if the start fails. */
export async function runCluster(folder: string, env: Environment, log: Log, onStopped?: () => void): Promise<Cluster> {
  const { url, release } = clusterAddress(folder);
  const stopping = new AbortController();
  const { signal } = stopping;
  let supervising: Promise<void> | undefined;

  async function restartAfter(firstEnd: Promise<void>): Promise<void> {
    await firstEnd;
    while (!signal.aborted) {
      log.warn('lost the private PostgreSQL cluster; bringing it back');
      try {
        await (await adoptOrStart(folder, url, env, signal)).ended;
      } catch (err) {
        if (!signal.aborted) log.error({ err }, 'the private PostgreSQL cluster did not start');
        await sleep(RESTART_DELAY_MS, undefined, { signal }).catch(() => {});
      }
    }
  }

  async function shutDown(): Promise<void> {
    stopping.abort();
    try {
      await supervising;
      if (existsSync(folder)) await stopServer(folder);
    } finally {
      release();
      onStopped?.();
    }
  }

  try {
    if (!existsSync(folder)) await createCluster(folder, env);
    supervising = restartAfter((await adoptOrStart(folder, url, env, signal)).ended);
  } catch (error) {
    await shutDown();
    throw error;
  }
  let stopped: Promise<void> | undefined;
  return { url, stop: () => (stopped ??= shutDown()) };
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
  const lock = await tryLock(dataDir, LOCK_TIMEOUT_MS);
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
