import { spawn } from 'node:child_process';
import { basename } from 'node:path';
import type { Readable, Writable } from 'node:stream';
import pg from 'pg';
import type { Environment } from '../config/config.ts';
import { connect } from '../db/migrate.ts';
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
  /** Rejects with the program's last words if it fails. */
  ended: Promise<void>;
}

/** Starts `pg_dump`, `pg_restore` or `psql`. The address and password go in its environment, never in argv. */
export function startClient(path: string, args: string[], signal: AbortSignal, url?: string): ClientProgram {
  const child = spawn(path, args, { env: { LC_ALL: 'C', ...(url && libpqSettings(url)) }, signal });
  let words = '';
  child.stderr.setEncoding('utf8').on('data', (text: string) => (words = (words + text).slice(-1000)));
  const ended = new Promise<void>((resolve, reject) => {
    child.on('error', reject).once('close', (status) => {
      if (status === 0) resolve();
      else reject(new HangoError('postgres_failed', words.trim() || `${basename(path)} was killed.`));
    });
  });
  // The caller may be busy with the streams when it fails.
  ended.catch(() => {});
  return { stdin: child.stdin, stdout: child.stdout, ended };
}

/** The URL as the pool reads it, since libpq refuses some of what that accepts. */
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

/** The tables that a name without a schema reaches. */
export const OWN_TABLES = `select oid::regclass from pg_class
  where relkind in ('r', 'p') and pg_table_is_visible(oid) and relnamespace <> 'pg_catalog'::regnamespace`;

/** Every node holds an advisory lock for as long as it is connected. */
export const IS_SERVED = `exists (select from pg_locks where locktype = 'advisory' and granted and pid <> pg_backend_pid()
  and database = (select oid from pg_database where datname = current_database()))`;

interface Survey {
  major: number;
  encoding: string;
  tables: string[];
  otherSchemas: string[];
  isHango: boolean;
  isServed: boolean;
}

/** What is at `url`, without changing it. */
export async function survey(url: string): Promise<Survey> {
  const client = await connect(url);
  try {
    const { rows } = await client.query<Survey>(`select current_setting('server_version_num')::int / 10000 as major,
      current_setting('server_encoding') as encoding, array(${OWN_TABLES})::text[] as tables,
      array(select quote_ident(nspname) from pg_namespace where nspname <> all(current_schemas(true))) as "otherSchemas",
      to_regclass('hango_migrations') is not null as "isHango", ${IS_SERVED} as "isServed"`);
    return rows[0] as Survey;
  } finally {
    await client.end();
  }
}
