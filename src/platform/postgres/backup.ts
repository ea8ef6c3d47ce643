import { existsSync } from 'node:fs';
import { mkdir, rename, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { HangoError, messageOf } from '../errors.ts';
import { syncFolder, timeForName } from '../paths.ts';
import { removeAbandonedDrafts, withDraft } from './backup-drafts.ts';
import { findClients } from './binaries.ts';
import { startClient, survey, type Target } from './client-program.ts';

export function backupFolder(dataDir: string): string {
  return resolve(dataDir, 'backups');
}

/** A name in the data folder's backups, made of `label` and the time. */
export function datedBackup(dataDir: string, label: string): string {
  return join(backupFolder(dataDir), `${label}-${timeForName()}.dump`);
}

/** Writes one snapshot of the database to `file`, which is whole or absent afterwards and replaces nothing. */
export async function writeBackup({ url, env, signal }: Target, file: string): Promise<void> {
  refuseExisting(file);
  await removeAbandonedDrafts(dirname(file));
  const { major, isHango, otherSchemas } = await survey(url);
  if (!isHango) {
    throw new HangoError(
      'no_data',
      "The database holds none of hango's tables. Check DATABASE_URL and HANGO_DATA_DIR.",
    );
  }
  // The oldest that can read the server: its files are the ones that most versions can restore.
  const [programs] = findClients(env, major);
  try {
    await mkdir(dirname(file), { recursive: true, mode: 0o700 });
    const excluded = otherSchemas.map((name) => `--exclude-schema=${name}`);
    const args = ['--format=custom', '--no-password', '--lock-wait-timeout=60s', ...excluded];
    await withDraft(file, async (draft) => {
      const dump = startClient(join(programs, 'pg_dump'), args, signal, url);
      // Without a listener, what a child wrote is thrown away when it ends.
      dump.stdout.on('readable', () => {});
      await writeFile(draft, dump.stdout, { flag: 'r+', flush: true }).finally(() => dump.stdout.destroy());
      await dump.ended;
      refuseExisting(file);
      await rename(draft, file);
    });
    await syncFolder(dirname(file));
  } catch (error) {
    throw new HangoError(
      'backup_failed',
      `No backup was written to ${file}: ${messageOf(error)}\nCheck the folder, its free space and the database, and try again.`,
    );
  }
}

function refuseExisting(file: string): void {
  if (existsSync(file))
    throw new HangoError('backup_exists', `${file} already exists. Name a new file, or move it away.`);
}
