import { existsSync } from 'node:fs';
import { interruptible, withDatabase } from '../../app/host.ts';
import { seed } from '../../app/seed.ts';
import { authenticate } from '../../core/accounts/keys.ts';
import { findPerson } from '../../core/accounts/recovery.ts';
import { findActor } from '../../core/accounts/users.ts';
import { updateAgent, usableAgents } from '../../core/agents/agents.ts';
import type { Outbox } from '../../core/outbox/outbox.ts';
import type { Config } from '../../platform/config/config.ts';
import { saveSettings } from '../../platform/config/env-file.ts';
import { inspectDatabase } from '../../platform/db/connection.ts';
import { migrate } from '../../platform/db/migrate.ts';
import { clusterFolder, startCluster } from '../../platform/postgres/cluster.ts';
import { createLog } from '../../platform/telemetry/log.ts';
import { letIn, withOutbox } from '../support/host-access.ts';
import type { Answers } from './answers.ts';

export interface Household {
  /** The settings that came from the database, and are now in `.env`. */
  saved: Record<string, string>;
  /** Of the first shared agent. */
  provider: string | undefined;
  isServed: boolean;
}

/** Makes what is missing of the database, the admin, a key in `.env` and the agents, whether or not hango is running. */
export async function setUpHousehold(config: Config, answers: Answers): Promise<Household> {
  const log = await createLog(config.logLevel);
  const work = async ({ url }: { url: string }): Promise<Household> => {
    const { isHango, isServed } = await inspectDatabase(url);
    // The tables must not change under a running hango, which may be an older one.
    if (!isHango || !isServed) await migrate(url);
    return { isServed, ...(await withOutbox(url, log, (outbox) => furnish(outbox, config, answers))) };
  };
  if (config.databaseUrl || existsSync(clusterFolder(config.dataDir))) return withDatabase(config, log, work);
  return interruptible(async () => {
    const cluster = await startCluster(config.dataDir, config.env, log);
    return work(cluster).finally(() => cluster.stop());
  });
}

async function furnish(outbox: Outbox, config: Config, answers: Answers): Promise<Omit<Household, 'isServed'>> {
  const { db } = outbox;
  const saved: Household['saved'] = {};
  const first = await seed(db, config);
  const { key } = config.client;
  const holder = key ? await authenticate(db, key) : undefined;
  const admin = holder?.role === 'admin' ? holder : await findPerson(db);
  // With HANGO_URL, the key may be for another server.
  if (!holder && !(key && config.env.HANGO_URL)) saved.HANGO_KEY = first?.key ?? (await letIn(outbox, admin, 'key'));

  if (answers.subscription !== undefined) saved.HANGO_CLAUDE_CLI_ENABLED = String(answers.subscription);
  if (answers.subscription) {
    const named = config.firstAdmin.id;
    const ownerId = named && (await findActor(db, named)) ? named : admin.userId;
    await seed(db, { ...config, ownerId });
    saved.HANGO_CLAUDE_CLI_OWNER_USER_ID = ownerId;
  }

  let agent = (await usableAgents(db, null, admin)).find(({ visibility }) => visibility === 'tenant');
  if (agent && answers.openaiModel)
    agent = await updateAgent(db, null, admin, agent.id, { provider: 'openai', model: answers.openaiModel });
  // Before the commit, so that no key is made without being kept.
  saveSettings(process.cwd(), saved);
  return { saved, provider: agent?.provider };
}
