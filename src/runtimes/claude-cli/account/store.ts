import { type Db, json, one, sql } from '../../../platform/db/database.ts';

/** One of the periods over which the subscription's use is limited. */
export interface LimitWindow {
  /** As Claude Code names it, such as `five_hour` or `seven_day`. */
  name: string;
  /** The share that is used, where 1 is the limit; null when Claude Code gave none. */
  utilization: number | null;
  resets_at: string;
  /** Whether it is used up, and paid extra usage has taken over. */
  extra_usage: boolean;
}

export interface SubscriptionUse {
  /** As the latest run reported them, without those that have reset since. */
  windows: LimitWindow[];
  api_equivalent_cost_usd: number;
}

/** `models` is empty if Claude Code is not signed in to a subscription. */
export async function saveModels(db: Db, ownerId: string, models: string[]): Promise<void> {
  await db.rows(sql`
    insert into subscriptions (user_id, models) select id, ${models} from users where id = ${ownerId}
    on conflict (user_id) do update set models = excluded.models where subscriptions.models <> excluded.models`);
}

export async function readModels(db: Db, ownerId: string): Promise<string[]> {
  const [row] = await db.rows<{ models: string[] }>(sql`select models from subscriptions where user_id = ${ownerId}`);
  return row?.models ?? [];
}

/** Windows that are not among these stay as they were. */
export async function saveWindows(db: Db, ownerId: string, windows: LimitWindow[]): Promise<void> {
  const byName = Object.fromEntries(windows.map((window) => [window.name, window]));
  await db.rows(sql`
    insert into subscriptions (user_id, windows) values (${ownerId}, ${json(byName)})
    on conflict (user_id) do update set windows = subscriptions.windows || excluded.windows`);
}

/** Adds to what this month's runs would have cost on the API. */
export async function addApiEquivalent(db: Db, ownerId: string, usd: number): Promise<void> {
  await db.rows(sql`
    insert into subscription_months as m (user_id, month, api_equivalent_cost_usd)
    values (${ownerId}, to_char(now() at time zone 'UTC', 'YYYY-MM'), ${usd})
    on conflict (user_id, month) do update
      set api_equivalent_cost_usd = m.api_equivalent_cost_usd + excluded.api_equivalent_cost_usd`);
}

/** The current limits, and what the runs of `month` (YYYY-MM, in UTC) would have cost on the API. */
export function readSubscriptionUse(db: Db, ownerId: string, month: string): Promise<SubscriptionUse> {
  return one(
    db,
    sql`select
      (select coalesce(jsonb_agg(value order by key), '[]') from subscriptions, jsonb_each(windows)
        where user_id = ${ownerId} and (value ->> 'resets_at')::timestamptz > now()) as windows,
      coalesce((select api_equivalent_cost_usd from subscription_months
        where user_id = ${ownerId} and month = ${month}), 0) as api_equivalent_cost_usd`,
  );
}
