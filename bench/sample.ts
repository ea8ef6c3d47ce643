import { setTimeout as sleep } from 'node:timers/promises';

export type Sampler = () => Promise<number>;

interface Plan {
  /** Rounds played first, and not counted. */
  warmUp: number;
  rounds: number;
  /** Before each sample, so that what the last one left running is not charged to it. */
  pauseMs: number;
}

export function timed(work: () => Promise<unknown>): Sampler {
  return async () => {
    const started = performance.now();
    await work();
    return performance.now() - started;
  };
}

/** Each sampler's median. They take turns, in a rotating order, so that the machine's noise falls on all alike. */
export async function interleave<Name extends string>(
  samplers: Record<Name, Sampler>,
  { warmUp, rounds, pauseMs }: Plan,
): Promise<Record<Name, number>> {
  const series = Object.entries<Sampler>(samplers).map(([name, sample]) => ({ name, sample, values: [] as number[] }));
  for (let round = 0; round < warmUp + rounds; round++) {
    const first = round % series.length;
    for (const { sample, values } of [...series.slice(first), ...series.slice(0, first)]) {
      await sleep(pauseMs);
      values.push(await sample());
    }
  }
  const medians = series.map(({ name, values }) => [name, median(values.slice(warmUp))]);
  return Object.fromEntries(medians);
}

function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}
