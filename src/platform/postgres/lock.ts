import { spawnSync } from 'node:child_process';
import { closeSync, constants, openSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf, HangoError, messageOf } from '../errors.ts';

const MACOS_O_EXLOCK = 0x20;
const RETRY_MS = 20;

/**
 * Takes the kernel's lock (flock) on a folder or a file, and returns the descriptor that holds it, or undefined if the
 * lock is still taken after `timeoutMs`. It lasts until every process with a copy of the descriptor has closed it or died.
 */
export async function tryLock(path: string, timeoutMs = 0): Promise<number | undefined> {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    const descriptor = process.platform === 'darwin' ? lockOnMacOs(path) : lockOnLinux(path);
    if (descriptor !== undefined || performance.now() >= deadline) return descriptor;
    await sleep(RETRY_MS);
  }
}

function lockOnMacOs(path: string): number | undefined {
  try {
    return openSync(path, constants.O_RDONLY | constants.O_NONBLOCK | MACOS_O_EXLOCK);
  } catch (error) {
    if (codeOf(error) === 'EAGAIN') return undefined;
    throw error;
  }
}

/** Node has no flock call. The `flock` program locks a descriptor that it inherits, and the lock stays when it exits. */
function lockOnLinux(path: string): number | undefined {
  const descriptor = openSync(path, 'r');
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
    `Cannot lock ${path}: ${messageOf(error ?? stderr).trim()}. Install flock (util-linux), and keep HANGO_DATA_DIR on a local disk.`,
  );
}
