import { closeSync, existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { interruptible, requireOwnDataDir } from '../app/host.ts';
import { HangoError } from '../common/errors.ts';
import type { Config } from '../config/config.ts';
import { datedBackup, writeBackup } from '../db/backup.ts';
import { survey, type Target } from '../db/client-program.ts';
import { claimDataDir, clusterFolder, runCluster } from '../db/cluster.ts';
import { clusterMajor } from '../db/cluster-folder.ts';
import { swapCluster } from '../db/cluster-swap.ts';
import { checkServer, foreignTables } from '../db/migrate.ts';
import { checkBackup, loadBackup } from '../db/restore.ts';
import { SETTLE_RESTORED } from '../runs/restored.ts';
import { createLog } from '../telemetry/log.ts';

interface Order {
  file: string;
  replace: boolean;
  signal: AbortSignal;
}

export function restore(config: Config, name: string, replace: boolean): Promise<void> {
  requireOwnDataDir(config);
  return interruptible(async (signal) => {
    const order = { file: resolve(name), replace, signal };
    await checkBackup(order.file, config.env, signal);
    await (config.databaseUrl ? intoServer(config, config.databaseUrl, order) : intoCluster(config, order));
    console.log(
      'You can start hango. Keys and people are as at the backup: remove again those that had gone, and if your own key is newer, run `hango init`.',
    );
  });
}

async function intoServer(config: Config, url: string, { file, replace, signal }: Order): Promise<void> {
  const found = await survey(url);
  checkServer(found);
  if (found.isServed) {
    throw new HangoError(
      'database_in_use',
      'A hango is running on the database in DATABASE_URL. Stop every node first.',
    );
  }
  const target = { url, env: config.env, signal };
  const foreign = found.isHango ? foreignTables(found.tables) : found.tables;
  if (foreign.length > 0) {
    throw new HangoError(
      'database_unsuitable',
      `The database in DATABASE_URL holds another program's tables, such as ${foreign[0]}. Move them, or make an empty database for hango.`,
    );
  }
  if (found.isHango) {
    if (!replace) throw hasData('The database in DATABASE_URL');
    await saveReplaced(config, target);
  }
  await loadBackup(target, file, SETTLE_RESTORED);
  console.log(`Restored ${file} into the database in DATABASE_URL.`);
}

/** Always into a new cluster, so that it also serves when the old one is damaged or of another major version. */
async function intoCluster(config: Config, { file, replace, signal }: Order): Promise<void> {
  const { dataDir, env } = config;
  const log = await createLog(config.logLevel);
  const folder = clusterFolder(dataDir);
  const lock = await claimDataDir(dataDir);
  try {
    if (existsSync(folder)) {
      if (!replace) throw hasData(`The private cluster in ${dataDir}`);
      try {
        const old = await runCluster(folder, env, log);
        await saveReplaced(config, { url: old.url, env, signal }).finally(() => old.stop());
      } catch (error) {
        if (!(error instanceof HangoError) || signal.aborted) throw error;
        console.log(`The present cluster cannot be backed up, so only its folder will be kept. ${error.message}`);
      }
    }
    const aside = await swapCluster(folder, env, log, (url) => loadBackup({ url, env, signal }, file, SETTLE_RESTORED));
    console.log(`Restored ${file} into a new private cluster, on PostgreSQL ${clusterMajor(folder)}.`);
    if (aside) console.log(`The old cluster is in ${aside}. Delete it when you no longer need it.`);
  } finally {
    closeSync(lock);
  }
}

async function saveReplaced({ dataDir }: Config, target: Target): Promise<void> {
  const file = datedBackup(dataDir, 'before-restore');
  await writeBackup(target, file);
  console.log(`Saved the present data as ${file}`);
}

function hasData(place: string): HangoError {
  return new HangoError(
    'database_not_empty',
    `${place} already has data. Add --replace to save it and restore over it.`,
  );
}
