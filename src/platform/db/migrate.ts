import { readdirSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import type pg from 'pg';
import { codeOf, HangoError, messageOf } from '../errors.ts';
import { PACKAGE_ROOT } from '../package.ts';
import { checkServer, connect, inspectDatabase, UNFINISHED_RESTORE, VERSION_TABLE } from './connection.ts';

const MIGRATIONS = fileURLToPath(new URL('migrations/', PACKAGE_ROOT));
/** The key of the advisory lock that lets one node migrate at a time: "hango" in ASCII. */
const MIGRATION_LOCK = 0x68616e676f;
const INSUFFICIENT_PRIVILEGE = '42501';

/** Brings the schema up to date, wholly or not at all. Any number of nodes may call this at once. */
export async function migrate(url: string): Promise<void> {
  const server = await inspectDatabase(url);
  checkServer(server);
  const client = await connect(url);
  try {
    if (!server.isHango || !(await isCurrent(client))) await applyMigrations(client);
  } catch (error) {
    if (codeOf(error) !== INSUFFICIENT_PRIVILEGE) throw error;
    throw new HangoError(
      'database_unsuitable',
      `The user in DATABASE_URL may not set up hango's tables (${messageOf(error)}). Make it the database's owner: ALTER DATABASE name OWNER TO user.`,
    );
  } finally {
    await client.end();
  }
}

export function latestVersion(): number {
  return Math.max(0, ...readdirSync(MIGRATIONS).map((file) => Number.parseInt(file, 10) || 0));
}

/** Whether every migration has been applied. Throws when a later release has migrated the database. */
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

/** Returns those of `tables` that no migration creates, and that therefore belong to another program. */
export function foreignTables(tables: string[]): string[] {
  const source = readdirSync(MIGRATIONS).map((file) => readFileSync(MIGRATIONS + file, 'utf8'));
  const own: string[] = source.join().match(/(?<=^create (?:unlogged )?table )\w+/gm) ?? [];
  return tables.filter((table) => ![VERSION_TABLE, UNFINISHED_RESTORE, ...own].includes(table));
}
