import fc from 'fast-check';
import { expect, test } from 'vitest';
import { chooseShown, REQUEST_LIMITS } from '../../../src/core/files/budget.ts';

const MEASURES = ['bytes', 'pictures', 'text'] as const;
const cost = fc.record({ bytes: fc.nat(3e6), pictures: fc.nat(10), text: fc.nat(200_000) });
const runs = fc.array(fc.array(fc.record({ cost, isLarge: fc.boolean() }), { minLength: 1, maxLength: 4 }), {
  minLength: 1,
});
const fits = (items) =>
  MEASURES.every((measure) => items.reduce((sum, item) => sum + item.cost[measure], 0) <= REQUEST_LIMITS[measure]);

test("what is shown fits, has all of the last turn's files if they fit, and never comes back once left out", () => {
  const property = fc.property(runs, (turns) => {
    const all = turns.flatMap((files, run) => files.map((file) => ({ ...file, runId: String(run) })));
    const last = all.slice(-turns.at(-1)!.length);
    const shown = chooseShown(all).shown;
    expect(fits(shown)).toBe(true);
    expect(shown.at(-1)).toBe(all.at(-1));
    expect(last.every((item) => shown.includes(item))).toBe(fits(last));
    const before = chooseShown(all.slice(0, -last.length)).shown;
    expect(shown.filter((item) => !last.includes(item) && !before.includes(item))).toEqual([]);
  });
  fc.assert(property, { seed: 15 });
});

test('a photo a turn changes the earlier prompt only now and then', () => {
  const photos = Array.from({ length: 200 }, (_, run) => ({
    runId: String(run),
    cost: { bytes: 250_000, pictures: 1, text: 0 },
    isLarge: false,
  }));
  const oldestShown = photos.map((_, turn) => chooseShown(photos.slice(0, turn + 1)).shown[0]);
  expect(new Set(oldestShown).size).toBeLessThan(20);
});
