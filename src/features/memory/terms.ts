import { fold } from '../../platform/text/text.ts';

const words = new Intl.Segmenter('en', { granularity: 'word' });

const STEM_LENGTH = 5;
const LONGEST_TERM = 60;

/**
 * What a text is found by: each word without case or accents, and its stem, so that "allergies" finds "allergic"
 * and the exact word ranks first. The stem is a plain prefix, which needs no knowledge of the language.
 */
export function termsOf(text: string): string[] {
  const terms = new Set<string>();
  for (const { segment } of words.segment(fold(text).replace(/['’._]/g, ' '))) {
    if (!/[\p{L}\p{N}\p{Extended_Pictographic}]/u.test(segment)) continue;
    const letters = Array.from(segment);
    terms.add(letters.slice(0, LONGEST_TERM).join(''));
    if (letters.length > 3 && letters.at(-1) === 's') letters.pop();
    if (/^\p{L}{3,}$/u.test(segment)) terms.add(`${letters.slice(0, STEM_LENGTH).join('')}*`);
  }
  return [...terms];
}
