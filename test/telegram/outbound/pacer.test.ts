import fc from 'fast-check';
import { expect, test } from 'vitest';
import { LIMITS, Pacer, type Priority } from '../../../src/telegram/outbound/pacer.ts';

const calls = fc.array(fc.record({ priority: fc.constantFrom<Priority>('message', 'preview'), pause: fc.nat(4000) }), {
  minLength: 30,
  maxLength: 80,
});

test('a group never gets over 20 calls a minute or 3 in 3 s, and a message can follow any preview at once', () => {
  const property = fc.property(calls, (wanted) => {
    const pacer = new Pacer(LIMITS.group);
    const times: number[] = [];
    for (const { priority, pause } of wanted) {
      const now = Math.max((times.at(-1) ?? 0) + pause, pacer.nextAt(priority));
      expect(now - (times.at(-20) ?? -Infinity)).toBeGreaterThan(60_000);
      expect(now - (times.at(-3) ?? -Infinity)).toBeGreaterThan(3000);
      times.push(now);
      pacer.count(priority, now);
      expect(priority === 'message' || pacer.nextAt('message') <= now).toBe(true);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 50 });
});
