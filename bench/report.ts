export interface Figure {
  measure: string;
  unit: string;
  hango: number;
  baseline: { name: string; value: number };
  /** For hango's figure divided by the baseline's. */
  target: { atMost: number; orUnder?: number } | { atLeast: number };
}

/** The table is Markdown, ready for docs/performance.md. */
export const HEADER = '| Measure | hango | Baseline | Ratio | Target | Met |\n|---|---|---|---|---|---|';

export function figureRow({ measure, unit, hango, baseline, target }: Figure): string {
  const amount = (value: number): string => `${value.toFixed(value < 100 ? 1 : 0)}${unit}`;
  const ratio = hango / baseline.value;
  const [goal, met] =
    'atLeast' in target
      ? [`≥ ${target.atLeast.toFixed(2)}×`, ratio >= target.atLeast]
      : [
          `≤ ${target.atMost.toFixed(2)}×${target.orUnder ? ` or ${target.orUnder}${unit}` : ''}`,
          ratio <= target.atMost || hango <= (target.orUnder ?? 0),
        ];
  const cells = [
    measure,
    amount(hango),
    `${baseline.name} ${amount(baseline.value)}`,
    `${ratio.toFixed(2)}×`,
    goal,
    met ? 'yes' : 'no',
  ];
  return `| ${cells.join(' | ')} |`;
}
