import { spawnSync } from 'node:child_process';
import { closeSync, constants, openSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf, HangoError, messageOf } from '../errors.ts';

const MACOS_O_EXLOCK = 0x20;
const RETRY_MS = 20;

/**
 * Takes the kernel's lock (flock) on a folder or a file, or returns undefined when it stays taken for `patienceMs`. The lock
 * belongs to the returned descriptor and lasts until every process that holds a copy has closed it or died.
 */
export async function lockFolder(folder: string, patienceMs = 0): Promise<number | undefined> {
  const deadline = performance.now() + patienceMs;
  for (;;) {
    const descriptor = process.platform === 'darwin' ? openLocked(folder) : openAndLock(folder);
    if (descriptor !== undefined || performance.now() >= deadline) return descriptor;
    await sleep(RETRY_MS);
  }
}

function openLocked(folder: string): number | undefined {
  try {
    return openSync(folder, constants.O_RDONLY | constants.O_NONBLOCK | MACOS_O_EXLOCK);
  } catch (error) {
    if (codeOf(error) === 'EAGAIN') return undefined;
    throw error;
  }
}

/** Node has no call for flock, but the lock that the program takes on an inherited descriptor outlives it. */
function openAndLock(folder: string): number | undefined {
  const descriptor = openSync(folder, 'r');
  const { status, stderr, error } = spawnSync('flock', ['-n', '3'], {
    stdio: ['ignore', 'ignore', 'pipe', descriptor],
    env: { PATH: `/usr/bin:/bin:${process.env.PATH}` },
    encoding: 'utf8',
  });
  if (status === 0) return descriptor;
  closeSync(descriptor);
  if (!error && !stderr) return undefined;
  throw new HangoError(
    'data_folder_unusable',
    `Cannot lock ${folder}: ${messageOf(error ?? stderr).trim()}. Install flock (util-linux), and keep HANGO_DATA_DIR on a local disk.`,
  );
}
