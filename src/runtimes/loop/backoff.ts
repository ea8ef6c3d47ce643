/** The first retry mends a dropped connection unnoticed; together they ride out a minute. */
const WAITS_MS = [100, 500, 1000, 2000, 4000, 8000, 15_000, 15_000, 15_000];
/** Leaves room for the usual `retry-after: 60`. */
const PATIENCE_MS = 90_000;
/** Keeps runs that failed together from returning together. */
const JITTER = 0.2;

/** For one model call. Each use gives the wait before the next try, at least `leastMs`, or null to give up. */
export function createBackoff(): (leastMs: number) => number | null {
  let failures = 0;
  let firstFailureAt: number | undefined;
  return (leastMs) => {
    firstFailureAt ??= Date.now();
    const planned = WAITS_MS[failures++];
    if (planned === undefined) return null;
    const waitMs = Math.max(leastMs, planned * (1 + JITTER * Math.random()));
    return Date.now() + waitMs - firstFailureAt > PATIENCE_MS ? null : waitMs;
  };
}
