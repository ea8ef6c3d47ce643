import type { Failure } from '../common/errors.ts';
import { wordsIn } from '../deliveries/catalog/index.ts';
import { deliver } from '../deliveries/outbox.ts';
import type { Claim } from './claim.ts';
import type { Ending } from './commit.ts';
import type { Recorder } from './runtime.ts';
import type { Services } from './services.ts';

/** Moves a run that has met the subscription's limit to its agent's fallback, if the owner named one, and tells them. */
export async function fallBack(
  services: Services,
  claim: Claim,
  recorder: Recorder,
  error: Failure,
): Promise<Ending | undefined> {
  const fallback = claim.agent.cli?.fallback;
  if (!fallback || error.code !== 'cli_usage_limit') return undefined;
  const { actor, chatId } = claim;
  const text = wordsIn(actor.language).answers.onFallback(fallback.model);
  recorder.notice('fallback', text);
  await deliver(services, { userId: actor.userId, chatId }, { type: 'text', text });
  return { status: 'queued', lane: 'main', onFallback: true };
}
