import fc from 'fast-check';
import { expect, test } from 'vitest';
import { PAGE_SIZE } from '../../../../src/core/files/file.ts';
import { openingOf, splitIntoPages } from '../../../../src/core/files/readers/pages.ts';
import { clean } from '../../../../src/platform/text/text.ts';

test('pages are within their size, well formed, and together the cleaned text', () => {
  const texts = fc.string({
    unit: fc.constantFrom('a', ' ', '\n', '@', '😀', 'e\u0301', '\0', '\ud800'),
    maxLength: 200,
    size: 'max',
  });
  const property = fc.property(texts, fc.integer({ min: 4, max: 40 }), (text, size) => {
    const pages = splitIntoPages(text, size);
    expect(pages.join('')).toBe(clean(text));
    expect(pages.filter((page) => page.length > size || !page.isWellFormed())).toEqual([]);
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test('pages end between lines', () => {
  const pages = splitIntoPages('one line of a statement\n'.repeat(1200));
  expect(pages.map((page) => page.endsWith('\n'))).toEqual([true, true, true]);
});

test.each([
  [[PAGE_SIZE, PAGE_SIZE], 2],
  [[PAGE_SIZE, PAGE_SIZE, 1], 1],
  [[PAGE_SIZE + 1, PAGE_SIZE], 1],
  [[5000, 5000, 5000, 10_000], 2],
  [Array(11).fill(1), 3],
  [[], 0],
])('pages of %j characters open with %i', (lengths, opening) => {
  const pages = lengths.map((length) => 'a'.repeat(length));
  expect(openingOf(pages, 3)).toBe(opening);
});
