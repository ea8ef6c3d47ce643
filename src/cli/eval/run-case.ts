import { promptTokens } from '../../core/usage/tokens.ts';
import { HangoError } from '../../platform/errors.ts';
import type { ApiClient, ApiRun } from '../support/api-client.ts';
import { type AgentOutput, unmetExpectations } from './checks.ts';
import type { EvalCase } from './file.ts';

export interface Measurements {
  latency_ms: number;
  /** Includes cached tokens. */
  input_tokens: number;
  output_tokens: number;
  /** On the subscription, what the API would have cost. */
  cost_usd: number;
}

export interface CaseResult extends Measurements {
  name: string;
  passed: boolean;
  failures: string[];
  output: string;
}

interface TurnResult extends AgentOutput, Measurements {
  /** Why the run did not succeed. */
  failure: string | undefined;
}

export function totalOf(parts: readonly Measurements[]): Measurements {
  const sum = (key: keyof Measurements): number => parts.reduce((total, part) => total + part[key], 0);
  return {
    latency_ms: sum('latency_ms'),
    input_tokens: sum('input_tokens'),
    output_tokens: sum('output_tokens'),
    cost_usd: Number(sum('cost_usd').toFixed(8)),
  };
}

/** Runs a case in a sandbox session, which is always deleted afterwards. Only the last turn is judged. */
export async function runCase(
  api: ApiClient,
  agentId: string,
  { name, turns, expect }: EvalCase,
  signal: AbortSignal,
): Promise<CaseResult> {
  const session = await api.request<{ id: string }>('POST', '/v1/sessions', { agent_id: agentId, sandbox: true });
  try {
    const results: TurnResult[] = [];
    let failures: string[] = [];
    for (const input of turns) {
      signal.throwIfAborted();
      const turn = await runTurn(api, session.id, input, signal);
      results.push(turn);
      failures = turn.failure ? [turn.failure] : unmetExpectations(expect, turn);
      if (turn.failure) break;
    }
    return { name, passed: failures.length === 0, failures, output: results.at(-1)?.output ?? '', ...totalOf(results) };
  } finally {
    await api.request('DELETE', `/v1/sessions/${session.id}`).catch((error: HangoError) => {
      console.error(`The sandbox session ${session.id} is left for you to delete: ${error.message}`);
    });
  }
}

async function runTurn(api: ApiClient, sessionId: string, input: string, signal: AbortSignal): Promise<TurnResult> {
  const startedAt = performance.now();
  const { id } = await api.request<ApiRun>('POST', '/v1/runs', { session_id: sessionId, input });
  const calls: AgentOutput['calls'] = [];
  let question: string | undefined;
  for await (const { type, data } of api.follow(id, signal)) {
    if (type === 'tool-call') calls.push(data);
    if (type === 'question') {
      question = data.text;
      await api.request('POST', `/v1/runs/${id}/cancel`);
    }
    if (type !== 'run-finished') continue;
    const { usage } = data;
    return {
      output: data.output ?? '',
      calls,
      failure: whyRunFailed(data, question),
      latency_ms: Math.round(performance.now() - startedAt),
      input_tokens: promptTokens(usage),
      output_tokens: usage.output_tokens,
      cost_usd: usage.cost_usd + (usage.tasks_cost_usd ?? 0) + (usage.api_equivalent_cost_usd ?? 0),
    };
  }
  throw new HangoError('internal_error', `The events of run ${id} stopped before its end.`);
}

function whyRunFailed({ status, error }: ApiRun, question: string | undefined): string | undefined {
  if (question !== undefined) return `the run was cancelled, because it asked "${question}"`;
  if (error) return `the run failed with ${error.code}: ${error.message}`;
  return status === 'succeeded' ? undefined : `the run was ${status}`;
}
