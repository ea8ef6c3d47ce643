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

const IN_USE = 'A hango is running on the database in DATABASE_URL. Stop every node first.';
const NOTHING_CARRIED =
  'People and keys are as at the backup. Remove again anyone who has gone since, and revoke again any key that was lost.';

export function restore(config: Config, name: string, replace: boolean): Promise<void> {
  requireOwnDataDir(config);
  return interruptible(async (signal) => {
    const file = resolve(name);
    const job = new Restore(config, await createLog(config.logLevel), file, replace, signal);
    await checkBackup(file, config.env, signal);
    await (config.databaseUrl ? job.intoServer(config.databaseUrl) : job.intoCluster());
    await print(job.accessReport);
  });
}

class Restore {
  /** Who can get in after the restore, and how. */
  accessReport = '';
  /** The people and keys of the data that is replaced. Their removals, revocations and roles outlive the restore. */
  #oldAccess: AccessRecord | undefined;

  constructor(
    private readonly config: Config,
    private readonly log: Log,
    private readonly file: string,
    private readonly replace: boolean,
    private readonly signal: AbortSignal,
  ) {}

  async intoServer(url: string): Promise<void> {
    const found = await inspectDatabase(url);
    checkServer(found);
    if (found.isServed) throw new HangoError('database_in_use', IN_USE);
    const [foreign] = found.isHango ? foreignTables(found.tables) : found.tables;
    if (foreign) {
      const message = `The database in DATABASE_URL holds another program's tables, such as ${foreign}. Move them, or make an empty database for hango.`;
      throw new HangoError('database_unsuitable', message);
    }
    if (found.isHango) {
      this.#requireReplace('The database in DATABASE_URL');
      await this.#backUpOldData(url);
      await this.#readOldAccess(url);
    }
    await this.#load(url);
    console.log(`Restored ${this.file} into the database in DATABASE_URL.`);
  }

  /** Always makes a new cluster, which also works when the old one is damaged or of another major version. */
  async intoCluster(): Promise<void> {
    const { dataDir, env } = this.config;
    const folder = clusterFolder(dataDir);
    const lock = await claimDataDir(dataDir);
    try {
      if (existsSync(folder)) {
        this.#requireReplace(`The private cluster in ${dataDir}`);
        await this.#saveOldCluster(folder);
      }
      const aside = await swapCluster(folder, async (draft) => {
        const cluster = await runCluster(draft, env, this.log);
        await this.#load(cluster.url).finally(() => cluster.stop());
      });
      console.log(`Restored ${this.file} into a new private cluster, on PostgreSQL ${clusterMajor(folder)}.`);
      if (aside) console.log(`The old cluster is in ${aside}. Delete it when you no longer need it.`);
    } finally {
      closeSync(lock);
    }
  }

  #requireReplace(place: string): void {
    const message = `${place} already has data. Add --replace to save it and restore over it.`;
    if (!this.replace) throw new HangoError('database_not_empty', message);
  }

  /** The old cluster may be damaged. Its people and keys can then still be readable although its backup fails. */
  async #saveOldCluster(folder: string): Promise<void> {
    try {
      const cluster = await runCluster(folder, this.config.env, this.log);
      await this.#readOldAccess(cluster.url);
      await this.#backUpOldData(cluster.url).finally(() => cluster.stop());
    } catch (error) {
      if (!(error instanceof HangoError) || this.signal.aborted) throw error;
      console.log(`The present cluster cannot be backed up, so only its folder will be kept. ${error.message}`);
    }
  }

  async #backUpOldData(url: string): Promise<void> {
    const file = datedBackup(this.config.dataDir, 'before-restore');
    await writeBackup({ url, env: this.config.env, signal: this.signal }, file);
    console.log(`Saved the present data as ${file}`);
  }

  /** A failure does not stop the restore, since damaged data is the usual reason for one. */
  async #readOldAccess(url: string): Promise<void> {
    try {
      this.#oldAccess = await readAccessAt(url, this.log);
    } catch (error) {
      console.log(`The people and keys of the present data cannot be read (${messageOf(error)}).`);
    }
  }

  async #load(url: string): Promise<void> {
    const { config, log, file, signal } = this;
    await loadBackup({ url, env: config.env, signal }, file, markUnfinished(this.#oldAccess));
    const carried = await finishRestore(url, config, log);
    const lines = [...describeCarried(carried), ...describeAccess(await readAccessAt(url, log))];
    if (this.#oldAccess?.people.length && !carried) lines.unshift('The replaced data was of another household.');
    this.accessReport = lines.join('\n');
  }
}

function describeCarried(carried: Carried | undefined): string[] {
  if (!carried) return [NOTHING_CARRIED];
  const removed = carried.removed.map(({ name }) => name);
  const listed = (heading: string, names: string[]): string[] =>
    names.length > 0 ? [`${heading}: ${oneLine(names.join(', '))}`] : [];
  return [
    'Removals, revocations and roles have carried over from the replaced data.',
    ...listed('These people stay removed', removed),
    ...listed('Not in the backup, and yours to add or invite again', carried.lost),
  ];
}

function describeAccess(record: AccessRecord): string[] {
  const rows = record.people.map((each) => [each.name, each.role, waysIn(record, each).join(', ') || 'no way in']);
  const admins = record.people.filter(({ role }) => role === 'admin');
  const isLockedOut = admins.every((admin) => waysIn(record, admin).length === 0);
  const remedy = admins[0]
    ? `${isLockedOut ? 'No admin can get in' : 'If you cannot get in'}: \`hango recover ${admins[0].id}\` prints a new key for ${oneLine(admins[0].name)}.`
    : 'The backup has no accounts. The first start makes an admin.';
  return ['Who has access:', table(rows).replace(/^/gm, '  '), remedy, 'You can start hango.'];
}
