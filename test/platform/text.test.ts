import fc from 'fast-check';
import { expect, test } from 'vitest';
import { clean, cleanValue, named, truncate } from '../../src/platform/text/text.ts';

const pieces = ['\0', '\ud83d', '\ude00', '\\', 'u0000', 'ud83d', '"', 'a', '😀', '👨‍👩‍👧', 'ệ'.normalize('NFD')];
const awkward = fc.string({ unit: fc.constantFrom(...pieces), maxLength: 60 });

test('cleaning a value equals cleaning each of its strings', () => {
  fc.assert(
    fc.property(awkward, awkward, (key, text) => {
      expect(cleanValue({ [key]: [text] })).toEqual({ [clean(key)]: [clean(text)] });
    }),
    { seed: 1, numRuns: 500 },
  );
});

test('truncating keeps as many whole characters as fit', () => {
  const whole = fc.array(fc.constantFrom('a', '😀', '👨‍👩‍👧', 'ệ'.normalize('NFD')), { maxLength: 80 });
  fc.assert(
    fc.property(whole, fc.integer({ min: 8, max: 200 }), (characters, limit) => {
      const fitting = characters.filter((_, index) => characters.slice(0, index + 1).join('').length <= limit);
      expect(truncate(characters.join(''), limit)).toBe(fitting.join(''));
    }),
    { seed: 1, numRuns: 500 },
  );
});

test('a name is found by its accents first', () => {
  const [father, grandmother] = [{ name: 'Ba' }, { name: 'Bà' }];
  expect([named([father, grandmother], 'ba'), named([grandmother], 'ba')]).toEqual([[father], [grandmother]]);
});
