import type { Command, CommandCall } from '../../core/chat/commands/command.ts';
import type { Feature } from '../../core/feature.ts';
import { type QuotaView, quotaSeenBy, readBudget } from '../../core/usage/budget.ts';
import { timeFor } from '../../platform/languages.ts';
import { readSubscriptionUse, subscriptionWordsIn } from '../../runtimes/claude-cli/index.ts';
import { usageRoutes } from './routes.ts';
import { wordsIn } from './words.ts';

function dollars(usd: number): string {
  return usd > 0 && usd < 0.01 ? '< $0.01' : `$${usd.toFixed(2)}`;
}

const command: Command = {
  name: 'usage',
  describe: (language) => wordsIn(language).menu,
  scope: 'private',
  async run(call) {
    const { services, actor } = call;
    const words = wordsIn(actor.language);
    const { db, config } = services;
    const budget = await readBudget(db, actor, config.monthlyBudgetUsd);
    const { person } = budget;
    const quota = quotaSeenBy(actor, budget);
    return [
      words.spent(dollars(person.spent_usd), person.limit_usd === null ? null : dollars(person.limit_usd)),
      ...householdLines(call, quota),
      words.resets(quota.resets_on),
      ...(actor.userId === config.ownerId ? await subscriptionLines(call) : []),
    ].join('\n');
  },
};

function householdLines({ actor }: CommandCall, { state, spent_usd, limit_usd }: QuotaView): string[] {
  const words = wordsIn(actor.language);
  if (spent_usd !== undefined && limit_usd !== undefined)
    return [words.householdSpent(dollars(spent_usd), dollars(limit_usd))];
  return { ok: [], near: [words.householdNear], used_up: [words.householdUsedUp] }[state];
}

async function subscriptionLines({ services, actor, words }: CommandCall): Promise<string[]> {
  const use = await readSubscriptionUse(services.db, actor.userId, new Date().toISOString().slice(0, 7));
  const { window, used, extraUsage, value } = subscriptionWordsIn(actor.language);
  const limits = use.windows.map(({ name, utilization, resets_at, extra_usage }) => {
    const percent = utilization === null ? null : Math.round(utilization * 100);
    const state = extra_usage ? extraUsage(window(name)) : used(window(name), percent);
    return `${state} ${words.answers.resetsAt(timeFor(actor, new Date(resets_at)))}`;
  });
  return ['', ...limits, value(dollars(use.api_equivalent_cost_usd))];
}

export const usage: Feature = { routes: usageRoutes, commands: [command] };
