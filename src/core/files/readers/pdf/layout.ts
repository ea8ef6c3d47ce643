import { type Line, NARROWEST_SPACE, type Word } from './lines.ts';

// Writes a page's lines as text. The cells of a table keep their columns, and prose has single spaces.

/** Of the font's size. A gap this wide shows a table, since the spaces of justified prose are seldom wider. */
const WIDE_GAP = 1.2;
/** In a table, even a gap this wide separates cells, unless it is a written space. */
const NARROW_GAP = 0.45;
/** This bounds the spaces in a line, however small its letters are. */
const MOST_COLUMNS = 250;
const FEWEST_WORDS_OF_PROSE = 5;

/** Words with no more than a space between them, such as a cell of a table. */
interface Phrase extends Pick<Word, 'text' | 'left' | 'right'> {
  followsWideGap: boolean;
}

export function layOut(lines: Line[]): string {
  const rows = withColumnsJoined(lines).map(phrasesOf);
  const cells = rows.filter(isTableRow).flat();
  const margin = cells.reduce((least, { left }) => Math.min(least, left), Infinity);
  const width = cells.reduce((most, { right }) => Math.max(most, right - margin), 1);
  const letterWidth = Math.max(usualLetterWidth(cells), width / MOST_COLUMNS);

  const inColumns = (row: Phrase[]): string =>
    row.reduce((text, phrase) => {
      const column = Math.min(Math.round((phrase.left - margin) / letterWidth), MOST_COLUMNS);
      return (text && `${text}  `).padEnd(column) + phrase.text;
    }, '');
  const texts = rows.map((row, index) => {
    const text = row.map((phrase) => phrase.text).join(' ');
    // A line next to a table's row may be a crowded row, or the rest of a cell.
    const isBesideTable = isTableRow(rows[index - 1]) || isTableRow(rows[index + 1]);
    return isTableRow(row) || (isBesideTable && (row.length > 1 || !isProse(text))) ? inColumns(row) : text;
  });
  return texts.join('\n');
}

function isTableRow(row: Phrase[] = []): boolean {
  return row.some(({ followsWideGap }) => followsWideGap);
}

/** A little under the average, so that a cell of narrow letters does not push the next one out of its column. */
function usualLetterWidth(phrases: Phrase[]): number {
  const width = phrases.reduce((sum, { left, right }) => sum + right - left, 0);
  return (0.9 * width) / phrases.reduce((sum, { text }) => sum + text.length, 1);
}

/**
 * Some files draw a table a column or a cell at a time. Where figures stand beside other lines, the lines of each
 * height are joined. A page with prose beside prose keeps the file's order, since its columns are read one by one.
 */
function withColumnsJoined(lines: Line[]): Line[] {
  if (lines.some((line) => !line.isPlain || line.quarterTurns !== lines[0]?.quarterTurns)) return lines;
  const levels: [Line, ...Line[]][] = [];
  for (const line of lines.toSorted((a, b) => a.y - b.y)) {
    const level = levels.at(-1);
    if (level && line.y - level[0].y < Math.min(line.fontSize, level[0].fontSize) / 2) level.push(line);
    else levels.push([line]);
  }
  const shared = levels.filter((level) => level.length > 1).map((level) => level.map(textOf));
  const withFigures = shared.filter((texts) => texts.some(isFigure)).length;
  const withProse = shared.filter((texts) => texts.filter(isProse).length > 1).length;
  if (withFigures < 2 || withProse > 0) return lines;
  return levels.map((level) => ({ ...level[0], words: level.flatMap(({ words }) => words) }));
}

function textOf({ words }: Line): string {
  return words.map(({ text, followsSpace }, index) => (followsSpace && index > 0 ? ` ${text}` : text)).join('');
}

/** Counts characters too, since Chinese, Japanese and Thai have no spaces between words. */
function isProse(text: string): boolean {
  return text.split(' ').length >= FEWEST_WORDS_OF_PROSE || /\p{Lo}{10}/u.test(text);
}

function isFigure(text: string): boolean {
  return /\d/.test(text) && !/\p{L}{4}/u.test(text);
}

/** Ordering by position also puts back the letters that were drawn last, because they are in another font. */
function phrasesOf(line: Line): Phrase[] {
  if (!line.isPlain) return [{ text: textOf(line), left: -Infinity, right: -Infinity, followsWideGap: false }];
  const phrases: Phrase[] = [];
  let previous: Word | undefined;
  for (const word of line.words.toSorted((a, b) => a.left - b.left)) {
    const phrase = phrases.at(-1);
    const { text, left, right } = word;
    const gap = phrase ? (left - phrase.right) / line.fontSize : 0;
    // PDFium knows a space better than a gap shows it. Words that overlap are not parts of one word.
    const hasSpace = word.previous === previous ? word.followsSpace : gap > NARROWEST_SPACE || gap < -NARROW_GAP;
    if (phrase && gap < (hasSpace && !word.isSpaceWritten ? NARROW_GAP : WIDE_GAP)) {
      phrase.text += hasSpace ? ` ${text}` : text;
      phrase.right = Math.max(phrase.right, right);
    } else phrases.push({ text, left, right, followsWideGap: gap >= WIDE_GAP });
    previous = word;
  }
  return phrases;
}
