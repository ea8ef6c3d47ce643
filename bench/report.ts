export interface Figure {
  measure: string;
  unit: string;
  hango: number;
  baseline: { name: string; value: number };
  /** For hango's figure divided by the baseline's. */
  target?: { atMost: number; orUnder?: number } | { atLeast: number };
}

/** The table is Markdown, ready for docs/performance.md. */
export const HEADER = '| Measure | hango | Baseline | Ratio | Target | Met |\n|---|---|---|---|---|---|';

export function figureRow(figure: Figure): string {
  const { measure, unit, hango, baseline } = figure;
  const amount = (value: number): string => `${value.toFixed(value < 100 ? 1 : 0)}${unit}`;
  const ratio = hango / baseline.value;
  const cells = [
    measure,
    amount(hango),
    `${baseline.name} ${amount(baseline.value)}`,
    `${ratio.toFixed(2)}×`,
    ...verdict(figure, ratio),
  ];
  return `| ${cells.join(' | ')} |`;
}

function verdict({ unit, hango, target }: Figure, ratio: number): [goal: string, met: string] {
  if (!target) return ['none', ''];
  if ('atLeast' in target) return [`≥ ${target.atLeast.toFixed(2)}×`, ratio >= target.atLeast ? 'yes' : 'no'];
  const { atMost, orUnder = 0 } = target;
  const goal = `≤ ${atMost.toFixed(2)}×${orUnder ? ` or ${orUnder}${unit}` : ''}`;
  return [goal, ratio <= atMost || hango <= orUnder ? 'yes' : 'no'];
}
