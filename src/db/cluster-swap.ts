import { existsSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { syncFolder, timeForName } from '../common/paths.ts';
import type { Environment } from '../config/config.ts';
import type { Log } from '../telemetry/log.ts';
import { runCluster } from './cluster.ts';
import { stopServer } from './cluster-server.ts';

/**
 * Makes a new cluster, has `fill` fill it, and only then puts it in the place of `folder`. Returns where the old
 * one was set aside, if there was one. The caller has claimed the data folder.
 */
export async function swapCluster(
  folder: string,
  env: Environment,
  log: Log,
  fill: (url: string) => Promise<void>,
): Promise<string | undefined> {
  const dataDir = dirname(folder);
  const draft = join(dataDir, 'restoring');
  await discard(draft);
  try {
    const cluster = await runCluster(draft, env, log);
    await fill(cluster.url).finally(() => cluster.stop());
    const aside = existsSync(folder) ? `${folder}.old-${timeForName()}` : undefined;
    if (aside) {
      await stopServer(folder);
      renameSync(folder, aside);
    }
    renameSync(draft, folder);
    await syncFolder(dataDir);
    return aside;
  } finally {
    await discard(draft);
  }
}

/** A restore that was killed leaves its cluster running. */
async function discard(draft: string): Promise<void> {
  if (!existsSync(draft)) return;
  await stopServer(draft);
  rmSync(draft, { recursive: true });
}
