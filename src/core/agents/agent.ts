export const PROVIDERS = ['anthropic', 'openai', 'claude_cli'] as const;
export type ProviderName = (typeof PROVIDERS)[number];

export interface Agent {
  id: string;
  tenantId: string;
  createdBy: string | null;
  name: string;
  provider: ProviderName;
  model: string;
  systemPrompt: string;
  /** Who last changed the system prompt. Null if it is hango's own, or blank. */
  instructionsBy: string | null;
  /** Null stands for the default tools. */
  tools: string[] | null;
  visibility: 'private' | 'tenant';
  /** Null on every provider but the subscription. */
  cli: CliOptions | null;
}

/** What a person sets. */
export type AgentFields = Omit<Agent, 'id' | 'tenantId' | 'createdBy' | 'instructionsBy' | 'cli'> & {
  cli?: Partial<CliOptions>;
};

export interface CliOptions {
  /** Claude Code's own tools. */
  nativeTools: string[];
  /** Their folder; null for the session's own. */
  workspace: string | null;
  permissions: 'ask' | 'allow';
  /** Answers, as API use, while the subscription is at its limit. */
  fallback: { provider: Exclude<ProviderName, 'claude_cli'>; model: string } | null;
}

export const DEFAULT_CLI_OPTIONS: CliOptions = { nativeTools: [], workspace: null, permissions: 'ask', fallback: null };

/** Whether the agent does what someone other than hango and the person `userId` has told it to. */
export function hasOthersInstructions({ instructionsBy }: Agent, userId: string): boolean {
  return instructionsBy !== null && instructionsBy !== userId;
}

import { type Actor, isInPrivate } from '../accounts/actor.ts';
import { HangoError } from '../../platform/errors.ts';

/**
 * The one rule of the subscription: the owner, in private, on an agent of their own making. It is asked when an
 * agent is saved, when a run is created and when it is claimed. `ownerId` is null while the runtime is off.
 */
export function mayUseProvider(ownerId: string | null, actor: Actor, agent: Agent): boolean {
  if (agent.provider !== 'claude_cli') return true;
  return actor.userId === ownerId && agent.createdBy === ownerId && isInPrivate(actor);
}

export function providerNotAllowed(ownerId: string | null): HangoError {
  const message = ownerId
    ? 'Only the owner of the subscription can use provider claude_cli, on agents that they created. Use provider anthropic.'
    : 'The subscription runtime is off. Set HANGO_CLAUDE_CLI_ENABLED and HANGO_CLAUDE_CLI_OWNER_USER_ID, or use provider anthropic.';
  return new HangoError('provider_not_allowed', message, 422);
}
