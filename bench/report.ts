export interface Figure {
  measure: string;
  unit: string;
  hango: number;
  baseline: { name: string; value: number };
  /** For hango's figure divided by the baseline's. */
  target: { atMost: number } | { atLeast: number };
}

const COLUMNS = { Measure: 39, hango: 8, Baseline: 27, Ratio: 6, Target: 7, Met: 3 };
const WIDTHS = Object.values(COLUMNS);

/** The table is Markdown, ready for docs/performance.md. */
export const HEADER = [row(Object.keys(COLUMNS)), row(WIDTHS.map((width) => '-'.repeat(width)))].join('\n');

export function figureRow({ measure, unit, hango, baseline, target }: Figure): string {
  const amount = (value: number): string => `${value.toFixed(value < 100 ? 1 : 0)}${unit}`;
  const ratio = hango / baseline.value;
  const [sign, bound, met] =
    'atMost' in target ? ['≤', target.atMost, ratio <= target.atMost] : ['≥', target.atLeast, ratio >= target.atLeast];
  return row([
    measure,
    amount(hango),
    `${baseline.name} ${amount(baseline.value)}`,
    `${ratio.toFixed(2)}×`,
    `${sign} ${bound.toFixed(2)}×`,
    met ? 'yes' : 'no',
  ]);
}

function row(cells: string[]): string {
  return `| ${cells.map((cell, column) => cell.padEnd(WIDTHS[column])).join(' | ')} |`;
}
