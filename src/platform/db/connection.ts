// Single connections outside the pool, for work that comes before the schema or beside it: migrations, backups, checks.

import pg from 'pg';
import { codeOf, HangoError, messageOf } from '../errors.ts';

/** The oldest version of PostgreSQL that hango runs on. */
export const OLDEST_MAJOR = 15;
/** The table that records which migrations have been applied. */
export const VERSION_TABLE = 'hango_migrations';
/** A table that exists only between the two transactions of a restore. */
export const UNFINISHED_RESTORE = 'hango_unfinished_restore';

/** A query for the tables that a name without a schema reaches, which is where hango keeps its own. */
export const VISIBLE_TABLES = `select oid::regclass from pg_class
  where relkind in ('r', 'p') and pg_table_is_visible(oid) and relnamespace <> 'pg_catalog'::regnamespace`;

/** A condition for whether a hango is running on this database. Each node holds an advisory lock while connected. */
export const IS_SERVED = `exists (select from pg_locks where locktype = 'advisory' and granted and pid <> pg_backend_pid()
  and database = (select oid from pg_database where datname = current_database()))`;

/** Node's codes for a certificate that fails verification. */
const CERTIFICATE_ERROR = /CERT|^UNABLE_TO_VERIFY_LEAF_SIGNATURE$/;

/** Rejects with the driver's own error. `name` is what `pg_stat_activity` shows. */
export async function openConnection(url: string, name: string): Promise<pg.Client> {
  const client = new pg.Client({ connectionString: url, connectionTimeoutMillis: 10_000, application_name: name });
  // A broken connection also fails its query, which is where it is handled.
  client.on('error', () => {});
  await client.connect();
  return client;
}

/** `openConnection` with errors for people: it rejects with `database_unreachable` and the remedy. */
export function connect(url: string): Promise<pg.Client> {
  return openConnection(url, 'hango').catch((error: unknown) => {
    // A network error's message names the host, which in a mistyped URL is a piece of the password.
    const cause = error instanceof pg.DatabaseError ? error.message : (codeOf(error) ?? messageOf(error));
    const message = CERTIFICATE_ERROR.test(codeOf(error) ?? '')
      ? `The certificate of the server in DATABASE_URL is not trusted (${cause}), and sslmode=require checks it as verify-full does. For a private CA, add sslrootcert=/path/to/ca.pem to the URL, and use the host name that is in the certificate. To encrypt without the check, use sslmode=require&uselibpqcompat=true.`
      : `Cannot connect to the database in DATABASE_URL (${cause}). Check that the server is running and that the host, port, database, user and password are right, with any @ : / # ? % in the password percent-encoded; or leave DATABASE_URL out to use the private cluster.`;
    throw new HangoError('database_unreachable', message);
  });
}

interface DatabaseInfo {
  major: number;
  encoding: string;
  tables: string[];
  otherSchemas: string[];
  /** Whether hango has ever migrated it. */
  isHango: boolean;
  isServed: boolean;
  isRestoreUnfinished: boolean;
}

/** Describes the database at `url`, without changing it. */
export async function inspectDatabase(url: string): Promise<DatabaseInfo> {
  const client = await connect(url);
  const answer = client.query(`select current_setting('server_version_num')::int / 10000 as major,
    current_setting('server_encoding') as encoding, array(${VISIBLE_TABLES})::text[] as tables,
    array(select quote_ident(nspname) from pg_namespace where nspname <> all(current_schemas(true))) as "otherSchemas",
    to_regclass('${VERSION_TABLE}') is not null as "isHango", ${IS_SERVED} as "isServed",
    to_regclass('${UNFINISHED_RESTORE}') is not null as "isRestoreUnfinished"`);
  return (await answer.finally(() => client.end())).rows[0] as DatabaseInfo;
}

/** Throws unless hango can run on a server of this version and encoding. */
export function checkServer({ major, encoding }: Pick<DatabaseInfo, 'major' | 'encoding'>): void {
  if (major >= OLDEST_MAJOR && encoding === 'UTF8') return;
  const message =
    major < OLDEST_MAJOR
      ? `The server in DATABASE_URL is PostgreSQL ${major}. Upgrade it to ${OLDEST_MAJOR} or later.`
      : `The database in DATABASE_URL is encoded in ${encoding}. Make one in UTF8: createdb -E UTF8 --locale=C.UTF-8 -T template0 hango`;
  throw new HangoError('database_unsuitable', message);
}
