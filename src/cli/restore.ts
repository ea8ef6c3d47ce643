import { closeSync, existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { finishRestore, markUnfinished, readAccessAt } from '../app/finish-restore.ts';
import { interruptible, requireOwnDataDir } from '../app/host.ts';
import { type AccessRecord, waysIn } from '../core/accounts/access-record.ts';
import type { Carried } from '../core/accounts/carry-access.ts';
import type { Config } from '../platform/config/config.ts';
import { checkServer, inspectDatabase } from '../platform/db/connection.ts';
import { foreignTables } from '../platform/db/migrate.ts';
import { HangoError, messageOf } from '../platform/errors.ts';
import { datedBackup, writeBackup } from '../platform/postgres/backup.ts';
import { claimDataDir, clusterFolder, runCluster } from '../platform/postgres/cluster.ts';
import { checkBackup, loadBackup } from '../platform/postgres/restore.ts';
import { clusterMajor } from '../platform/postgres/server.ts';
import { swapCluster } from '../platform/postgres/swap.ts';
import { createLog, type Log } from '../platform/telemetry/log.ts';
import { oneLine, print, table } from './support/terminal.ts';

interface Order {
  config: Config;
  log: Log;
  file: string;
  replace: boolean;
  signal: AbortSignal;
}

export function restore(config: Config, name: string, replace: boolean): Promise<void> {
  requireOwnDataDir(config);
  return interruptible(async (signal) => {
    const order = { config, log: await createLog(config.logLevel), file: resolve(name), replace, signal };
    await checkBackup(order.file, config.env, signal);
    await print(await (config.databaseUrl ? intoServer(config.databaseUrl, order) : intoCluster(order)));
  });
}

/** Returns the report on access. */
async function intoServer(url: string, order: Order): Promise<string> {
  const found = await inspectDatabase(url);
  checkServer(found);
  if (found.isServed) {
    throw new HangoError(
      'database_in_use',
      'A hango is running on the database in DATABASE_URL. Stop every node first.',
    );
  }
  const foreign = found.isHango ? foreignTables(found.tables) : found.tables;
  if (foreign.length > 0) {
    throw new HangoError(
      'database_unsuitable',
      `The database in DATABASE_URL holds another program's tables, such as ${foreign[0]}. Move them, or make an empty database for hango.`,
    );
  }
  let replaced: AccessRecord | undefined;
  if (found.isHango) {
    if (!order.replace) throw hasData('The database in DATABASE_URL');
    await saveReplaced(url, order);
    replaced = await readReplaced(url, order);
  }
  const report = await load(url, replaced, order);
  console.log(`Restored ${order.file} into the database in DATABASE_URL.`);
  return report;
}

/** Always into a new cluster, so that it also serves when the old one is damaged or of another major version. Returns the report on access. */
async function intoCluster(order: Order): Promise<string> {
  const { config, log, file, replace } = order;
  const folder = clusterFolder(config.dataDir);
  const lock = await claimDataDir(config.dataDir);
  try {
    if (existsSync(folder) && !replace) throw hasData(`The private cluster in ${config.dataDir}`);
    const replaced = existsSync(folder) ? await salvageCluster(folder, order) : undefined;
    let report = '';
    const aside = await swapCluster(folder, async (draft) => {
      const cluster = await runCluster(draft, config.env, log);
      report = await load(cluster.url, replaced, order).finally(() => cluster.stop());
    });
    console.log(`Restored ${file} into a new private cluster, on PostgreSQL ${clusterMajor(folder)}.`);
    if (aside) console.log(`The old cluster is in ${aside}. Delete it when you no longer need it.`);
    return report;
  } finally {
    closeSync(lock);
  }
}

/** Reads the access record of the cluster that is to be replaced, and backs it up. Either may work without the other. */
async function salvageCluster(folder: string, order: Order): Promise<AccessRecord | undefined> {
  let replaced: AccessRecord | undefined;
  try {
    const cluster = await runCluster(folder, order.config.env, order.log);
    replaced = await readReplaced(cluster.url, order);
    await saveReplaced(cluster.url, order).finally(() => cluster.stop());
  } catch (error) {
    if (!(error instanceof HangoError) || order.signal.aborted) throw error;
    console.log(`The present cluster cannot be backed up, so only its folder will be kept. ${error.message}`);
  }
  return replaced;
}

async function saveReplaced(url: string, { config, signal }: Order): Promise<void> {
  const file = datedBackup(config.dataDir, 'before-restore');
  await writeBackup({ url, env: config.env, signal }, file);
  console.log(`Saved the present data as ${file}`);
}

/** Damaged data is what a restore is for, so it goes on without the record. */
function readReplaced(url: string, { log }: Order): Promise<AccessRecord | undefined> {
  return readAccessAt(url, log).catch((error: unknown) => {
    console.log(`The people and keys of the present data cannot be read (${messageOf(error)}).`);
    return undefined;
  });
}

/** Loads the backup, and carries access over from `replaced`. Returns the report on access. */
async function load(url: string, replaced: AccessRecord | undefined, order: Order): Promise<string> {
  const { config, log, file, signal } = order;
  await loadBackup({ url, env: config.env, signal }, file, markUnfinished(replaced));
  const carried = await finishRestore(url, config, log);
  const foreign = replaced?.people.length && !carried ? ['The replaced data was of another household.'] : [];
  return [...foreign, ...describeCarried(carried), ...describeAccess(await readAccessAt(url, log))].join('\n');
}

function describeCarried(carried: Carried | undefined): string[] {
  if (!carried) {
    return [
      'People and keys are as at the backup. Remove again anyone who has gone since, and revoke again any key that was lost.',
    ];
  }
  const naming = (heading: string, names: string[]): string[] =>
    names.length > 0 ? [`${heading}: ${oneLine(names.join(', '))}`] : [];
  return [
    'Removals, revocations and roles have carried over from the replaced data.',
    ...naming(
      'These people stay removed',
      carried.removed.map(({ name }) => name),
    ),
    ...naming('Not in the backup, and yours to add or invite again', carried.lost),
  ];
}

function describeAccess(record: AccessRecord): string[] {
  const rows = record.people.map((person) => [
    person.name,
    person.role,
    waysIn(record, person).join(', ') || 'no way in',
  ]);
  const admins = record.people.filter(({ role }) => role === 'admin');
  const isLockedOut = admins.every((admin) => waysIn(record, admin).length === 0);
  const remedy = admins[0]
    ? `${isLockedOut ? 'No admin can get in' : 'If you cannot get in'}: \`hango recover ${admins[0].id}\` prints a new key for ${oneLine(admins[0].name)}.`
    : 'The backup has no accounts. The first start makes an admin.';
  return ['Who has access:', table(rows).replace(/^/gm, '  '), remedy, 'You can start hango.'];
}

function hasData(place: string): HangoError {
  return new HangoError(
    'database_not_empty',
    `${place} already has data. Add --replace to save it and restore over it.`,
  );
}
