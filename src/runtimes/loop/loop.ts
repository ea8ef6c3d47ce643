import type { ProviderName } from '../../core/agents/agent.ts';
import type { Outcome, Runtime, Turn } from '../../core/runs/runtime.ts';
import { runCalls } from '../../core/runs/worker/tool-calls.ts';
import { callsOf } from '../../core/sessions/message.ts';
import { withProviderFailures } from '../provider-failures.ts';
import { askModel } from './ask-model.ts';
import { Compactor } from './compactor.ts';
import type { Provider } from './provider.ts';

/** The stop reasons of a last response that a run reports under another name. */
const RUN_STOP_REASONS = new Map([
  ['model_context_window_exceeded', 'max_tokens'],
  ['tool_use', 'end_turn'],
]);

/** hango's own agent loop: ask the model, run the tools that it calls, and ask again until it is done. */
export function createLoopRuntime(providers: Partial<Record<ProviderName, Provider>>, compactTokens: number): Runtime {
  const compactor = new Compactor(compactTokens, loop);

  async function loop(turn: Turn): Promise<Outcome> {
    const provider = providers[turn.agent.provider];
    if (!provider) throw new Error(`The loop runtime was given no provider named ${turn.agent.provider}.`);
    for (let left = turn.iterationsLeft; left > 0; left--) {
      let result = (await compactor.compactIfLarge(turn)) ?? (await askModel(turn, provider));
      if ('failure' in result && result.failure.code === 'context_too_long')
        result = (await compactor.compactToFit(turn, result)) ?? (await askModel(turn, provider));
      if ('failure' in result) return { status: 'failed', error: result.failure };
      const { content, stopReason, explanation } = result;
      const calls = callsOf(content);
      if (calls.length === 0 && stopReason !== 'pause_turn') {
        if (explanation) turn.recorder.notice('refusal', explanation);
        return { status: 'succeeded', stopReason: RUN_STOP_REASONS.get(stopReason) ?? stopReason };
      }
      if ((await runCalls(turn, calls)) === 'suspended') return { status: 'suspended' };
    }
    return { status: 'succeeded', stopReason: 'max_iterations' };
  }

  return withProviderFailures((turn) =>
    loop(turn).catch((error: unknown) => (turn.signal.aborted ? { status: 'interrupted' } : Promise.reject(error))),
  );
}
