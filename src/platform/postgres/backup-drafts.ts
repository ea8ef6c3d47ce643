// A backup is written to a draft beside its file. A draft holds private data and can be large, so none may outlive
// its writer.

import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { closeSync, existsSync } from 'node:fs';
import { readdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { lockFolder } from './cluster-lock.ts';

/** Narrow, because a backup may go to a folder with other programs' files. The second form is version 0.1.0's. */
const DRAFT_NAME = /\.(hango-|dump\.)[0-9a-f]+\.partial$/;

/** Gives `work` an empty, private draft for `file`. Unless `work` renames it, it is deleted, also if this process is killed. */
export async function withDraft(file: string, work: (draft: string) => Promise<void>): Promise<void> {
  const draft = `${file}.hango-${randomBytes(4).toString('hex')}.partial`;
  // Its input closes when this process ends, however that happens.
  const cleaner = spawn('/bin/sh', ['-c', 'read -r line; rm -f -- "$0"', draft], {
    env: { PATH: `/usr/bin:/bin:${process.env.PATH}` },
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  }).on('error', () => {});
  let lock: number | undefined;
  try {
    // `removeAbandonedDrafts` may take it before it is locked.
    do {
      if (lock !== undefined) closeSync(lock);
      await writeFile(draft, '', { flag: 'wx', mode: 0o600 });
      lock = await tryLock(draft, 5000);
    } while (!existsSync(draft));
    await work(draft);
  } finally {
    await rm(draft, { force: true }).catch(() => {});
    if (lock !== undefined) closeSync(lock);
    cleaner.kill();
  }
}

/** Deletes the drafts that a power cut has left in `folder`, as far as it may. One that is being written is locked. */
export async function removeAbandonedDrafts(folder: string): Promise<void> {
  const names = await readdir(folder).catch(() => []);
  for (const path of names.filter((name) => DRAFT_NAME.test(name)).map((name) => join(folder, name))) {
    const lock = await tryLock(path, 0);
    if (lock === undefined) continue;
    await rm(path).catch(() => {});
    closeSync(lock);
  }
}

/** A network share may have no locks. Backups to it still work, and its drafts are never taken for abandoned. */
function tryLock(path: string, patienceMs: number): Promise<number | undefined> {
  return lockFolder(path, patienceMs).catch(() => undefined);
}
