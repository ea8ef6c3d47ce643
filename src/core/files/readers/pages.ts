import { clean, cutPoint } from '../../../platform/text/text.ts';
import { PAGE_SIZE } from '../file.ts';

/** The most pages that a prompt shows unasked. */
export const MOST_OPENING_PAGES = 10;

/** Cuts cleaned text into pages of at most `size` characters, between lines where it can. Empty text is one page. */
export function splitIntoPages(text: string, size: number = PAGE_SIZE): string[] {
  const pages: string[] = [];
  // V8 does not copy a string to slice it, so this takes linear time.
  let rest = clean(text);
  do {
    const end = cutPoint(rest, size);
    pages.push(rest.slice(0, end));
    rest = rest.slice(end);
  } while (rest);
  return pages;
}

/** All pages of a short text. Of a long one, the leading pages that fit in `PAGE_SIZE`: from 1 to `mostOfLong`. */
export function openingOf(pages: string[], mostOfLong: number = MOST_OPENING_PAGES): number {
  const lengthOfFirst = (count: number): number => pages.slice(0, count).reduce((sum, page) => sum + page.length, 0);
  if (pages.length <= MOST_OPENING_PAGES && lengthOfFirst(pages.length) <= 2 * PAGE_SIZE) return pages.length;
  let count = 1;
  while (count < mostOfLong && lengthOfFirst(count + 1) <= PAGE_SIZE) count++;
  return count;
}

/** Such as "1 row" or "1,200 rows". */
export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}

/** Joins the sentences that apply into one remark. */
export function remarkOf(...sentences: (string | false | null)[]): string | null {
  return sentences.filter(Boolean).join(' ') || null;
}
