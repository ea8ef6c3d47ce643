import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { all, get } from '../api.ts';
import { dollars, when } from '../format.ts';
import { useLoad } from '../hooks.ts';
import { Problem, Screen } from '../parts.tsx';
import type { Usage, User } from '../types.ts';
import { SpendChart } from './spend-chart.tsx';

const WINDOWS: Record<string, string> = { five_hour: 'Five-hour limit', seven_day: 'Weekly limit' };
const QUOTA_WORDS = { ok: 'Enough left', near: 'Nearly used up', used_up: 'Used up' };

function Tile({
  title,
  figure,
  note,
  share,
}: {
  title: string;
  figure: string;
  note: string;
  share?: number | null;
}): VNode {
  return (
    <div class="card tile">
      <small>{title}</small>
      <b>{figure}</b>
      {typeof share === 'number' && <progress class={share >= 0.9 ? 'danger' : ''} aria-label={title} value={share} />}
      <small>{note}</small>
    </div>
  );
}

function Budget({ title, spent_usd, limit_usd }: Usage['budget'] & { title: string }): VNode {
  if (limit_usd === null) return <Tile title={title} figure={dollars(spent_usd)} note="this month" />;
  return (
    <Tile
      title={title}
      figure={dollars(spent_usd)}
      note={`of ${dollars(limit_usd)} this month`}
      share={limit_usd ? spent_usd / limit_usd : 1}
    />
  );
}

function Quota({ state, spent_usd, limit_usd }: Usage['quota']): VNode {
  if (spent_usd === undefined) return <Tile title="Household" figure={QUOTA_WORDS[state]} note="this month" />;
  return <Budget title="Household" spent_usd={spent_usd} limit_usd={limit_usd ?? null} />;
}

function lastYear(): { value: string; label: string }[] {
  const now = new Date();
  return Array.from({ length: 12 }, (_, back) => {
    const first = new Date(Date.UTC(now.getUTCFullYear(), now.getUTCMonth() - back));
    const label = first.toLocaleDateString(undefined, { month: 'long', year: 'numeric', timeZone: 'UTC' });
    return { value: first.toISOString().slice(0, 7), label };
  });
}

export function Spending({ me }: { me: User }): VNode {
  const [month, setMonth] = useState<string>();
  const { value: usage, error } = useLoad(() => get<Usage>(month ? `usage?month=${month}` : 'usage'), [month]);
  const people = useLoad(async () => (me.role === 'admin' ? all<User>('users') : [me]));
  return (
    <Screen title="Usage" lead="What the models cost. Days and months are in UTC.">
      <Problem text={error ?? people.error} />
      {usage && people.value && (
        <>
          <div class="tiles">
            <Quota {...usage.quota} />
            <Budget title="You" {...usage.budget} />
          </div>
          <section class="card">
            <div class="inline">
              <h2 class="grow">Total {dollars(usage.cost_usd)}</h2>
              <select
                aria-label="Month"
                value={month ?? usage.month}
                onChange={({ currentTarget }) => setMonth(currentTarget.value)}
              >
                {lastYear().map(({ value, label }) => (
                  <option value={value}>{label}</option>
                ))}
              </select>
            </div>
            <SpendChart usage={usage} people={people.value} />
          </section>
        </>
      )}
      {usage?.subscription && (
        <>
          <h2>Your subscription</h2>
          <div class="tiles">
            {usage.subscription.windows.map(({ name, utilization, resets_at, extra_usage }) => (
              <Tile
                title={WINDOWS[name] ?? name.replaceAll('_', ' ')}
                figure={
                  extra_usage ? 'Extra usage' : utilization === null ? 'Unknown' : `${Math.round(utilization * 100)}%`
                }
                share={utilization}
                note={`Resets ${when(resets_at)}`}
              />
            ))}
            <Tile
              title="API-equivalent value"
              figure={dollars(usage.subscription.api_equivalent_cost_usd)}
              note={`What the API would have charged in ${usage.month}`}
            />
          </div>
        </>
      )}
    </Screen>
  );
}
