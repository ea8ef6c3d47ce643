import { type Db, json, type Sql, sql } from '../../platform/db/database.ts';
import type { Actor } from '../accounts/actor.ts';
import type { Prices } from './prices.ts';
import type { TokenColumns, Tokens } from './tokens.ts';

/** One model call. */
export interface UsageRecord extends TokenColumns {
  id: string;
  run_id: string;
  provider: string;
  model: string;
  requested_model: string;
  cost_usd: number;
  estimated: boolean;
}

/**
 * Runs that commit at once add to different rows of `usage_days`, chosen by their slot, so that none waits for another's
 * lock. With a single row, the benchmark's 32 sessions finished a fifth fewer turns.
 */
const SHARDS = 32;

/** Adds the rows of `source`, which has the columns of `usage_days`, to that table. */
function addToDays(source: Sql): Sql {
  return sql`
    insert into usage_days as d ${source}
    on conflict (tenant_id, day, user_id, provider, shard) do update set
      calls = d.calls + excluded.calls,
      input_tokens = d.input_tokens + excluded.input_tokens,
      output_tokens = d.output_tokens + excluded.output_tokens,
      cache_read_input_tokens = d.cache_read_input_tokens + excluded.cache_read_input_tokens,
      cache_creation_input_tokens = d.cache_creation_input_tokens + excluded.cache_creation_input_tokens,
      cost_usd = d.cost_usd + excluded.cost_usd,
      estimated_cost_usd = d.estimated_cost_usd + excluded.estimated_cost_usd`;
}

/** Two `with` queries that store `records` and their sums while `condition` holds. Storing one again does nothing. */
export function recordUsage(actor: Actor, records: UsageRecord[], slot: number, condition: Sql): Sql {
  return sql`
    usage as (
      insert into usage_records
      select id, ${actor.tenantId}, ${actor.userId}, run_id, provider, model, requested_model, input_tokens, output_tokens,
        cache_read_input_tokens, cache_creation_input_tokens, cost_usd, estimated
      from json_populate_recordset(null::usage_records, ${json(records)}) where ${condition}
      on conflict do nothing returning *
    ), usage_sums as (${addToDays(sql`
      select tenant_id, current_date, user_id, provider, ${slot % SHARDS}, count(*), sum(input_tokens), sum(output_tokens),
        sum(cache_read_input_tokens), sum(cache_creation_input_tokens), sum(cost_usd), sum(cost_usd * estimated::int)
      from usage group by tenant_id, user_id, provider`)})`;
}

/** Replaces the estimates for models whose price has become known, which gives back the quota that they took. */
export async function repriceEstimates(db: Db, prices: Prices): Promise<void> {
  const names = await db.rows<{ model: string; requested: string }>(
    sql`select distinct model, requested_model as requested from usage_records where estimated`,
  );
  for (const { model, requested } of names.filter((row) => prices.knows([row.model, row.requested]))) {
    const records = await db.rows<Tokens & { id: string }>(sql`
      select id, input_tokens as input, output_tokens as output, cache_read_input_tokens as "cacheRead",
        cache_creation_input_tokens as "cacheWrite"
      from usage_records where estimated and model = ${model} and requested_model = ${requested}`);
    const costs = records.map((record) => ({ id: record.id, usd: prices.costOf([model, requested], record).usd }));
    await db.rows(sql`
      with repriced as (
        update usage_records r set cost_usd = usd, estimated = false
        from json_to_recordset(${json(costs)}) as price (id uuid, usd numeric) join usage_records before using (id)
        where r.id = price.id and r.estimated
        returning r.*, before.cost_usd as estimate
      ) ${addToDays(sql`
        select tenant_id, created_at::date, user_id, provider, 0, 0, 0, 0, 0, 0, sum(cost_usd - estimate), -sum(estimate)
        from repriced group by 1, 2, 3, 4`)}`);
  }
}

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
