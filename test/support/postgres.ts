import { randomUUID } from 'node:crypto';
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';

/** The URL of a new database in this run's scratch cluster: an empty one, or a copy of `template`. */
export async function createDatabase(options = '', template = 'template0'): Promise<string> {
  const cluster = process.env.HANGO_TEST_CLUSTER_URL;
  if (!cluster) throw new Error('There is no scratch cluster. Run the tests with `npm test`.');
  const name = `test_${randomUUID().replaceAll('-', '')}`;
  await query(cluster, `create database ${name} template ${template} ${options}`);
  const url = new URL(cluster);
  url.pathname = name;
  return url.href;
}

/** An empty folder. When the run ends it is removed, and a cluster left running in it is stopped. */
export function scratchDir(): string {
  return mkdtempSync(join(tmpdir(), 'dir-'));
}

/** Runs one statement on a connection of its own. */
export async function query(url: string, text: string) {
  const client = new pg.Client(url);
  client.on('error', () => {});
  await client.connect();
  try {
    return (await client.query(text)).rows;
  } finally {
    await client.end();
  }
}
