import { z } from 'zod';
import { type Api, route } from '../../core/api.ts';
import type { Services } from '../../core/runs/services.ts';
import { QUOTA_STATES, quotaSeenBy, readBudget } from '../../core/usage/budget.ts';
import { roundUsd } from '../../core/usage/prices.ts';
import { usageByDay } from '../../core/usage/records.ts';
import { readSubscriptionUse } from '../../runtimes/claude-cli/index.ts';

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

const usage = z.object({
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

export function usageRoutes(api: Api, { db, config }: Services): void {
  route(api, 'GET /usage', "A month's usage by day: everyone's for an admin, otherwise your own", {
    query: z.object({ month: month.default(() => new Date().toISOString().slice(0, 7)) }),
    returns: usage,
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
