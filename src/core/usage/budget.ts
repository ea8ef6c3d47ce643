import { type Db, one, type Sql, sql } from '../../platform/db/database.ts';
import type { Failure } from '../../platform/errors.ts';
import type { Actor } from '../accounts/actor.ts';
import { SUBSCRIPTION } from '../agents/agent.ts';

/** API spend in the current UTC month. The subscription is no part of it. */
export interface Budget {
  tenant: { spent_usd: number; limit_usd: number };
  person: { spent_usd: number; limit_usd: number | null };
}

/** The JSON of a person's `Budget`. */
export function budgetJson(tenantId: Sql | string, userId: Sql | string, defaultQuotaUsd: number): Sql {
  return sql`(
    select json_build_object(
      'tenant', json_build_object(
        'spent_usd', coalesce(sum(cost_usd), 0),
        'limit_usd', (select coalesce(monthly_budget_usd, ${defaultQuotaUsd}) from tenants where id = ${tenantId})),
      'person', json_build_object(
        'spent_usd', coalesce(sum(cost_usd) filter (where d.user_id = ${userId}), 0),
        'limit_usd', (select monthly_budget_usd from users where id = ${userId})))
    from usage_days d
    where d.tenant_id = ${tenantId} and day >= date_trunc('month', now())::date and provider <> ${SUBSCRIPTION})`;
}

export async function readBudget(db: Db, actor: Actor, defaultQuotaUsd: number): Promise<Budget> {
  const query = sql`select ${budgetJson(actor.tenantId, actor.userId, defaultQuotaUsd)} as budget`;
  return (await one<{ budget: Budget }>(db, query)).budget;
}

/** The share of a budget from which it counts as nearly used up. */
export const NEAR_SHARE = 0.8;
export const QUOTA_STATES = ['ok', 'near', 'used_up'] as const;

export interface QuotaView extends Partial<Budget['tenant']> {
  state: (typeof QUOTA_STATES)[number];
  resets_on: string;
}

/** The household's quota as `actor` may see it. Only admins get amounts: less one's own spend, they are the others'. */
export function quotaSeenBy(actor: Actor, { tenant }: Budget): QuotaView {
  const { spent_usd, limit_usd } = tenant;
  const state = spent_usd >= limit_usd ? 'used_up' : spent_usd >= limit_usd * NEAR_SHARE ? 'near' : 'ok';
  return { state, resets_on: budgetResetDay(), ...(actor.role === 'admin' && tenant) };
}

/** The first day of next month, as YYYY-MM-DD. */
export function budgetResetDay(): string {
  const now = new Date();
  return new Date(Date.UTC(now.getUTCFullYear(), now.getUTCMonth() + 1)).toISOString().slice(0, 10);
}

/** Members read these messages too, so the household's has no amount. */
export function budgetRefusal({ tenant, person }: Budget): Failure | null {
  if (tenant.spent_usd >= tenant.limit_usd) {
    return {
      code: 'quota_exceeded',
      message: `The household's quota for this month is used up. It resets on ${budgetResetDay()}, or the operator can raise HANGO_MONTHLY_BUDGET_USD.`,
    };
  }
  if (person.limit_usd !== null && person.spent_usd >= person.limit_usd) {
    return {
      code: 'budget_exceeded',
      message: `Your $${person.limit_usd} for this month is used up. It resets on ${budgetResetDay()}, or an admin can raise it.`,
    };
  }
  return null;
}
