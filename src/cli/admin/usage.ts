import type { Command } from 'commander';
import type { QuotaView } from '../../core/usage/budget.ts';
import type { UsageDay } from '../../core/usage/records.ts';
import { promptTokens } from '../../core/usage/tokens.ts';
import type { ApiClient, ApiUser } from '../support/api-client.ts';
import { dollars, table } from '../support/terminal.ts';
import { type Options, type Output, withAction } from './subcommand.ts';

interface UsageResponse {
  month: string;
  cost_usd: number;
  quota: QuotaView;
  budget: { spent_usd: number; limit_usd: number | null };
  subscription?: {
    windows: { name: string; utilization: number | null; resets_at: string }[];
    api_equivalent_cost_usd: number;
  };
  data: UsageDay[];
}

const QUOTA_WORDS = { ok: 'enough left', near: 'nearly used up', used_up: 'used up' };

export function defineUsage(command: Command): void {
  withAction(command.option('--month <month>', 'such as 2027-01; by default this one'), getUsage, 'print JSON, by day');
}

async function getUsage(api: ApiClient, { month }: Options): Promise<Output> {
  const query = month === undefined ? '' : `?month=${encodeURIComponent(month)}`;
  const usage = await api.request<UsageResponse>('GET', `/v1/usage${query}`);
  const people = await api.visibleUsers(await api.findUser());
  return { json: usage, text: `${byPerson(usage.data, people)}\n\n${totals(usage).join('\n')}` };
}

function byPerson(days: UsageDay[], people: ApiUser[]): string {
  const groups = new Map(days.map((day) => [`${day.user_id} ${day.provider}`, day]));
  const rows = [...groups.values()].map(({ user_id, provider }) => {
    const theirs = days.filter((day) => day.user_id === user_id && day.provider === provider);
    const sum = (amount: (day: UsageDay) => number): number => theirs.reduce((total, day) => total + amount(day), 0);
    const counts = [sum((day) => day.calls), sum(promptTokens), sum((day) => day.output_tokens)];
    const name = people.find(({ id }) => id === user_id)?.name ?? '(removed)';
    return [name, provider, ...counts.map(String), dollars(sum((day) => day.cost_usd))];
  });
  return table([['Person', 'Provider', 'Calls', 'Tokens in', 'Tokens out', 'Cost'], ...rows]);
}

function totals({ month, cost_usd, quota, budget, subscription }: UsageResponse): string[] {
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
