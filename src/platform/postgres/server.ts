// Creates, starts and stops the PostgreSQL server of one cluster folder. `initdb` and `postgres` inherit a lock on
// that folder, so a free lock proves that none of their processes is left, even after hango was killed.

import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { aborted } from 'node:util';
import type pg from 'pg';
import type { Environment } from '../config/config.ts';
import { openConnection } from '../db/connection.ts';
import { outageReasonOf } from '../db/outage.ts';
import { codeOf, HangoError, messageOf } from '../errors.ts';
import { isRoot, renameDurably } from '../paths.ts';
import { binaryFolders, findBinaries } from './binaries.ts';
import { tryLock } from './lock.ts';

const ROLE = 'hango';
const SOCKET_FILE = '.s.PGSQL.5432';
const MAX_SOCKET_PATH_BYTES = 103;
const POLL_MS = 5;
const START_TIMEOUT_MS = 120_000;
const STOP_TIMEOUT_MS = 10_000;

const SETTINGS = {
  listen_addresses: '',
  port: '5432',
  unix_socket_directories: '.',
  unix_socket_permissions: '0700',
  shared_buffers: '16MB',
  max_wal_size: '256MB',
  // A large file then reaches the disk bit by bit, and not in one burst that other people's commits wait behind.
  backend_flush_after: '256kB',
  // Nothing replicates from this server, so the replication launcher's process can be saved.
  max_logical_replication_workers: '0',
  // systemd deletes the other kinds of shared memory when their owner logs out.
  dynamic_shared_memory_type: 'mmap',
  // Errors and their statements can quote what people wrote. These two levels rank above `error`, so neither is logged.
  log_min_messages: 'log',
  log_min_error_statement: 'panic',
  log_error_verbosity: 'terse',
  log_checkpoints: 'off',
};

/** Makes the cluster under another name first, so that `folder` is either whole or absent after a crash. */
export async function createCluster(folder: string, env: Environment): Promise<void> {
  const initdb = join(findBinaries(binaryFolders(env), env), 'initdb');
  const locale = process.platform === 'darwin' ? 'en_US.UTF-8' : 'C.UTF-8';
  const args = ['-U', ROLE, '-E', 'UTF8', `--locale=${locale}`, '--data-checksums', '--no-instructions'];
  const draft = `${folder}.new`;
  fs.mkdirSync(draft, { recursive: true, mode: 0o700 });
  // An initdb that a killed hango started may still be running, so this waits for its lock.
  const lock = await tryLock(draft, 60_000);
  if (lock === undefined)
    throw new HangoError('data_folder_in_use', `An earlier initdb is stuck in ${draft}. End it and start again.`);
  try {
    for (const entry of fs.readdirSync(draft)) fs.rmSync(join(draft, entry), { recursive: true });
    if (isRoot()) giveToUnprivilegedAccount(lock);
    await runProgram(initdb, [...args, '--auth-local=trust', '--auth-host=reject'], draft, lock);
  } finally {
    fs.closeSync(lock);
  }
  await renameDurably(draft, folder);
}

/** PostgreSQL refuses to run as root, so the cluster of a hango that runs as root belongs to another account. */
function giveToUnprivilegedAccount(descriptor: number): void {
  for (const name of ['hango', 'postgres', 'nobody']) {
    const [uid, gid] = ['-u', '-g'].map((flag) =>
      Number(spawnSync('id', [flag, name], { env: { PATH: '/usr/bin:/bin' }, encoding: 'utf8' }).stdout),
    );
    if (uid && gid) return fs.fchownSync(descriptor, uid, gid);
  }
  throw new HangoError('postgres_failed', 'PostgreSQL cannot run as root. Make it an account: useradd --system hango');
}

/** The major version of PostgreSQL that made the cluster. */
export function clusterMajor(folder: string): number {
  const file = join(folder, 'PG_VERSION');
  const major = fs.existsSync(file) ? Number.parseInt(fs.readFileSync(file, 'utf8'), 10) : 0;
  if (major > 0) return major;
  throw new HangoError(
    'data_folder_unusable',
    `${folder} holds no PostgreSQL cluster that this account can read. Run hango as its owner, or move it away to start afresh.`,
  );
}

/**
 * The URL of the cluster's socket, which is inside `folder`, where only the owner may enter. When that path is too
 * long for a socket, or has a comma, the URL goes through a private symbolic link, which `release` deletes.
 */
export function clusterAddress(folder: string): { url: string; release: () => void } {
  const urlOf = (host: string): string =>
    `postgres://${ROLE}@localhost:5432/postgres?host=${encodeURIComponent(host)}&sslmode=disable`;
  const suitsSocket = (host: string): boolean =>
    Buffer.byteLength(join(host, SOCKET_FILE)) <= MAX_SOCKET_PATH_BYTES && !host.includes(',');
  if (suitsSocket(folder)) return { url: urlOf(folder), release: () => {} };
  const temporary = suitsSocket(join(tmpdir(), 'hango-XXXXXX', 'postgres')) ? tmpdir() : '/tmp';
  const links = fs.mkdtempSync(join(temporary, 'hango-'));
  fs.symlinkSync(folder, join(links, 'postgres'));
  return { url: urlOf(join(links, 'postgres')), release: () => fs.rmSync(links, { recursive: true, force: true }) };
}

