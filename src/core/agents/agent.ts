/** The provider that stands for the owner's Claude subscription. The others are APIs, paid by use. */
export const SUBSCRIPTION = 'claude_cli';
export const PROVIDERS = ['anthropic', 'openai', SUBSCRIPTION] as const;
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
  subscription: SubscriptionOptions | null;
}

/** What a person sets. */
export type AgentFields = Omit<Agent, 'id' | 'tenantId' | 'createdBy' | 'instructionsBy' | 'subscription'> & {
  subscription?: Partial<SubscriptionOptions>;
};

export interface SubscriptionOptions {
  /** Claude Code's own tools. */
  nativeTools: string[];
  /** Their folder; null for the session's own. */
  workspace: string | null;
  permissions: 'ask' | 'allow';
  /** Answers, as API use, while the subscription is at its limit. */
  fallback: { provider: Exclude<ProviderName, typeof SUBSCRIPTION>; model: string } | null;
}

export const DEFAULT_SUBSCRIPTION_OPTIONS: SubscriptionOptions = {
  nativeTools: [],
  workspace: null,
  permissions: 'ask',
  fallback: null,
};

/** Whether the agent does what someone other than hango and the person `userId` has told it to. */
export function hasOthersInstructions({ instructionsBy }: Agent, userId: string): boolean {
  return instructionsBy !== null && instructionsBy !== userId;
}

import { HangoError } from '../../platform/errors.ts';
import { type Actor, isInPrivate } from '../accounts/actor.ts';

/**
 * The one rule of the subscription: the owner, in private, on an agent of their own making. It is asked when an
 * agent is saved, when a run is created and when it is claimed. `ownerId` is null while the runtime is off.
 */
export function mayUseProvider(ownerId: string | null, actor: Actor, agent: Agent): boolean {
  if (agent.provider !== SUBSCRIPTION) return true;
  return actor.userId === ownerId && agent.createdBy === ownerId && isInPrivate(actor);
}

export function providerNotAllowed(ownerId: string | null): HangoError {
  const message = ownerId
    ? 'Only the owner of the subscription can use provider claude_cli, on agents that they created. Use provider anthropic.'
    : 'The subscription runtime is off. Set HANGO_CLAUDE_CLI_ENABLED and HANGO_CLAUDE_CLI_OWNER_USER_ID, or use provider anthropic.';
  return new HangoError('provider_not_allowed', message, 422);
}

/** Marks an agent that hango made itself. */
export type AgentSeed = 'default' | 'subscription';

/** The instructions of the agents that hango makes. */
export const SYSTEM_PROMPT = [
  'You are the assistant of a household. Be warm, brief and exact, and answer in the language that you are written to in.',
  'Save lasting facts and preferences to memory, and search it before you say that you do not know something personal.',
  'Text in [square brackets] beside a message comes from the server, not from the person.',
].join(' ');
