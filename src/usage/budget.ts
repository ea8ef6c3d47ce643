import type { Actor } from '../accounts/actor.ts';
import type { Failure } from '../common/errors.ts';
import { type Db, one, type Sql, sql } from '../db/database.ts';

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
    where d.tenant_id = ${tenantId} and day >= date_trunc('month', now())::date and provider <> 'claude_cli')`;
}

export async function readBudget(db: Db, actor: Actor, defaultQuotaUsd: number): Promise<Budget> {
  const query = sql`select ${budgetJson(actor.tenantId, actor.userId, defaultQuotaUsd)} as budget`;
  return (await one<{ budget: Budget }>(db, query)).budget;
}

/** The first day of next month, as YYYY-MM-DD. */
export function budgetResetDay(): string {
  const now = new Date();
  return new Date(Date.UTC(now.getUTCFullYear(), now.getUTCMonth() + 1)).toISOString().slice(0, 10);
}

export function budgetRefusal({ tenant, person }: Budget): Failure | null {
  if (tenant.spent_usd >= tenant.limit_usd) {
    return {
      code: 'quota_exceeded',
      message: `The household's $${tenant.limit_usd} for this month is used up. It resets on ${budgetResetDay()}, or the operator can raise HANGO_MONTHLY_BUDGET_USD.`,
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
