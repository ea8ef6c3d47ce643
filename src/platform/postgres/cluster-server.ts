import { once } from 'node:events';
import { closeSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import type { Environment } from '../config/config.ts';
import { outageReasonOf } from '../db/outage.ts';
import { codeOf, HangoError, messageOf } from '../errors.ts';
import { binaryFolders, findBinaries } from './binaries.ts';
import { clusterMajor, SOCKET_FILE } from './cluster-folder.ts';
import { lockFolder } from './cluster-lock.ts';
import { runProgram } from './cluster-program.ts';

const SETTINGS = {
  listen_addresses: '',
  port: '5432',
  unix_socket_directories: '.',
  unix_socket_permissions: '0700',
  shared_buffers: '16MB',
  max_wal_size: '256MB',
  // Nothing replicates from it, which saves a process.
  max_logical_replication_workers: '0',
  // systemd deletes the other kinds when their owner logs out.
  dynamic_shared_memory_type: 'mmap',
  // Errors and their statements can quote what people wrote; this level ranks above them.
  log_min_messages: 'log',
  log_min_error_statement: 'panic',
  log_error_verbosity: 'terse',
  log_checkpoints: 'off',
};

export interface Watched {
  /** Settles when the server has ended, or the signal has aborted. */
  gone: Promise<void>;
}

const POLL_MS = 5;
const START_TIMEOUT_MS = 120_000;
const STOP_TIMEOUT_MS = 10_000;

/**
 * Returns once the cluster in `folder` takes connections. A running server is adopted; one is started when no process
 * of the last is left.
 */
export async function adoptOrStart(
  folder: string,
  url: string,
  env: Environment,
  signal: AbortSignal,
): Promise<Watched> {
  const deadline = performance.now() + START_TIMEOUT_MS;
  let server: Promise<void> | undefined;
  for (;;) {
    signal.throwIfAborted();
    const client = new pg.Client({
      connectionString: url,
      application_name: 'hango-watch',
      connectionTimeoutMillis: 10_000,
    });
    client.on('error', () => {});
    try {
      await client.connect();
      return { gone: untilGone(client, server, signal) };
    } catch (error) {
      if (!outageReasonOf(error) || performance.now() > deadline) {
        throw new HangoError(
          'postgres_failed',
          `The cluster in ${folder} accepts no connection: ${messageOf(error)}. See postgres.log beside it.`,
        );
      }
    }
    const lock = server ? undefined : await lockFolder(folder);
    if (lock !== undefined) server = runServer(folder, lock, env);
    const ended = server?.then(() => (server = undefined));
    await Promise.race([sleep(POLL_MS), ...(ended ? [ended] : [])]);
  }
}

/** An adopted server is not our child, so an idle connection has to tell of its death. That costs a process. */
async function untilGone(client: pg.Client, child: Promise<void> | undefined, signal: AbortSignal): Promise<void> {
  const closed = new Promise((resolve) => client.once('end', resolve));
  const ended = new AbortController();
  if (child) await client.end();
  try {
    if (!signal.aborted)
      await Promise.race([child?.catch(() => {}) ?? closed, once(signal, 'abort', { signal: ended.signal })]);
  } finally {
    ended.abort();
    client.connection.stream.destroy();
  }
}

function runServer(folder: string, lock: number, env: Environment): Promise<void> {
  let path: string;
  try {
    path = join(findBinaries(binaryFolders(env), env, clusterMajor(folder)), 'postgres');
    forgetDeadServer(folder);
  } catch (error) {
    closeSync(lock);
    throw error;
  }
  const args = Object.entries(SETTINGS).map(([name, value]) => `--${name}=${value}`);
  return runProgram({ path, args, folder, lock });
}

/**
 * PostgreSQL takes any process with the old pid for a live server; the free lock has proved otherwise. A server
 * started by hand never held that lock, so its files are left for PostgreSQL to judge.
 */
function forgetDeadServer(folder: string): void {
  const { socketFolder } = readPidFile(folder);
  if (socketFolder && socketFolder !== SETTINGS.unix_socket_directories) return;
  for (const file of ['postmaster.pid', `${SOCKET_FILE}.lock`]) rmSync(join(folder, file), { force: true });
}

/** Returns when no process of the cluster is left: after a fast shutdown, or failing that an immediate one. */
export async function stopServer(folder: string): Promise<void> {
  const started = performance.now();
  let lock = await lockFolder(folder);
  while (lock === undefined) {
    const waited = performance.now() - started;
    if (waited > 2 * STOP_TIMEOUT_MS) {
      throw new HangoError('postgres_failed', `The cluster in ${folder} did not stop. The next start will adopt it.`);
    }
    const { pid } = readPidFile(folder);
    try {
      if (pid > 0) process.kill(pid, waited < STOP_TIMEOUT_MS ? 'SIGINT' : 'SIGQUIT');
    } catch (error) {
      if (codeOf(error) !== 'ESRCH') throw error;
    }
    lock = await lockFolder(folder, 250);
  }
  closeSync(lock);
}

function readPidFile(folder: string): { pid: number; socketFolder?: string } {
  try {
    const lines = readFileSync(join(folder, 'postmaster.pid'), 'utf8').split('\n');
    return { pid: Number(lines[0]), socketFolder: lines[4] };
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return { pid: 0 };
    throw error;
  }
}
