// A restore has two transactions: one loads the backup, and one, which needs the migrated schema, ends what was
// unfinished in it and carries access over. The first leaves a table with the replaced data's access record, and the
// second drops it. So a kill between them loses nothing, and no hango serves the data until that table is gone.

import pg from 'pg';
import { type AccessRecord, readAccess } from '../core/accounts/access-record.ts';
import { type Carried, carryAccess } from '../core/accounts/carry-access.ts';
import { findActor } from '../core/accounts/users.ts';
import { openChat } from '../core/chat/chats.ts';
import { failRestoredRuns } from '../core/runs/queue/end.ts';
import { erasePerson } from '../core/runs/remove-person.ts';
import { type Services, servicesOf } from '../core/runs/services.ts';
import type { Config } from '../platform/config/config.ts';
import { Bus } from '../platform/db/bus.ts';
import { inspectDatabase, UNFINISHED_RESTORE } from '../platform/db/connection.ts';
import { type Db, one, openDatabase, raw, sql } from '../platform/db/database.ts';
import { clearLeaders } from '../platform/db/leader.ts';
import { migrate } from '../platform/db/migrate.ts';
import { HangoError, messageOf } from '../platform/errors.ts';
import type { Log } from '../platform/telemetry/log.ts';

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

/** The SQL with which the loading of a backup leaves its work for `finishRestore`. */
export function markUnfinished(replaced: AccessRecord | undefined): string {
  return `drop table if exists ${UNFINISHED_RESTORE};
    create table ${UNFINISHED_RESTORE} as select ${pg.escapeLiteral(JSON.stringify(replaced ?? null))}::json as record`;
}

/** Migrates a loaded backup and makes it fit to be served, if that is still to do. Any number of nodes may call it at once. */
export async function finishRestore(url: string, config: Config, log: Log): Promise<Carried | undefined> {
  if (!(await inspectDatabase(url)).isRestoreUnfinished) return undefined;
  // Every command on the host comes through here, and most need no feature.
  const { FEATURES, hooksOf } = await import('./features.ts');
  const [db, bus] = [openDatabase(url, log), new Bus(url, log)];
  try {
    await migrate(url);
    return await db.transaction(async (tx) => {
      await tx.rows(sql`select pg_advisory_xact_lock(hashtext('hango finish restore'))`);
      const record = await waitingRecord(tx);
      if (record === undefined) return undefined;
      await tx.rows(sql`drop table ${TABLE}`);
      const services = servicesOf({ config, db: tx, bus, log, hooks: hooksOf(FEATURES) });
      await failRestoredRuns(services);
      await clearLeaders(tx);
      for (const hooks of services.hooks) await hooks.onRestore?.(tx);
      return record ? carryOver(services, record) : undefined;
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

async function carryOver(services: Services, record: AccessRecord): Promise<Carried | undefined> {
  const { db } = services;
  const carried = await carryAccess(db, record);
  for (const { id, removerId } of carried?.removed ?? []) {
    const remover = await findActor(db, removerId);
    if (remover) await erasePerson(services, remover, id);
  }
  // Someone who joined Telegram after the backup has no chat in it, and could be sent nothing until they wrote.
  for (const id of carried?.reachable ?? []) {
    const person = await findActor(db, id);
    if (person) await openChat(db, person, '');
  }
  return carried;
}

/** Undefined if no restore is unfinished, and null if one is that replaced no readable data. */
async function waitingRecord(db: Db): Promise<AccessRecord | null | undefined> {
  const tables = await db.rows(
    sql`select from pg_class where relname = ${UNFINISHED_RESTORE} and pg_table_is_visible(oid)`,
  );
  if (tables.length === 0) return undefined;
  return (await one<{ record: AccessRecord | null }>(db, sql`select record from ${TABLE}`)).record;
}
