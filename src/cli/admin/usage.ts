import type { Command } from 'commander';
import type { QuotaView } from '../../core/usage/budget.ts';
import type { ApiUser } from '../support/api-client.ts';
import { type Connect, type Output, show } from '../support/subcommand.ts';
import { dollars, table } from '../support/terminal.ts';

type Count =
  'calls' | 'input_tokens' | 'output_tokens' | 'cache_read_input_tokens' | 'cache_creation_input_tokens' | 'cost_usd';
type Day = { user_id: string; provider: string } & Record<Count, number>;

interface Usage {
  month: string;
  cost_usd: number;
  quota: QuotaView;
  budget: { spent_usd: number; limit_usd: number | null };
  subscription?: {
    windows: { name: string; utilization: number | null; resets_at: string }[];
    api_equivalent_cost_usd: number;
  };
  data: Day[];
}

const QUOTA_WORDS = { ok: 'enough left', near: 'nearly used up', used_up: 'used up' };

export function define(command: Command, connect: Connect): void {
  command
    .option('--month <month>', 'such as 2027-01; by default this one')
    .option('--json', 'print JSON, by day')
    .action(async (options: Output & { month?: string }) => {
      const api = connect();
      const query = options.month === undefined ? '' : `?month=${encodeURIComponent(options.month)}`;
      const usage = await api.request<Usage>('GET', `/v1/usage${query}`);
      const people = await api.usersSeenBy(await api.findUser());
      await show(options, usage, `${byPerson(usage.data, people)}\n\n${totals(usage).join('\n')}`);
    });
}

function byPerson(days: Day[], people: ApiUser[]): string {
  const groups = new Map(days.map((day) => [`${day.user_id} ${day.provider}`, day]));
  const rows = [...groups.values()].map(({ user_id, provider }) => {
    const theirs = days.filter((day) => day.user_id === user_id && day.provider === provider);
    const sum = (count: Count): number => theirs.reduce((total, day) => total + day[count], 0);
    const tokensIn = sum('input_tokens') + sum('cache_read_input_tokens') + sum('cache_creation_input_tokens');
    const name = people.find(({ id }) => id === user_id)?.name ?? '(removed)';
    return [name, provider, ...[sum('calls'), tokensIn, sum('output_tokens')].map(String), dollars(sum('cost_usd'))];
  });
  return table([['Person', 'Provider', 'Calls', 'Tokens in', 'Tokens out', 'Cost'], ...rows]);
}

function totals({ month, cost_usd, quota, budget, subscription }: Usage): string[] {
  const household =
    quota.spent_usd === undefined ? QUOTA_WORDS[quota.state] : `${dollars(quota.spent_usd)} of $${quota.limit_usd}`;
  const lines = [
    `API cost in ${month}: ${dollars(cost_usd)}`,
    `Household quota: ${household}, resets on ${quota.resets_on}`,
  ];
  if (budget.limit_usd !== null) lines.push(`Your budget: ${dollars(budget.spent_usd)} of $${budget.limit_usd}`);
  if (subscription) lines.push(`Subscription: ${dollars(subscription.api_equivalent_cost_usd)} API-equivalent`);
  for (const { name, utilization, resets_at } of subscription?.windows ?? []) {
    const used = utilization === null ? '' : `${Math.round(utilization * 100)}% used, `;
    lines.push(`  ${name}: ${used}resets at ${resets_at}`);
  }
  return lines;
}
