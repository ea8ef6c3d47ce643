import type { Actor } from '../accounts/actor.ts';
import type { Failure } from '../common/errors.ts';
import { type Db, one, type Sql, sql } from '../db/database.ts';

/** API spend in the current UTC month. The subscription is no part of it. */
export interface Budget {
  spentUsd: number;
  limitUsd: number;
}

/** The JSON of a tenant's `Budget`. */
export function budgetJson(tenantId: Sql | string, defaultLimitUsd: number): Sql {
  return sql`json_build_object(
    'limitUsd', (select coalesce(monthly_budget_usd, ${defaultLimitUsd}) from tenants where id = ${tenantId}),
    'spentUsd', (select coalesce(sum(cost_usd), 0) from usage_days d
      where d.tenant_id = ${tenantId} and day >= date_trunc('month', now())::date and provider <> 'claude_cli'))`;
}

export async function readBudget(db: Db, actor: Actor, defaultLimitUsd: number): Promise<Budget> {
  return (await one<{ budget: Budget }>(db, sql`select ${budgetJson(actor.tenantId, defaultLimitUsd)} as budget`))
    .budget;
}

/** The first day of next month, as YYYY-MM-DD. */
export function budgetResetDay(): string {
  const now = new Date();
  return new Date(Date.UTC(now.getUTCFullYear(), now.getUTCMonth() + 1)).toISOString().slice(0, 10);
}

export function budgetRefusal({ spentUsd, limitUsd }: Budget): Failure | null {
  if (spentUsd < limitUsd) return null;
  return {
    code: 'quota_exceeded',
    message: `This month's budget of $${limitUsd} is used up. It resets on ${budgetResetDay()}, or the operator can raise HANGO_MONTHLY_BUDGET_USD.`,
  };
}