/**
 * Returns once the cluster takes connections. A server that an earlier hango left running is adopted; otherwise one is
 * started when the folder's lock is free. `ended` resolves when the server has ended or `signal` has aborted.
 */
export async function adoptOrStart(
  folder: string,
  url: string,
  env: Environment,
  signal: AbortSignal,
): Promise<{ ended: Promise<void> }> {
  const deadline = performance.now() + START_TIMEOUT_MS;
  let child: Promise<void> | undefined;
  for (;;) {
    signal.throwIfAborted();
    try {
      return { ended: untilEnded(await openConnection(url, 'hango-watch'), child, signal) };
    } catch (error) {
      if (!outageReasonOf(error) || performance.now() > deadline) {
        throw new HangoError(
          'postgres_failed',
          `The cluster in ${folder} accepts no connection: ${messageOf(error)}. See postgres.log beside it.`,
        );
      }
    }
    const lock = child ? undefined : await tryLock(folder);
    if (lock !== undefined) child = runServer(folder, lock, env).finally(() => fs.closeSync(lock));
    // A server that fails to start rejects here. One that was shut down meanwhile is started again.
    const exited = child?.then(() => (child = undefined));
    await Promise.race([sleep(POLL_MS), ...(exited ? [exited] : [])]);
  }
}

/** An adopted server is not our child, so an idle connection watches for its end. For a child, that process is saved. */
async function untilEnded(client: pg.Client, child: Promise<void> | undefined, signal: AbortSignal): Promise<void> {
  const closed = new Promise((resolve) => client.once('end', resolve));
  if (child) await client.end();
  await Promise.race([child?.catch(() => {}) ?? closed, aborted(signal, client)]);
  client.connection.stream.destroy();
}

async function runServer(folder: string, lock: number, env: Environment): Promise<void> {
  const postgres = join(findBinaries(binaryFolders(env), env, clusterMajor(folder)), 'postgres');
  // PostgreSQL would take any process with the old pid for a live server, but the free lock has proved it dead.
  // A server that was started by hand, with another socket folder, never held the lock, so its files are left alone.
  const { socketFolder } = readPidFile(folder);
  if (!socketFolder || socketFolder === SETTINGS.unix_socket_directories)
    for (const file of ['postmaster.pid', `${SOCKET_FILE}.lock`]) fs.rmSync(join(folder, file), { force: true });
  const args = Object.entries(SETTINGS).map(([name, value]) => `--${name}=${value}`);
  await runProgram(postgres, args, folder, lock);
}

/** Runs `initdb` or `postgres` as the folder's owner until it exits. A failure quotes the end of the program's log. */
async function runProgram(path: string, args: string[], folder: string, lock: number): Promise<void> {
  const logFile = join(dirname(folder), 'postgres.log');
  const output = fs.openSync(logFile, 'a', 0o600);
  const logStart = fs.fstatSync(output).size;
  const { uid, gid } = fs.fstatSync(lock);
  // Through the lock's descriptor, the account reaches the folder even below parents that only root may enter.
  const reachable = isRoot() && process.platform === 'linux' ? '/proc/self/fd/3' : folder;
  let cause: string;
  try {
    const child = spawn(path, ['-D', reachable, ...args], {
      ...(isRoot() && { uid, gid }),
      cwd: '/',
      env: { LC_ALL: 'C' },
      stdio: ['ignore', output, output, lock],
      // In hango's process group, Ctrl-C would stop the database before hango has drained.
      detached: true,
    });
    await once(child, 'exit');
    if (child.exitCode === 0) return;
    const logged = fs.readFileSync(logFile).subarray(logStart).toString().trim();
    cause = logged.split('\n').slice(-6).join('\n') || 'It was killed.';
  } catch (error) {
    cause = messageOf(error);
  } finally {
    fs.closeSync(output);
  }
  const remedy = /EACCES|Permission denied/.test(cause)
    ? `It runs as user id ${uid}. Put PostgreSQL's programs and HANGO_DATA_DIR where that account can reach them.`
    : `Fix that and start again, or set DATABASE_URL to use another server. The full log is ${logFile}.`;
  throw new HangoError('postgres_failed', `${path} failed:\n${cause}\n${remedy}`);
}

/** Returns when no process of the cluster is left: after a fast shutdown, or failing that an immediate one. */
export async function stopServer(folder: string): Promise<void> {
  const started = performance.now();
  let lock = await tryLock(folder);
  while (lock === undefined) {
    const waited = performance.now() - started;
    if (waited > 2 * STOP_TIMEOUT_MS)
      throw new HangoError('postgres_failed', `The cluster in ${folder} did not stop. The next start will adopt it.`);
    const { pid } = readPidFile(folder);
    try {
      if (pid > 0) process.kill(pid, waited < STOP_TIMEOUT_MS ? 'SIGINT' : 'SIGQUIT');
    } catch (error) {
      if (codeOf(error) !== 'ESRCH') throw error;
    }
    lock = await tryLock(folder, 250);
  }
  fs.closeSync(lock);
}

function readPidFile(folder: string): { pid: number; socketFolder?: string } {
  try {
    const lines = fs.readFileSync(join(folder, 'postmaster.pid'), 'utf8').split('\n');
    return { pid: Number(lines[0]), socketFolder: lines[4] };
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return { pid: 0 };
    throw error;
  }
}
