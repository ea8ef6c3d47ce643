import { spawn, spawnSync } from 'node:child_process';
import { closeSync, fstatSync, openSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { HangoError, messageOf } from '../errors.ts';

export interface Account {
  uid: number;
  gid: number;
}

export interface Program {
  path: string;
  args: string[];
  /** The cluster's folder. */
  folder: string;
  /** From `lockFolder(folder)`. */
  lock: number;
}

export function isRoot(): boolean {
  return process.getuid?.() === 0;
}

/** Who owns a cluster that root makes, since PostgreSQL refuses to run as root. */
export function unprivilegedAccount(): Account {
  for (const name of ['hango', 'postgres', 'nobody']) {
    const [uid, gid] = ['-u', '-g'].map((flag) =>
      Number(spawnSync('id', [flag, name], { env: { PATH: '/usr/bin:/bin' }, encoding: 'utf8' }).stdout),
    );
    if (uid && gid) return { uid, gid };
  }
  throw new HangoError('postgres_failed', 'PostgreSQL cannot run as root. Make it an account: useradd --system hango');
}

/**
 * Runs `initdb` or `postgres` as the folder's owner until it ends, and rejects with its last words if it fails.
 * The lock is handed over: the folder stays locked for exactly as long as the program or any child of it lives.
 */
export function runProgram({ path, args, folder, lock }: Program): Promise<void> {
  const logFile = join(dirname(folder), 'postgres.log');
  const opened = [lock];
  try {
    const output = openSync(logFile, 'a', 0o600);
    opened.push(output);
    const logStart = fstatSync(output).size;
    const { uid, gid } = fstatSync(lock);
    // Through the descriptor, the account reaches the folder even below parents that only root may enter.
    const reachable = isRoot() && process.platform === 'linux' ? '/proc/self/fd/3' : folder;
    const child = spawn(path, ['-D', reachable, ...args], {
      ...(isRoot() && { uid, gid }),
      cwd: '/',
      env: { LC_ALL: 'C' },
      stdio: ['ignore', output, output, lock],
      // Or Ctrl-C would stop the database before hango has drained.
      detached: true,
    });
    return new Promise<number | null>((resolve, reject) => child.once('exit', resolve).once('error', reject)).then(
      (status) => {
        if (status === 0) return;
        const words = readFileSync(logFile).subarray(logStart).toString().trim().split('\n').slice(-6).join('\n');
        throw failure(words || 'It was killed.');
      },
      (error: unknown) => {
        throw failure(messageOf(error));
      },
    );

    function failure(cause: string): HangoError {
      const remedy = /EACCES|Permission denied/.test(cause)
        ? `It runs as user id ${uid}. Put PostgreSQL's programs and HANGO_DATA_DIR where that account can reach them.`
        : `Fix that and start again, or set DATABASE_URL to use another server. The full log is ${logFile}.`;
      return new HangoError('postgres_failed', `${path} failed:\n${cause}\n${remedy}`);
    }
  } finally {
    for (const descriptor of opened) closeSync(descriptor);
  }
}
