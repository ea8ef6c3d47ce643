import type { Failure } from '../common/errors.ts';
import { wordsIn } from '../deliveries/catalog/index.ts';
import type { Claim } from './claim.ts';
import type { Ending } from './commit.ts';
import type { Recorder } from './runtime.ts';

/** Moves a run that has met the subscription's limit to its agent's fallback, if the owner named one, and tells them. */
export function fallBack({ agent, actor }: Claim, recorder: Recorder, error: Failure): Ending | undefined {
  const fallback = agent.cli?.fallback;
  if (!fallback || error.code !== 'cli_usage_limit') return undefined;
  const notice = wordsIn(actor.language).answers.onFallback(fallback.model);
  recorder.notice('fallback', notice);
  return { status: 'queued', lane: 'main', onFallback: true, notice };
}
