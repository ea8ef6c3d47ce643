import { resolve } from 'node:path';
import { withDatabase } from '../app/host.ts';
import type { Config } from '../config/config.ts';
import { datedBackup, writeBackup } from '../db/backup.ts';
import { createLog } from '../telemetry/log.ts';

/** Prints the backup's path and nothing else, for scripts that copy it away. */
export async function backup(config: Config, name: string | undefined): Promise<void> {
  const file = name ? resolve(name) : datedBackup(config.dataDir, 'hango');
  await withDatabase(config, await createLog(config.logLevel), (target) => writeBackup(target, file));
  console.log(file);
}
