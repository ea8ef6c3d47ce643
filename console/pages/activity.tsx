import type { VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import { all, get } from '../api.ts';
import { dollars, nameOf, when } from '../format.ts';
import { useLoad } from '../hooks.ts';
import { Problem, Row, Screen } from '../parts.tsx';
import type { User } from '../types.ts';

const REFRESH_MS = 2000;

interface Outline {
  id: string;
  user_id: string;
  status: string;
  origin: string;
  on_subscription: boolean;
  error_code: string | null;
  cost_usd: number;
  created_at: string;
  finished_at: string | null;
}

function duration({ created_at, finished_at }: Outline): string {
  const seconds = Math.max(0, (finished_at ? Date.parse(finished_at) : Date.now()) - Date.parse(created_at)) / 1000;
  return seconds < 90 ? `${seconds.toFixed(1)} s` : `${Math.round(seconds / 60)} min`;
}

function Runs({ title, runs, people }: { title: string; runs: Outline[]; people: User[] }): VNode {
  return (
    <>
      <h2>{title}</h2>
      <ul class="card rows" aria-label={title}>
        {runs.map((run) => (
          <li key={run.id}>
            <span class={`dot ${run.status}`} />
            <Row title={nameOf(people, run.user_id)}>
              {run.error_code ?? run.status} · {run.origin} · {when(run.created_at)}
            </Row>
            <div class="right">
              <p>{run.on_subscription && run.cost_usd === 0 ? 'Subscription' : dollars(run.cost_usd)}</p>
              <small>{duration(run)}</small>
            </div>
          </li>
        ))}
        {runs.length === 0 && <li class="muted">None.</li>}
      </ul>
    </>
  );
}

export function Activity(): VNode {
  const people = useLoad(() => all<User>('users'));
  const activity = useLoad(() => get<{ unfinished: Outline[]; latest: Outline[] }>('activity'));
  useEffect(() => {
    const timer = setInterval(() => document.hidden || activity.reload(), REFRESH_MS);
    return () => clearInterval(timer);
  }, []);
  return (
    <Screen title="Live runs" lead="Who is being answered. What is said stays private.">
      <Problem text={activity.error ?? people.error} />
      {activity.value && people.value && (
        <>
          <Runs title="Now" runs={activity.value.unfinished} people={people.value} />
          <Runs title="Latest" runs={activity.value.latest} people={people.value} />
        </>
      )}
    </Screen>
  );
}
