/** Replaces what PostgreSQL and the model APIs refuse: NUL and halves of surrogate pairs. */
export function clean(text: string): string {
  return text.toWellFormed().replaceAll('\0', '\uFFFD');
}

/** `JSON.stringify` with every string and key cleaned. */
export function cleanJson(value: unknown): string {
  const json = JSON.stringify(value);
  // Matching escaped backslashes too keeps the literal text `\u0000` intact.
  return json.replace(/\\(?:\\|u0000|ud[89a-f][0-9a-f]{2})/g, (match) => (match === '\\\\' ? match : '\uFFFD'));
}

export function cleanValue<T>(value: T): T {
  return JSON.parse(cleanJson(value)) as T;
}

const graphemes = new Intl.Segmenter();
const LONGEST_GRAPHEME = 64;

/** The longest start of `text` within `limit` UTF-16 units that ends between two characters as people see them. */
export function truncate(text: string, limit: number): string {
  if (text.length <= limit) return text;
  const from = Math.max(0, limit - LONGEST_GRAPHEME);
  const boundary = graphemes.segment(text.slice(from, limit + 2)).containing(limit - from)?.index ?? 0;
  if (boundary > 0) return text.slice(0, from + boundary);
  const splitsPair = (text.codePointAt(limit - 1) ?? 0) > 0xffff;
  return text.slice(0, splitsPair ? limit - 1 : limit);
}

const BOUNDARIES = ['\n\n', '\n', ' '];

/** Where to cut at or before `limit`: after a block, a line or a word in the second half, or else a character. */
export function cutPoint(text: string, limit: number): number {
  if (text.length <= limit) return text.length;
  const start = text.slice(0, limit);
  for (const boundary of BOUNDARIES) {
    const index = start.lastIndexOf(boundary);
    if (index >= limit / 2) return index + boundary.length;
  }
  // Never cuts just before an @: Telegram would show the rest of an e-mail address as a mention.
  const { length } = truncate(text, limit);
  return text[length] === '@' && length > 2 ? truncate(text, length - 1).length : length;
}

/** Letters that Unicode does not decompose into a plain letter and an accent. */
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

/** Removes case, accents and differences of Unicode form, for loose comparison. */
export function fold(text: string): string {
  return text
    .normalize('NFKD')
    .toLowerCase()
    .replace(/\p{M}/gu, '')
    .replace(/[đðłøıßæœς]/g, (letter) => PLAIN_LETTERS[letter] ?? letter)
    .normalize('NFC');
}

/** Ignores case but not accents: in Vietnamese, Ba is the father and Bà the grandmother. */
export function isSameName(a: string, b: string): boolean {
  return a.normalize().toLowerCase() === b.normalize().toLowerCase();
}

/** The items with that name or, if there are none, those whose name differs from it only in accents. */
export function named<Item extends { name: string }>(items: readonly Item[], name: string): Item[] {
  const exact = items.filter((item) => isSameName(item.name, name));
  return exact.length > 0 ? exact : items.filter((item) => fold(item.name) === fold(name));
}

/** Another person may have chosen a name, so it is cut too short to hold instructions before a model sees it. */
export function nameForModel(name: string): string {
  return truncate(name, 40);
}
