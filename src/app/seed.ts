import { createTenant, hasTenants } from '../accounts/tenants.ts';
import { findActor } from '../accounts/users.ts';
import { createAgent } from '../agents/agents.ts';
import { SEED_AGENTS } from '../agents/seeds.ts';
import { HangoError } from '../common/errors.ts';
import type { Config } from '../config/config.ts';
import type { Db } from '../db/database.ts';

/** What the very first start made. */
export interface FirstStart {
  adminId: string;
  key: string;
  agentId: string;
}

/** Gives an empty database its tenant, admin and default agent, and the owner an agent on the subscription. */
export function seed(db: Db, config: Config): Promise<FirstStart | undefined> {
  const { ownerId } = config.claudeCli;
  return db.transaction(async (tx) => {
    let first: FirstStart | undefined;
    if (!(await hasTenants(tx))) {
      const { admin, key } = await createTenant(tx, 'Household', config.firstAdmin);
      const agent = await createAgent(tx, ownerId, admin, SEED_AGENTS.default, 'default');
      first = { adminId: admin.userId, key, agentId: agent.id };
    }
    if (ownerId) {
      const owner = await findActor(tx, ownerId);
      if (!owner) {
        const remedy = 'Start with HANGO_CLAUDE_CLI_ENABLED=false, and copy your id from GET /v1/me.';
        throw new HangoError(
          'invalid_settings',
          `HANGO_CLAUDE_CLI_OWNER_USER_ID names nobody in this database. ${remedy}`,
        );
      }
      await createAgent(tx, ownerId, owner, SEED_AGENTS.subscription, 'subscription');
    }
    return first;
  });
}
