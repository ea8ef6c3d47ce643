import type { ProviderName } from '../../core/agents/agent.ts';
import { answerCalls, type Outcome, type Runtime, type Turn } from '../../core/runs/runtime.ts';
import { callsOf } from '../../core/sessions/message.ts';
import type { Failure } from '../../platform/errors.ts';
import { withProviderFailures } from '../provider-failures.ts';
import { askModel } from './ask-model.ts';
import { Compactor } from './compactor.ts';
import type { Answer, Provider } from './provider.ts';

/** How a run reports a last answer's stop reason, where that differs. */
const RUN_STOP_REASONS = new Map([
  ['model_context_window_exceeded', 'max_tokens'],
  ['tool_use', 'end_turn'],
]);

/** hango's own agent loop: ask the model, answer its calls, and ask again until it is done. */
export function createLoopRuntime(providers: Partial<Record<ProviderName, Provider>>, compactTokens: number): Runtime {
  const compactor = new Compactor(compactTokens);
  return withProviderFailures(async (turn) => {
    const provider = providers[turn.agent.provider];
    if (!provider) throw new Error(`The loop runtime was given no provider named ${turn.agent.provider}.`);
    try {
      return await play(turn, provider, compactor);
    } catch (error) {
      if (turn.signal.aborted) return { status: 'interrupted' };
      throw error;
    }
  });
}

async function play(turn: Turn, provider: Provider, compactor: Compactor): Promise<Outcome> {
  const playAside: Runtime = (aside) => play(aside, provider, compactor);
  const askUnless = async (failure?: Failure): Promise<Answer | { failure: Failure }> =>
    failure ? { failure } : askModel(turn, provider);
  for (let left = turn.iterationsLeft; left > 0; left--) {
    let answer = await askUnless(await compactor.ifCostly(turn, playAside));
    if ('failure' in answer && answer.failure.code === 'context_too_long')
      answer = await askUnless(await compactor.toFit(turn, playAside, answer.failure));
    if ('failure' in answer) return { status: 'failed', error: answer.failure };
    const { content, stopReason, explanation } = answer;
    const calls = callsOf(content);
    if (calls.length === 0 && stopReason !== 'pause_turn') {
      if (explanation) turn.recorder.notice('refusal', explanation);
      return { status: 'succeeded', stopReason: RUN_STOP_REASONS.get(stopReason) ?? stopReason };
    }
    if ((await answerCalls(turn, calls)) === 'suspended') return { status: 'suspended' };
  }
  return { status: 'succeeded', stopReason: 'max_iterations' };
}
