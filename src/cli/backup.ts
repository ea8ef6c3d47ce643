import { resolve } from 'node:path';
import { requireOwnDataDir, withDatabase } from '../app/host.ts';
import type { Config } from '../platform/config/config.ts';
import { HangoError } from '../platform/errors.ts';
import { datedBackup, writeBackup } from '../platform/postgres/backup.ts';
import { createLog } from '../platform/telemetry/log.ts';

/** Prints the backup's path and nothing else, for scripts that copy it away. */
export async function backup(config: Config, name: string | undefined): Promise<void> {
  if (name === '-' || name?.endsWith('/'))
    throw new HangoError('invalid_request', 'A backup is a file of its own. Give a name such as hango.dump.');
  if (!name) requireOwnDataDir(config);
  const file = name ? resolve(name) : datedBackup(config.dataDir, 'hango');
  await withDatabase(config, await createLog(config.logLevel), (target) => writeBackup(target, file));
  console.log(file);
}
