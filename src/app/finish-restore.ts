// Loading a backup is one transaction, and carrying access over is another, since it needs the migrated schema. The
// first leaves the replaced data's access record in a table, and the second drops it. So a kill between them loses
// nothing, and no hango serves the data until the table is gone.

import pg from 'pg';
import { type AccessRecord, readAccess } from '../core/accounts/access-record.ts';
import { HangoError, messageOf } from '../platform/errors.ts';
import type { Config } from '../platform/config/config.ts';
import { Bus } from '../platform/db/bus.ts';
import { type Db, one, openDatabase, raw, sql } from '../platform/db/database.ts';
import { isRestoreUnfinished, migrate, UNFINISHED_RESTORE } from '../platform/db/migrate.ts';
import { LiveRuns } from '../core/runs/stream/live.ts';
import type { Log } from '../platform/telemetry/log.ts';
import { type Carried, carryAccess } from '../core/accounts/carry-access.ts';

const TABLE = raw(UNFINISHED_RESTORE);

/** The access record of a database that is about to be replaced, or else the one that still waits to be applied to it. */
export async function readAccessAt(url: string, log: Log): Promise<AccessRecord> {
  const db = openDatabase(url, log);
  try {
    return (await waitingRecord(db)) ?? (await readAccess(db));
  } finally {
    await db.close();
  }
}

/** The SQL with which the loading of a backup leaves `record` for `finishRestore`. */
export function leaveRecord(record: AccessRecord): string {
  return `drop table if exists ${UNFINISHED_RESTORE};
    create table ${UNFINISHED_RESTORE} as select ${pg.escapeLiteral(JSON.stringify(record))}::json as record`;
}

/** Migrates a loaded backup and carries access over to it, if that is still to do. Any number of nodes may call it at once. */
export async function finishRestore(url: string, config: Config, log: Log): Promise<Carried | undefined> {
  if (!(await isRestoreUnfinished(url))) return undefined;
  const [db, bus] = [openDatabase(url, log), new Bus(url, log)];
  try {
    await migrate(url);
    return await db.transaction(async (tx) => {
      await tx.rows(sql`select pg_advisory_xact_lock(hashtext('hango finish restore'))`);
      const record = await waitingRecord(tx);
      if (!record) return undefined;
      await tx.rows(sql`drop table ${TABLE}`);
      return carryAccess({ config, db: tx, bus, live: new LiveRuns(), log, contentLevel: () => 'none' }, record);
    });
  } catch (error) {
    throw new HangoError(
      'restore_unfinished',
      `The restore could not be finished: ${messageOf(error)}\nCheck the database and its free space, and run \`hango restore --replace FILE\` again.`,
    );
  } finally {
    await bus.close();
    await db.close();
  }
}

async function waitingRecord(db: Db): Promise<AccessRecord | undefined> {
  const tables = await db.rows(
    sql`select from pg_class where relname = ${UNFINISHED_RESTORE} and pg_table_is_visible(oid)`,
  );
  if (tables.length === 0) return undefined;
  return (await one<{ record: AccessRecord }>(db, sql`select record from ${TABLE}`)).record;
}
