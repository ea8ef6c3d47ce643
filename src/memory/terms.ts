const words = new Intl.Segmenter('en', { granularity: 'word' });

/** Letters that carry their accent within, so that Unicode does not take it off. */
const PLAIN_LETTERS: Record<string, string> = {
  đ: 'd',
  ð: 'd',
  ł: 'l',
  ø: 'o',
  ı: 'i',
  ß: 'ss',
  æ: 'ae',
  œ: 'oe',
  ς: 'σ',
};
const STEM_LENGTH = 5;
const LONGEST_TERM = 60;

function fold(text: string): string {
  return text
    .normalize('NFKD')
    .toLowerCase()
    .replace(/\p{M}/gu, '')
    .replace(/[đðłøıßæœς]/g, (letter) => PLAIN_LETTERS[letter] ?? letter)
    .normalize('NFC');
}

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
