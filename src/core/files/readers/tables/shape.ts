import type { Cell } from '../../file.ts';

/** Title rows have fewer cells than the header and the rows below it. */
export function headerIndexOf(rows: Cell[][]): number {
  const counts = rows.map(filledCells);
  const usual = commonest(counts);
  return counts.findIndex((count) => count >= usual);
}

export function filledCells(row: Cell[]): number {
  return row.filter((cell) => cell !== null && cell !== '').length;
}

/** Of values that are equally common, the largest. */
export function commonest(values: number[]): number {
  const counts = new Map<number, number>();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return [...counts].sort(([a, countOfA], [b, countOfB]) => countOfB - countOfA || b - a)[0]?.[0] ?? 0;
}
