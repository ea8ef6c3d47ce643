import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { closeSync, existsSync } from 'node:fs';
import { mkdir, readdir, rm, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { inspectDatabase } from '../db/connection.ts';
import { HangoError, messageOf } from '../errors.ts';
import { renameDurably, timeForName } from '../paths.ts';
import { findClients } from './binaries.ts';
import { startClient, type Target } from './client-program.ts';
import { tryLock } from './lock.ts';

/** Matches only hango's drafts, since a backup's folder may hold other programs' files. `dump.` is version 0.1.0's form. */
const DRAFT_NAME = /\.(hango-|dump\.)[0-9a-f]+\.partial$/;

export function backupFolder(dataDir: string): string {
  return resolve(dataDir, 'backups');
}

/** The path for a new backup in the data folder, named after `label` and the time. */
export function datedBackup(dataDir: string, label: string): string {
  return join(backupFolder(dataDir), `${label}-${timeForName()}.dump`);
}

/** Writes one snapshot of the database to `file`, which must not exist. Afterwards it is either whole or absent. */
export async function writeBackup({ url, env, signal }: Target, file: string): Promise<void> {
  refuseExisting(file);
  await removeAbandonedDrafts(dirname(file));
  const { major, isHango, otherSchemas } = await inspectDatabase(url);
  if (!isHango) {
    throw new HangoError(
      'no_data',
      "The database holds none of hango's tables. Check DATABASE_URL and HANGO_DATA_DIR.",
    );
  }
  // Takes the oldest pg_dump that can read the server, because the most versions can restore its files.
  const [programs] = findClients(env, major);
  try {
    await mkdir(dirname(file), { recursive: true, mode: 0o700 });
    const excluded = otherSchemas.map((name) => `--exclude-schema=${name}`);
    const args = ['--format=custom', '--no-password', '--lock-wait-timeout=60s', ...excluded];
    await withDraft(file, async (draft) => {
      const dump = startClient(join(programs, 'pg_dump'), args, signal, url);
      // Node discards a child's unread output at its exit unless there is a listener, and `writeFile` starts late.
      dump.stdout.on('readable', () => {});
      await writeFile(draft, dump.stdout, { flag: 'r+', flush: true }).finally(() => dump.stdout.destroy());
      await dump.ended;
      refuseExisting(file);
      await renameDurably(draft, file);
    });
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

/**
 * Gives `work` an empty, private draft beside `file`. A draft holds private data and can be large, so unless `work`
 * renames it, it is deleted, even if this process is killed.
 */
async function withDraft(file: string, work: (draft: string) => Promise<void>): Promise<void> {
  const draft = `${file}.hango-${randomBytes(4).toString('hex')}.partial`;
  // This shell deletes the draft when its stdin closes, which happens however this process ends.
  const cleaner = spawn('/bin/sh', ['-c', 'read -r line; rm -f -- "$0"', draft], {
    env: { PATH: `/usr/bin:/bin:${process.env.PATH}` },
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  }).on('error', () => {});
  let lock: number | undefined;
  try {
    // Another process's `removeAbandonedDrafts` may delete the draft before it is locked. Then it is made again.
    do {
      if (lock !== undefined) closeSync(lock);
      await writeFile(draft, '', { flag: 'wx', mode: 0o600 });
      lock = await lockDraft(draft, 5000);
    } while (!existsSync(draft));
    await work(draft);
  } finally {
    await rm(draft, { force: true }).catch(() => {});
    if (lock !== undefined) closeSync(lock);
    cleaner.kill();
  }
}

/** Deletes the drafts that a power cut has left in `folder`, where permitted. A draft in use is locked, and stays. */
export async function removeAbandonedDrafts(folder: string): Promise<void> {
  const names = await readdir(folder).catch(() => []);
  for (const path of names.filter((name) => DRAFT_NAME.test(name)).map((name) => join(folder, name))) {
    const lock = await lockDraft(path);
    if (lock === undefined) continue;
    await rm(path).catch(() => {});
    closeSync(lock);
  }
}

/** A network share may have no locks. Backups to it still work, and its drafts are never taken for abandoned. */
function lockDraft(path: string, timeoutMs?: number): Promise<number | undefined> {
  return tryLock(path, timeoutMs).catch(() => undefined);
}
