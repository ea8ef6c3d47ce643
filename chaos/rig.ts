import { randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import pg from 'pg';
import type { ClaudeWrapper } from '../test/support/claude-wrapper.ts';
import { createClient } from '../test/support/client.ts';
import { scratchDir } from '../test/support/postgres.ts';
import { privateInstall, spawnNode } from '../test/support/server-process.ts';
import { PEOPLE } from './jobs.ts';
import { Node } from './node.ts';

/** Low enough that both lanes fill. */
export const CAPS: Record<string, number> = { main: 16, claude_cli: 2 };

/** Neither table has a constraint, so each keeps whatever happens. */
const OBSERVERS = `
  create table chaos_effects (step text);
  create table chaos_transitions (seq bigserial, run_id uuid, lane text, status text);
  create function chaos_observe() returns trigger language plpgsql as $$
  begin
    insert into chaos_transitions (run_id, lane, status) values (new.id, new.lane, new.status);
    return null;
  end $$;
  create trigger chaos_observe after update on runs for each row
    when ((old.status, old.attempt, old.finished_at) is distinct from (new.status, new.attempt, new.finished_at))
    execute function chaos_observe()`;

export interface Rig {
  /** The first serves the CLI. */
  nodes: Node[];
  /** By person. */
  keys: string[];
  /** By provider. */
  agentIds: Record<string, string>;
  claude: ClaudeWrapper;
  /** Waits out a restart of PostgreSQL. */
  rows<Row>(text: string, values?: unknown[]): Promise<Row[]>;
  outsideEffects(): string[];
  /** Stops the scratch PostgreSQL with `signal`, and resolves when it is back. */
  restartDatabase(signal: NodeJS.Signals): Promise<void>;
}

export async function startRig(build: string, modelUrl: string): Promise<Rig> {
  const { claude, env: install } = privateInstall(modelUrl);
  const spawn = (file: string, env: object, ...args: string[]): ReturnType<typeof spawnNode> =>
    spawnNode([fileURLToPath(new URL(`processes/${file}`, import.meta.url)), ...args], { ...install, ...env }, build);

  const [, databaseUrl] = await spawn('database.mjs', {}).line(/^ready (\S+)/);
  const rows = patientQuery(databaseUrl);
  const [{ fsync }] = await rows<{ fsync: string }>('show fsync');
  if (fsync !== 'on') throw new Error('The scratch PostgreSQL has fsync off.');

  const effectsFile = join(scratchDir(), 'effects');
  writeFileSync(effectsFile, '');
  const adminKey = randomUUID();
  const nodes = [true, false, false].map((servesCli) => {
    const env = {
      DATABASE_URL: databaseUrl,
      HANGO_DATA_DIR: scratchDir(),
      HANGO_ADMIN_KEY: adminKey,
      HANGO_MONTHLY_BUDGET_USD: '1000000',
      HANGO_DRAIN_TIMEOUT: '200ms',
      HANGO_MAX_CONCURRENT: String(CAPS.main),
      HANGO_CLAUDE_CLI_MAX_CONCURRENT: String(CAPS.claude_cli),
      HANGO_CLAUDE_CLI_SERVE: String(servesCli),
    };
    return new Node(() => spawn('node.mjs', env, effectsFile));
  });
  // All at once on an empty database, and with no second try.
  await Promise.all(nodes.map((node) => node.start(1)));
  await rows(OBSERVERS);

  const admin = createClient(() => String(nodes[0].url), adminKey);
  const agents: { id: string; provider: string }[] = (await admin.get('/v1/agents')).data;
  const keys: string[] = [adminKey];
  while (keys.length < PEOPLE) {
    const { id } = await admin.post('/v1/users', { name: `Member ${keys.length}` });
    keys.push((await admin.post(`/v1/users/${id}/keys`)).key);
  }

  const startedAt = async (): Promise<string> =>
    (await rows<{ at: string }>('select pg_postmaster_start_time()::text as at'))[0].at;
  return {
    nodes,
    keys,
    agentIds: Object.fromEntries(agents.map(({ provider, id }) => [provider, id])),
    claude,
    rows,
    outsideEffects: () => readFileSync(effectsFile, 'utf8').split('\n').slice(0, -1),
    async restartDatabase(signal) {
      const before = await startedAt();
      const pidFile = join(install.HANGO_DATA_DIR, 'postgres', 'postmaster.pid');
      process.kill(Number.parseInt(readFileSync(pidFile, 'utf8'), 10), signal);
      while ((await startedAt()) === before) await sleep(20);
    },
  };
}

function patientQuery(url: string): Rig['rows'] {
  const pool = new pg.Pool({ connectionString: url, max: 2, application_name: 'chaos' });
  pool.on('error', () => {}).on('connect', (client) => client.on('error', () => {}));
  return async (text, values) => {
    for (const deadline = performance.now() + 30_000; ; await sleep(50)) {
      try {
        return (await pool.query(text, values)).rows;
      } catch (error) {
        if (performance.now() > deadline) throw error;
      }
    }
  };
}
