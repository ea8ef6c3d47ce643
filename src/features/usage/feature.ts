import { z } from 'zod';
import { type Api, route } from '../../core/api.ts';
import type { Command, CommandCall } from '../../core/chat/commands/command.ts';
import type { Feature } from '../../core/feature.ts';
import type { Services } from '../../core/runs/services.ts';
import { QUOTA_STATES, type QuotaView, quotaSeenBy, readBudget } from '../../core/usage/budget.ts';
import { roundUsd } from '../../core/usage/prices.ts';
import { usageByDay } from '../../core/usage/records.ts';
import { timeFor } from '../../platform/languages.ts';
import { readSubscriptionUse, subscriptionWordsIn } from '../../runtimes/claude-cli/index.ts';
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

const usageDay = z.object({
  day: z.string(),
  user_id: z.string(),
  provider: z.string(),
  calls: z.number(),
  input_tokens: z.number(),
  output_tokens: z.number(),
  cache_read_input_tokens: z.number(),
  cache_creation_input_tokens: z.number(),
  cost_usd: z.number(),
  estimated_cost_usd: z.number().describe('The part of `cost_usd` that is for models without a known price.'),
});

const limitWindow = z.object({
  name: z.string().describe('Such as `five_hour` or `seven_day`.'),
  utilization: z.number().nullable().describe('The share used, where 1 is the limit.'),
  resets_at: z.string(),
  extra_usage: z.boolean().describe('It is used up, and paid extra usage has taken over.'),
});

const subscription = z.object({
  windows: z.array(limitWindow).describe('As of your latest run.'),
  api_equivalent_cost_usd: z.number().describe("What the API would have charged for the month's runs."),
});

const usageReport = z.object({
  month: z.string(),
  cost_usd: z.number().describe('The sum over `data`.'),
  quota: z
    .object({
      state: z.enum(QUOTA_STATES).describe('`near` from 80% of the limit.'),
      resets_on: z.string(),
      spent_usd: z.number().optional().describe('For an admin only.'),
      limit_usd: z.number().optional().describe('For an admin only.'),
    })
    .describe("The tenant's API quota in the current month."),
  budget: z.object({ spent_usd: z.number(), limit_usd: z.number().nullable() }).describe('Your own part of it.'),
  subscription: subscription.optional().describe('For its owner only.'),
  data: z.array(usageDay),
  next_cursor: z.null(),
});

const month = z.string().regex(/^2\d{3}-(0[1-9]|1[0-2])$/, 'must be a month such as 2027-01');

function routes(api: Api, { db, config }: Services): void {
  route(api, 'GET /usage', "A month's usage by day: everyone's for an admin, otherwise your own", {
    query: z.object({ month: month.default(() => new Date().toISOString().slice(0, 7)) }),
    returns: usageReport,
    async handle({ actor, query }) {
      const [data, budget, subscription] = await Promise.all([
        usageByDay(db, actor, query.month),
        readBudget(db, actor, config.monthlyBudgetUsd),
        actor.userId === config.ownerId ? readSubscriptionUse(db, actor.userId, query.month) : undefined,
      ]);
      return {
        month: query.month,
        cost_usd: roundUsd(data.reduce((sum, day) => sum + day.cost_usd, 0)),
        quota: quotaSeenBy(actor, budget),
        budget: budget.person,
        subscription,
        data,
        next_cursor: null,
      };
    },
  });
}

export const usage: Feature = { routes, commands: [command] };
