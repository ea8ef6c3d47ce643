import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { createBackoff } from '../../../src/runtimes/loop/ask-model.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function waitsUntilGivingUp({ leastMs = 0, callMs = 0 }) {
  const backoff = createBackoff();
  const waits: number[] = [];
  for (let wait = backoff(leastMs); wait !== null; wait = backoff(leastMs)) {
    waits.push(wait);
    vi.advanceTimersByTime(wait + callMs);
  }
  return waits;
}

test('retries at once, then rides out about a minute', () => {
  const waits = waitsUntilGivingUp({});
  const total = waits.reduce((sum, wait) => sum + wait);
  expect(waits[0]).toBeLessThan(200);
  expect(total).toBeGreaterThan(60_000);
  expect(total).toBeLessThan(75_000);
});

test('waits as long as the provider asks, unless that is too long', () => {
  expect(waitsUntilGivingUp({ leastMs: 60_000 })).toEqual([60_000]);
  expect(waitsUntilGivingUp({ leastMs: 3_600_000 })).toEqual([]);
});

test('tries a long silence only once more', () => {
  expect(waitsUntilGivingUp({ callMs: 180_000 })).toHaveLength(1);
});
