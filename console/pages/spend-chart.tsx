import type { VNode } from 'preact';
import { dollars, nameOf, totalCost } from '../format.ts';
import type { Usage, User } from '../types.ts';

const COLOURS = 6;
const percent = (share: number): string => `${share * 100}%`;

/** The top of the axis: a round amount a little over `most`, whose half is a whole number of cents. */
function scaleFor(most: number): number {
  const step = Math.max(0.02, 10 ** Math.floor(Math.log10(most)));
  return Math.max(1, Math.ceil(most / step)) * step;
}

/** Stacked bars, placed in percentages so that the labels keep their size on any screen. */
export function SpendChart({ usage: { month, data }, people }: { usage: Usage; people: User[] }): VNode {
  const ids = [...new Set(data.map(({ user_id }) => user_id))].sort();
  const length = new Date(Number(month.slice(0, 4)), Number(month.slice(5)), 0).getDate();
  const days = Array.from({ length }, (_, index) => {
    const day = `${month}-${String(index + 1).padStart(2, '0')}`;
    const rows = data.filter((row) => row.day === day);
    return { day, total: totalCost(rows), costs: ids.map((id) => totalCost(rows.filter((row) => row.user_id === id))) };
  });
  const top = scaleFor(Math.max(...days.map(({ total }) => total)));
  const names = ids.map((id) => nameOf(people, id));

  function bar({ day, costs }: (typeof days)[number], index: number): VNode[] {
    let stacked = 0;
    return costs.map((cost, person) => {
      stacked += cost;
      return (
        <rect
          class={`series-${person % COLOURS}`}
          x={percent((index + 0.15) / length)}
          width={percent(0.7 / length)}
          y={percent(1 - stacked / top)}
          height={percent(cost / top)}
          rx="1.5"
        >
          <title>{`${names[person]}, ${day}: ${dollars(cost)}`}</title>
        </rect>
      );
    });
  }

  return (
    <figure class="chart">
      <svg aria-hidden="true">
        {[0, 0.5, 1].map((share) => (
          <>
            <line x2="100%" y1={percent(1 - share)} y2={percent(1 - share)} />
            <text x="-8" y={percent(1 - share)} dy="4" text-anchor="end">
              {dollars(top * share)}
            </text>
          </>
        ))}
        {days.map(bar)}
        {[1, 5, 10, 15, 20, 25, length].map((day) => (
          <text x={percent((day - 0.5) / length)} y="100%" dy="18" text-anchor="middle">
            {day}
          </text>
        ))}
      </svg>
      <figcaption class="inline">
        {ids.map((id, person) => (
          <span>
            <span class={`dot series-${person % COLOURS}`} /> {names[person]}{' '}
            <span class="muted">{dollars(totalCost(data.filter((row) => row.user_id === id)))}</span>
          </span>
        ))}
      </figcaption>
      <div class="unseen">
        <table>
          <caption>Spend by person and day</caption>
          <thead>
            <tr>
              <th scope="col">Day</th>
              {names.map((name) => (
                <th scope="col">{name}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {days
              .filter(({ total }) => total > 0)
              .map(({ day, costs }) => (
                <tr>
                  <th scope="row">{day}</th>
                  {costs.map((cost) => (
                    <td>{dollars(cost)}</td>
                  ))}
                </tr>
              ))}
          </tbody>
        </table>
      </div>
    </figure>
  );
}
