import type { Attributes } from '@opentelemetry/api';
import { metrics } from '../../../platform/telemetry/metrics.ts';
import { Span } from '../../../platform/telemetry/span.ts';
import { truncate } from '../../../platform/text/text.ts';
import { SUBSCRIPTION } from '../../agents/agent.ts';
import { type Block, callsOf, type Message, textOf } from '../../sessions/message.ts';
import type { Cost } from '../../usage/prices.ts';
import type { Claim } from '../queue/claim.ts';
import { type ContentLevel, visibleContent } from '../reports/content-rule.ts';
import { observeEnd, rootOf, scopeOf, type Traced } from '../reports/run-telemetry.ts';
import type { Run } from '../run.ts';
import type { Generation } from '../runtime.ts';

/** What a generation's span shows of its prompt: the newest messages, each shortened. */
const PROMPT = { messages: 4, characters: 1400 };

const CHAT = { 'langfuse.observation.type': 'generation', 'gen_ai.operation.name': 'chat' };

/** The spans and metrics of one attempt. */
export class AttemptTrace {
  /** The span under which generations and tool calls go. */
  current: Span;
  readonly #agent: Span;
  readonly #run: Traced;

  constructor(
    private readonly claim: Claim,
    readonly level: ContentLevel,
  ) {
    const { id, sessionId, origin, lane, traceId, parentSpanId, agent, queuedMs } = claim;
    this.#run = { id, sessionId, userId: claim.actor.userId, origin, lane, traceId, parentSpanId };
    const scope = scopeOf(this.#run, level !== 'none');
    metrics.queueWait.record(queuedMs / 1000, { lane });
    Span.under(rootOf(this.#run), 'queue', scope, { 'hango.lane': lane }, Date.now() - queuedMs).end();
    // Someone else's private agent has a name that is theirs too.
    const name = agent.visibility === 'tenant' || level !== 'none' ? agent.name : agent.id;
    this.#agent = this.current = Span.under(rootOf(this.#run), `invoke_agent ${name}`, scope, {
      'langfuse.observation.type': 'agent',
      'gen_ai.operation.name': 'invoke_agent',
      'gen_ai.agent.name': name,
      'hango.agent.runtime': lane === 'main' ? 'loop' : lane,
      'hango.run.attempt': claim.attempt,
    });
  }

  /** `history` is what the model was given. On the subscription the runtime builds the prompt, so only the output is known. */
  generation(generation: Generation, cost: Cost, history: readonly Message[]): void {
    const { provider, model, tokens, content, stopReason, forTool } = generation;
    for (const [type, count] of Object.entries<number>({ ...tokens }))
      metrics.tokens.add(count, { provider, model, type });
    if (!this.#agent.recording) return;
    const span = this.current.child(`chat ${model}`, generationAttributes(generation, cost), generation.startedAt);
    span.set({ 'gen_ai.request.model': forTool?.requestedModel ?? this.claim.agent.model });
    if (provider !== SUBSCRIPTION && !forTool) span.content('input', () => this.#prompt(history));
    span.content('output', () => content && chatMessage('assistant', content, Infinity));
    span.end(content || stopReason ? undefined : 'cut_off');
  }

  failedCall(startedAt: number, errorCode: string): void {
    const { provider, model } = this.claim.agent;
    const attributes = { ...CHAT, 'gen_ai.provider.name': provider, 'gen_ai.request.model': model };
    this.current.child(`chat ${model}`, attributes, startedAt).end(errorCode);
  }

  /** `run` is as the attempt left it, or null if it lost it. */
  end(run: Run | null, history: readonly Message[]): void {
    const input = (): string =>
      history
        .filter(({ role, runId }) => role === 'user' && runId === this.claim.id)
        .map((message) => textOf(this.#visible(message)))
        .join('\n\n');
    this.#agent.set({ 'hango.run.status': run?.status ?? 'lost' });
    this.#agent.content('input', input).content('output', () => run?.output);
    this.#agent.end(run?.error?.code);
    if (run?.finished_at) observeEnd(this.#run, run, this.level === 'none' ? undefined : { input, output: run.output });
  }

  #visible(message: Message): Block[] {
    return visibleContent(message, this.level, this.claim.actor.userId);
  }

  #prompt(history: readonly Message[]): object[] {
    const system = { role: 'system', content: truncate(this.claim.agent.systemPrompt, PROMPT.characters) };
    const recent = history.slice(-PROMPT.messages);
    return [system, ...recent.map((message) => chatMessage(message.role, this.#visible(message), PROMPT.characters))];
  }
}

/** Langfuse's own fields are taken as they are, so cached tokens count once, and its price table plays no part. */
function generationAttributes(
  { provider, model, tokens, stopReason, firstTokenAt }: Generation,
  cost: Cost,
): Attributes {
  const { input, output, cacheRead, cacheWrite } = tokens;
  return {
    ...CHAT,
    'langfuse.observation.usage_details': JSON.stringify({
      input,
      output,
      input_cached_tokens: cacheRead,
      input_cache_creation: cacheWrite,
    }),
    'langfuse.observation.cost_details': JSON.stringify({ total: cost.usd }),
    'langfuse.observation.completion_start_time':
      firstTokenAt === null ? undefined : JSON.stringify(new Date(firstTokenAt)),
    'gen_ai.provider.name': provider,
    'gen_ai.response.model': model,
    'gen_ai.response.finish_reasons': stopReason ? [stopReason] : undefined,
    'gen_ai.usage.input_tokens': input + cacheRead + cacheWrite,
    'gen_ai.usage.output_tokens': output,
    'gen_ai.usage.cache_read.input_tokens': cacheRead,
    'gen_ai.usage.cache_creation.input_tokens': cacheWrite,
    'hango.reconstructed': provider === SUBSCRIPTION,
  };
}

/** In the chat format that Langfuse renders. */
function chatMessage(role: Message['role'], blocks: Block[], limit: number): object {
  const texts = blocks.flatMap((part) =>
    'text' in part ? part.text : part.type === 'attachment' ? `[${part.media_type}]` : [],
  );
  const calls = callsOf(blocks).map(({ id, name, input }) => ({
    id,
    type: 'function',
    function: { name, arguments: truncate(JSON.stringify(input ?? {}), limit) },
  }));
  return { role, content: truncate(texts.join('\n'), limit), ...(calls.length > 0 && { tool_calls: calls }) };
}
