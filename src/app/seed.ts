import { createTenant, hasTenants } from '../core/accounts/tenants.ts';
import { findActor } from '../core/accounts/users.ts';
import { type AgentFields, type AgentSeed, SUBSCRIPTION, SYSTEM_PROMPT } from '../core/agents/agent.ts';
import { createAgent } from '../core/agents/agents.ts';
import type { Config } from '../platform/config/config.ts';
import type { Db } from '../platform/db/database.ts';
import { HangoError } from '../platform/errors.ts';

/** The agents that hango makes itself: one for everyone, and one for the owner when the subscription is first on. */
export const SEED_AGENTS: Record<AgentSeed, AgentFields> = {
  default: {
    name: 'assistant',
    provider: 'anthropic',
    model: 'claude-sonnet-5-6',
    systemPrompt: SYSTEM_PROMPT,
    tools: null,
    visibility: 'tenant',
  },
  subscription: {
    name: 'claude',
    provider: SUBSCRIPTION,
    model: 'sonnet',
    systemPrompt: SYSTEM_PROMPT,
    tools: null,
    visibility: 'private',
  },
};

/** What the very first start made. */
export interface FirstStart {
  adminId: string;
  key: string;
  agentId: string;
}

/** Gives an empty database its tenant, admin and default agent, and the owner an agent on the subscription. */
export function seed(db: Db, config: Config): Promise<FirstStart | undefined> {
  const { ownerId } = config;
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
