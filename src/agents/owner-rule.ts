import { type Actor, isInPrivate } from '../accounts/actor.ts';
import { HangoError } from '../common/errors.ts';
import type { Agent } from './agent.ts';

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
