import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { pino } from 'pino';
import { migrate } from '../../src/platform/db/migrate.ts';
import { startCluster } from '../../src/platform/postgres/cluster.ts';
import { stopServer } from '../../src/platform/postgres/server.ts';
import { createDatabase, query, scratchDir } from './postgres.ts';

/** Gives the run a temporary folder and a cluster of its own, so that several runs can share a machine. */
export default async function setup() {
  const root = mkdtempSync(join(tmpdir(), 'run-'));
  process.env.TMPDIR = root;
  const cluster = await startCluster(scratchDir(), process.env, pino({ level: 'error' }));
  process.env.HANGO_TEST_CLUSTER_URL = cluster.url;
  // Nothing here has to survive a power cut.
  await query(cluster.url, 'alter system set fsync = off');
  await query(cluster.url, 'select pg_reload_conf()');
  // Copying a migrated database takes a quarter of the time that migrating one does.
  const migrated = await createDatabase();
  await migrate(migrated);
  process.env.HANGO_TEST_TEMPLATE = new URL(migrated).pathname.slice(1);

  return async () => {
    await cluster.stop();
    const { stdout: pidFiles } = spawnSync('find', [root, '-name', 'postmaster.pid'], { encoding: 'utf8' });
    for (const file of pidFiles.split('\n').filter(Boolean)) await stopServer(dirname(file));
    rmSync(root, { recursive: true, force: true, maxRetries: 3 });
  };
}
