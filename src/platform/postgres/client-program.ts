import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { basename } from 'node:path';
import type { Readable, Writable } from 'node:stream';
import pg from 'pg';
import type { Environment } from '../config/config.ts';
import { HangoError } from '../errors.ts';

/** A database to work on, with the environment in which PostgreSQL's programs are looked for. */
export interface Target {
  url: string;
  env: Environment;
  signal: AbortSignal;
}

interface ClientProgram {
  stdin: Writable;
  stdout: Readable;
  /** Rejects with the end of the program's stderr if it fails. */
  ended: Promise<void>;
}

/** Starts `pg_dump`, `pg_restore` or `psql`. The address and password go in its environment, never in argv. */
export function startClient(path: string, args: string[], signal: AbortSignal, url?: string): ClientProgram {
  const child = spawn(path, args, { env: { LC_ALL: 'C', ...(url && libpqSettings(url)) }, signal });
  let stderr = '';
  child.stderr.setEncoding('utf8').on('data', (text: string) => (stderr = (stderr + text).slice(-1000)));
  const ended = once(child, 'close').then(() => {
    if (child.exitCode !== 0) throw new HangoError('postgres_failed', stderr.trim() || `${basename(path)} was killed.`);
  });
  // The caller awaits this only after reading the output, so an early failure must not count as unhandled.
  ended.catch(() => {});
  return { stdin: child.stdin, stdout: child.stdout, ended };
}

/** Turns the URL into libpq's variables. It is parsed by the `pg` driver, which accepts some URLs that libpq refuses. */
function libpqSettings(url: string): Environment {
  const { host, port, user, password, database, ssl } = new pg.Client(url);
  const query = new URLSearchParams(url.split('?')[1]);
  const given = (name: string): string | undefined => query.get(name) ?? undefined;
  return {
    PGHOST: host,
    PGPORT: String(port),
    PGUSER: user,
    PGPASSWORD: password ?? undefined,
    PGDATABASE: database,
    PGOPTIONS: given('options'),
    PGSSLMODE: given('sslmode')?.replace('no-verify', 'require') ?? (ssl ? 'require' : undefined),
    PGSSLROOTCERT: given('sslrootcert'),
    PGSSLCERT: given('sslcert'),
    PGSSLKEY: given('sslkey'),
    PGCONNECT_TIMEOUT: '10',
  };
}
