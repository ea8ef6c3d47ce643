import { closeSync, statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Config } from '../platform/config/config.ts';
import { inspectDatabase } from '../platform/db/connection.ts';
import { HangoError } from '../platform/errors.ts';
import { isRoot } from '../platform/paths.ts';
import type { Target } from '../platform/postgres/client-program.ts';
import { type Cluster, clusterFolder, startCluster } from '../platform/postgres/cluster.ts';
import { tryLock } from '../platform/postgres/lock.ts';
import { clusterAddress } from '../platform/postgres/server.ts';
import { hasCluster, recoverSwap } from '../platform/postgres/swap.ts';
import type { Log } from '../platform/telemetry/log.ts';
import { finishRestore } from './finish-restore.ts';

const PATIENCE_MS = 30_000;
const RETRY_MS = 100;

/**
 * Gives a command on the host its database for the length of `work`: the one in DATABASE_URL, the private cluster
 * of a running hango, or the private cluster started just for this. It makes no cluster, and migrates only to finish a
 * restore that was killed.
 */
export function withDatabase<T>(config: Config, log: Log, work: (target: Target) => Promise<T>): Promise<T> {
  const { databaseUrl, env } = config;
  return interruptible(async (signal) => {
    const cluster = databaseUrl ? { url: databaseUrl, stop: undefined } : await reachCluster(config, log, signal);
    try {
      await finishRestore(cluster.url, config, log);
      return await work({ url: cluster.url, env, signal });
    } finally {
      await cluster.stop?.();
    }
  });
}

/** Files that root made in another account's data folder could not be read by that account. */
export function requireOwnDataDir({ dataDir }: Config): void {
  const owner = statSync(dataDir, { throwIfNoEntry: false })?.uid;
  if (!isRoot() || !owner) return;
  throw new HangoError(
    'wrong_account',
    `${dataDir} belongs to user id ${owner}. Run this as that account, not as root.`,
  );
}

/** Turns Ctrl-C and SIGTERM into an abort that `work` has to heed, so that it stops what it has started. */
export async function interruptible<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const stopping = new AbortController();
  const abort = (): void => stopping.abort(new HangoError('interrupted', 'Interrupted.'));
  process.on('SIGINT', abort).on('SIGTERM', abort);
  try {
    return await work(stopping.signal);
  } catch (error) {
    stopping.signal.throwIfAborted();
    throw error;
  } finally {
    process.off('SIGINT', abort).off('SIGTERM', abort);
  }
}

/** Whoever holds the data folder may be just starting or stopping its cluster, so this looks until one way works. */
async function reachCluster({ dataDir, env }: Config, log: Log, signal: AbortSignal): Promise<Cluster> {
  const folder = clusterFolder(dataDir);
  if (!hasCluster(folder)) {
    // A first restore that was killed has left its server running.
    const lock = await tryLock(dataDir).catch(() => undefined);
    if (lock !== undefined) await recoverSwap(folder).finally(() => closeSync(lock));
    throw new HangoError(
      'no_data',
      `There is no database in ${dataDir}, and DATABASE_URL is not set. Run this as the account that runs hango, in the folder with its .env.`,
    );
  }
  const deadline = performance.now() + PATIENCE_MS;
  for (;;) {
    const lock = await tryLock(dataDir);
    if (lock !== undefined) {
      closeSync(lock);
      return startCluster(dataDir, env, log);
    }
    const address = clusterAddress(folder);
    try {
      await inspectDatabase(address.url);
      return { url: address.url, stop: async () => address.release() };
    } catch (error) {
      address.release();
      if (performance.now() > deadline) throw error;
    }
    await sleep(RETRY_MS, undefined, { signal });
  }
}
