import { formatBytes, measureDisk, nearestWritableFolder } from '../../app/disk.ts';
import { withDatabase } from '../../app/host.ts';
import { authenticate } from '../../core/accounts/keys.ts';
import { tenantIds } from '../../core/accounts/tenants.ts';
import { findActor } from '../../core/accounts/users.ts';
import { firstAgentIsOn } from '../../core/agents/agents.ts';
import type { Config } from '../../platform/config/config.ts';
import { checkServer, connect, inspectDatabase } from '../../platform/db/connection.ts';
import { type Db, openDatabase } from '../../platform/db/database.ts';
import { isCurrent } from '../../platform/db/migrate.ts';
import { type Finding, failed, ok } from '../../platform/finding.ts';
import { binaryFolders, findBinaries } from '../../platform/postgres/binaries.ts';
import { clusterFolder } from '../../platform/postgres/cluster.ts';
import { hasCluster } from '../../platform/postgres/swap.ts';
import { createLog } from '../../platform/telemetry/log.ts';
import { UNKNOWN_OWNER } from '../support/subscription.ts';

/** Changes nothing: it neither creates a cluster nor migrates. */
export async function checkDatabase(config: Config): Promise<Finding> {
  const disk = measureDisk(config.dataDir);
  if (disk && disk.state !== 'ok')
    return failed(`The disk of ${config.dataDir} is ${disk.state} (${formatBytes(disk.free)} left). Free some space.`);
  if (!config.databaseUrl && !hasCluster(clusterFolder(config.dataDir))) return checkRoomForCluster(config);
  const log = await createLog('silent');
  return withDatabase(config, log, async ({ url }) => {
    const server = await inspectDatabase(url);
    checkServer(server);
    const name = `PostgreSQL ${server.major} in ${config.databaseUrl ? 'DATABASE_URL' : config.dataDir}`;
    if (!server.isHango) return ok(`${name} answers. The first start makes the tables.`);
    const client = await connect(url);
    if (!(await isCurrent(client).finally(() => client.end())))
      return ok(`${name} answers. The next start updates the tables.`);
    const db = openDatabase(url, log);
    const problem = await db
      .checkWritable()
      .then(() => checkAccounts(db, config))
      .finally(() => db.close());
    return problem ?? ok(`${name} is up to date. hango is ${server.isServed ? 'running' : 'stopped'}.`);
  });
}

function checkRoomForCluster({ dataDir, env }: Config): Finding {
  const programs = findBinaries(binaryFolders(env), env);
  if (!nearestWritableFolder(dataDir))
    return failed(`${dataDir} cannot be made. Set HANGO_DATA_DIR to a folder that this account can write to.`);
  return ok(`Not made yet. The first start makes it in ${dataDir}, with the PostgreSQL in ${programs}.`);
}

async function checkAccounts(db: Db, config: Config): Promise<Finding | undefined> {
  const { client, env, ownerId } = config;
  if ((await tenantIds(db)).length === 0) return undefined;
  if (ownerId && !(await findActor(db, ownerId))) return failed(UNKNOWN_OWNER);
  if (config.openai && !config.anthropic.apiKey && (await firstAgentIsOn(db, 'anthropic')))
    return failed('The first agent needs ANTHROPIC_API_KEY. Set it, or run `hango init --yes --openai-model NAME`.');
  // With HANGO_URL, the key may be for another server.
  if (!client.key || env.HANGO_URL || (await authenticate(db, client.key))) return undefined;
  const setting = env.HANGO_KEY ? 'HANGO_KEY' : 'HANGO_ADMIN_KEY';
  return failed(`The key in ${setting} is revoked, or from another database. Run \`hango init\` to get a new one.`);
}
