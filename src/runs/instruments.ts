import { randomHex } from '../common/ids.ts';
import { metrics } from '../telemetry/metrics.ts';
import { Span } from '../telemetry/span.ts';
import type { Cost } from '../usage/prices.ts';
import type { Claim } from './claim.ts';
import type { Run } from './run.ts';
import type { Generation } from './runtime.ts';

/** Opens the `invoke_agent` span of an attempt. */
export function observeAttempt({ agent, actor, lane, ...claim }: Claim): Span {
  metrics.queueWait.record(claim.queuedMs / 1000, { lane });
  return Span.open(
    `invoke_agent ${agent.name}`,
    { traceId: claim.traceId, spanId: claim.parentSpanId ?? randomHex().slice(0, 16) },
    { 'user.id': actor.userId, 'session.id': claim.sessionId, 'hango.run.id': claim.id },
    {
      'gen_ai.operation.name': 'invoke_agent',
      'gen_ai.agent.name': agent.name,
      'hango.agent.runtime': lane === 'claude_cli' ? 'claude_cli' : 'loop',
      'hango.run.attempt': claim.attempt,
    },
  );
}

/** `run` is null when the attempt lost it. */
export function observeAttemptEnd(span: Span, { lane }: Claim, run: Run | null): void {
  span.set({ 'hango.run.status': run?.status ?? 'lost' });
  span.end(run?.error?.code);
  if (!run?.finished_at) return;
  metrics.runs.add(1, { lane, status: run.status });
  metrics.runDuration.record((run.finished_at.getTime() - run.created_at.getTime()) / 1000, {
    lane,
    status: run.status,
  });
}

export function observeGeneration(parent: Span, generation: Generation, cost: Cost): void {
  const { provider, model, tokens, stopReason } = generation;
  const attributes = {
    'gen_ai.operation.name': 'chat',
    'gen_ai.provider.name': provider,
    'gen_ai.response.model': model,
    'gen_ai.response.finish_reasons': stopReason ? [stopReason] : [],
    'gen_ai.usage.input_tokens': tokens.input + tokens.cacheRead + tokens.cacheWrite,
    'gen_ai.usage.output_tokens': tokens.output,
    'gen_ai.usage.cache_read.input_tokens': tokens.cacheRead,
    'gen_ai.usage.cache_creation.input_tokens': tokens.cacheWrite,
    'gen_ai.usage.cost': cost.usd,
    'hango.reconstructed': provider === 'claude_cli',
  };
  parent.child(`chat ${model}`, attributes, generation.startedAt).end(generation.content ? undefined : 'discarded');
  for (const [type, count] of Object.entries<number>({ ...tokens }))
    metrics.tokens.add(count, { provider, model, type });
}
