import { type Db, sql } from '../../platform/db/database.ts';
import type { Actor } from '../accounts/actor.ts';
import type { TokenColumns } from './tokens.ts';

export interface UsageDay extends TokenColumns {
  day: string;
  user_id: string;
  provider: string;
  calls: number;
  cost_usd: number;
  /** The part of `cost_usd` that is for models without a known price. */
  estimated_cost_usd: number;
}

/** A month (YYYY-MM, in UTC) by day, person and provider: the whole tenant for an admin, otherwise one's own. */
export function usageByDay(db: Db, actor: Actor, month: string): Promise<UsageDay[]> {
  const first = `${month}-01`;
  return db.rows<UsageDay>(sql`
    select day::text, user_id, provider, sum(calls) as calls, sum(input_tokens) as input_tokens,
      sum(output_tokens) as output_tokens, sum(cache_read_input_tokens) as cache_read_input_tokens,
      sum(cache_creation_input_tokens) as cache_creation_input_tokens, sum(cost_usd) as cost_usd,
      sum(estimated_cost_usd) as estimated_cost_usd
    from usage_days
    where tenant_id = ${actor.tenantId} and day >= ${first}::date and day < (${first}::date + interval '1 month')::date
      and (${actor.role === 'admin'} or user_id = ${actor.userId})
    group by usage_days.day, user_id, provider order by usage_days.day, user_id, provider`);
}
