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
import { issueCredential, withOutbox } from '../recover.ts';
import { subscriptionSettings } from '../support/subscription.ts';
import type { Answers } from './answers.ts';

export interface Household {
  /** The settings that came from the database, and are now in `.env`. */
  saved: Record<string, string>;
  /** The provider of the first shared agent. */
  provider: string | undefined;
  isServed: boolean;
}

/** Creates whichever are missing: the database, the admin, a key in `.env`, the agents. hango may be running. */
export async function setUpHousehold(config: Config, answers: Answers): Promise<Household> {
  const log = await createLog(config.logLevel);
  const work = async ({ url }: { url: string }): Promise<Household> => {
    const { isHango, isServed } = await inspectDatabase(url);
    // The tables must not change under a running hango, which may be an older version.
    if (!isHango || !isServed) await migrate(url);
    return { isServed, ...(await withOutbox(url, log, (outbox) => createMissing(outbox, config, answers))) };
  };
  if (config.databaseUrl || existsSync(clusterFolder(config.dataDir))) return withDatabase(config, log, work);
  return interruptible(async () => {
    const cluster = await startCluster(config.dataDir, config.env, log);
    return work(cluster).finally(() => cluster.stop());
  });
}

async function createMissing(outbox: Outbox, config: Config, answers: Answers): Promise<Omit<Household, 'isServed'>> {
  const { db } = outbox;
  const saved: Household['saved'] = {};
  const first = await seed(db, config);
  const { key } = config.client;
  const holder = key ? await authenticate(db, key) : undefined;
  const admin = holder?.role === 'admin' ? holder : await findPerson(db);
  // With HANGO_URL, the key may be for another server.
  if (!holder && !(key && config.env.HANGO_URL))
    saved.HANGO_KEY = first?.key ?? (await issueCredential(outbox, admin, 'key'));

  if (answers.subscription === false) Object.assign(saved, subscriptionSettings(null));
  if (answers.subscription) {
    const configured = config.firstAdmin.id;
    const ownerId = configured && (await findActor(db, configured)) ? configured : admin.userId;
    await seed(db, { ...config, ownerId });
    Object.assign(saved, subscriptionSettings(ownerId));
  }

  let agent = (await usableAgents(db, null, admin)).find(({ visibility }) => visibility === 'tenant');
  if (agent && answers.openaiModel)
    agent = await updateAgent(db, null, admin, agent.id, { provider: 'openai', model: answers.openaiModel });
  // Saved before the transaction commits, so that a key which cannot be written to .env is rolled back.
  saveSettings(process.cwd(), saved);
  return { saved, provider: agent?.provider };
}
