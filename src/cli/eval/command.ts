import { interruptible } from '../../app/host.ts';
import { SUBSCRIPTION } from '../../core/agents/agent.ts';
import type { Config } from '../../platform/config/config.ts';
import { type ApiAgent, ApiClient } from '../support/api-client.ts';
import { dollars, duration, oneLine, print, printableJson, table } from '../support/terminal.ts';
import { readCases } from './file.ts';
import { type CaseResult, type Measurements, runCase, totalOf } from './run-case.ts';

interface Score extends Omit<ApiAgent, 'visibility'>, Measurements {
  passed: number;
  cases: CaseResult[];
}

/** Runs one case at a time, so that no case's latency includes waiting for another. */
export async function evaluate(
  config: Config,
  file: string,
  options: { agent: string[]; json: boolean },
): Promise<void> {
  const cases = await readCases(file);
  const api = new ApiClient(config);
  const agents = await Promise.all(options.agent.map((name) => api.findAgent(name)));
  const scores: Score[] = [];
  await interruptible(async (signal) => {
    for (const { id, name, provider, model } of agents) {
      const results: CaseResult[] = [];
      for (const each of cases) {
        if (process.stderr.isTTY)
          console.error(oneLine(`${name}, ${results.length + 1}/${cases.length}: ${each.name}`));
        results.push(await runCase(api, id, each, signal));
      }
      const passed = results.filter((result) => result.passed).length;
      scores.push({ id, name, provider, model, passed, ...totalOf(results), cases: results });
    }
  });
  const passed = scores.every((score) => score.passed === cases.length);
  await print(options.json ? printableJson({ passed, agents: scores }) : formatScores(scores));
  if (!passed) process.exitCode = 1;
}

function formatScores(scores: Score[]): string {
  const row = (label: string, cell: (score: Score) => string): string[] => [label, ...scores.map(cell)];
  const comparison = table([
    row('', ({ name }) => name),
    row('', ({ model }) => model),
    ...(scores[0]?.cases ?? []).map(({ name }, index) => row(name, ({ cases }) => verdict(cases[index]))),
    [],
    row('Score', ({ passed, cases }) => `${passed}/${cases.length}`),
    row('Mean latency', ({ latency_ms, cases }) => duration(latency_ms / cases.length)),
    row('Tokens in', ({ input_tokens }) => String(input_tokens)),
    row('Tokens out', ({ output_tokens }) => String(output_tokens)),
    row('Cost', ({ cost_usd, provider }) => dollars(cost_usd) + (provider === SUBSCRIPTION ? ' (API-equivalent)' : '')),
  ]);
  const failures = scores.flatMap((score) =>
    score.cases.flatMap(({ name, failures }) =>
      failures.map((why) => oneLine(`${score.name} failed "${name}": ${why}`)),
    ),
  );
  return [comparison, ...failures].join('\n\n');
}

function verdict(result: CaseResult | undefined): string {
  return result ? `${result.passed ? 'pass' : 'FAIL'} ${duration(result.latency_ms)}` : '';
}
