import type { AgentFields } from '../core/agents/agent.ts';
import { createTenant, hasTenants } from '../core/accounts/tenants.ts';
import { findActor } from '../core/accounts/users.ts';
import { createAgent } from '../core/agents/agents.ts';
import { HangoError } from '../platform/errors.ts';
import type { Config } from '../platform/config/config.ts';
import type { Db } from '../platform/db/database.ts';

export type AgentSeed = 'default' | 'subscription';

export const SYSTEM_PROMPT = [
  'You are the assistant of a household. Be warm, brief and exact, and answer in the language that you are written to in.',
  'Save lasting facts and preferences to memory, and search it before you say that you do not know something personal.',
  'Text in [square brackets] beside a message comes from the server, not from the person.',
].join(' ');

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
    provider: 'claude_cli',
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
