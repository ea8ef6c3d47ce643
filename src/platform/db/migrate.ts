import { readdirSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import pg from 'pg';
import { codeOf, HangoError, messageOf } from '../errors.ts';
import { PACKAGE_ROOT } from '../package.ts';
import { OLDEST_MAJOR } from '../postgres/binaries.ts';

const MIGRATIONS = fileURLToPath(new URL('migrations/', PACKAGE_ROOT));
const VERSION_TABLE = 'hango_migrations';
/** The table that exists between the two transactions of a restore. */
export const UNFINISHED_RESTORE = 'hango_unfinished_restore';
/** "hango" in ASCII. */
const MIGRATION_LOCK = 0x68616e676f;

export async function isRestoreUnfinished(url: string): Promise<boolean> {
  const client = await connect(url);
  const query = `select where to_regclass('${UNFINISHED_RESTORE}') is not null`;
  return (await client.query(query).finally(() => client.end())).rows.length > 0;
}

/** Brings the schema up to date, wholly or not at all. Any number of nodes may call this at once. */
export async function migrate(url: string): Promise<void> {
  const client = await connect(url);
  try {
    const { rows } = await client.query<Server>(`select current_setting('server_version_num')::int / 10000 as major,
      current_setting('server_encoding') as encoding, to_regclass('${VERSION_TABLE}') is not null as migrated`);
    const [server] = rows as [Server];
    checkServer(server);
    if (!server.migrated || !(await isCurrent(client))) await applyMigrations(client);
  } catch (error) {
    if (codeOf(error) !== '42501') throw error;
    throw new HangoError(
      'database_unsuitable',
      `The user in DATABASE_URL may not set up hango's tables (${messageOf(error)}). Make it the database's owner: ALTER DATABASE name OWNER TO user.`,
    );
  } finally {
    await client.end();
  }
}

interface Server {
  major: number;
  encoding: string;
  migrated: boolean;
}

/** Node's codes for a certificate that fails verification. */
const CERTIFICATE_ERROR = /CERT|^UNABLE_TO_VERIFY_LEAF_SIGNATURE$/;

/** A connection of its own. Throws `database_unreachable` with the remedy. */
export async function connect(url: string): Promise<pg.Client> {
  try {
    const client = new pg.Client({ connectionString: url, connectionTimeoutMillis: 10_000, application_name: 'hango' });
    // A broken connection also fails its query, which is where it is handled.
    client.on('error', () => {});
    await client.connect();
    return client;
  } catch (error) {
    // A network error's message names the host, which in a mistyped URL is a piece of the password.
    const cause = error instanceof pg.DatabaseError ? error.message : (codeOf(error) ?? messageOf(error));
    if (CERTIFICATE_ERROR.test(codeOf(error) ?? '')) {
      throw new HangoError(
        'database_unreachable',
        `The certificate of the server in DATABASE_URL is not trusted (${cause}), and sslmode=require checks it as verify-full does. For a private CA, add sslrootcert=/path/to/ca.pem to the URL, and use the host name that is in the certificate. To encrypt without the check, use sslmode=require&uselibpqcompat=true.`,
      );
    }
    throw new HangoError(
      'database_unreachable',
      `Cannot connect to the database in DATABASE_URL (${cause}). Check that the server is running and that the host, port, database, user and password are right, with any @ : / # ? % in the password percent-encoded; or leave DATABASE_URL out to use the private cluster.`,
    );
  }
}

export function checkServer({ major, encoding }: Pick<Server, 'major' | 'encoding'>): void {
  if (major < OLDEST_MAJOR) {
    throw new HangoError(
      'database_unsuitable',
      `The server in DATABASE_URL is PostgreSQL ${major}. Upgrade it to ${OLDEST_MAJOR} or later.`,
    );
  }
  if (encoding !== 'UTF8') {
    throw new HangoError(
      'database_unsuitable',
      `The database in DATABASE_URL is encoded in ${encoding}. Make one in UTF8: createdb -E UTF8 --locale=C.UTF-8 -T template0 hango`,
    );
  }
}

export function latestVersion(): number {
  return Math.max(0, ...readdirSync(MIGRATIONS).map((file) => Number.parseInt(file, 10) || 0));
}

/** Throws when a later release has migrated the database. */
export async function isCurrent(client: pg.Client): Promise<boolean> {
  const latest = latestVersion();
  const { rows } = await client.query<{ version: number }>(`select max(version)::int as version from ${VERSION_TABLE}`);
  const version = rows[0]?.version ?? 0;
  if (version <= latest) return version === latest;
  throw new HangoError(
    'database_too_new',
    `The database is at schema version ${version}, but this hango knows only ${latest}. Upgrade hango, or restore a backup from before the upgrade.`,
  );
}

/** A failure leaves the transaction open; closing the connection rolls it back. */
async function applyMigrations(client: pg.Client): Promise<void> {
  const { default: Postgrator } = await import('postgrator');
  await client.query(`begin isolation level read committed; select pg_advisory_xact_lock(${MIGRATION_LOCK})`);
  await new Postgrator({
    driver: 'pg',
    schemaTable: VERSION_TABLE,
    migrationPattern: `${MIGRATIONS.replace(/[^\w/]/gu, '\\$&')}*.sql`,
    newline: 'LF',
    execQuery: (query) => client.query(query),
  }).migrate();
  // A newer node may have gone first while this one waited for the lock.
  await isCurrent(client);
  await client.query('commit');
}

/** Those of `tables` that no migration has made. */
export function foreignTables(tables: string[]): string[] {
  const source = readdirSync(MIGRATIONS).map((file) => readFileSync(MIGRATIONS + file, 'utf8'));
  const own: string[] = source.join().match(/(?<=^create (?:unlogged )?table )\w+/gm) ?? [];
  return tables.filter((table) => ![VERSION_TABLE, UNFINISHED_RESTORE, ...own].includes(table));
}
