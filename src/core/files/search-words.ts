import { fold } from '../../platform/text/text.ts';

// A file is found by the beginnings of its words. They are stored as one text, each after a space, and a search looks
// for substrings in that. The quota bounds how many files a space has, so this needs no index.

const WORD = /\d{4}-\d\d(?:-\d\d)?|[\p{L}\p{N}]+/gu;
const WITHOUT_SPACES = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]/u;
/** Marks a word of the name or the caption, or the day on which the file came. */
const TITLE = '^';
const TITLE_WEIGHT = 3;
const STEM_LENGTH = 5;
const MOST_WORDS = 100_000;
const MOST_CHARACTERS = 1_000_000;
const MOST_QUERY_WORDS = 12;

function wordsIn(text: string): string[] {
  return [...new Set(fold(text).match(WORD))];
}

/** Numbers come last, so they are what is left out of a huge table. */
export function textWords(pages: readonly { text: string }[]): string {
  const [words, numbers] = [new Set<string>(), new Set<string>()];
  for (const { text } of pages) {
    for (const word of wordsIn(text)) {
      const known = word < 'a' ? numbers : words;
      if (known.size < MOST_WORDS) known.add(word);
    }
  }
  return ['', ...words, ...numbers].join(' ').slice(0, MOST_CHARACTERS);
}

export function titleWords(name: string, caption: string, createdAt: Date): string {
  return ['', ...wordsIn(`${name} ${caption} ${createdAt.toISOString().slice(0, 10)}`)].join(` ${TITLE}`);
}

/** The substrings to look for. A word's stem counts too, so that "insurance" finds "insured". */
export function needlesOf(query: string): { needle: string; weight: number }[] {
  const words = wordsIn(query).slice(0, MOST_QUERY_WORDS);
  return words.flatMap((word) => {
    if (WITHOUT_SPACES.test(word)) return { needle: word, weight: 1 };
    const starts = new Set([word, /\d/.test(word) ? word : word.replace(/(?<=...)s$/, '').slice(0, STEM_LENGTH)]);
    return [...starts].flatMap((start) => [
      { needle: ` ${start}`, weight: 1 },
      { needle: ` ${TITLE}${start}`, weight: TITLE_WEIGHT },
    ]);
  });
}
