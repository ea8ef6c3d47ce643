import Papa from 'papaparse';
import type { Cell } from '../../file.ts';
import { counted, remarkOf } from '../pages.ts';
import { convertColumns, firstWarnings } from './columns.ts';
import { commonest, filledCells } from './shape.ts';

/** The comma is last, so that it loses a tie: it also occurs in numbers and sentences. */
const DELIMITERS = ['\t', ';', '|', ','];
const SAMPLE_SIZE = 50_000;
/** What a cell seldom holds unless its row was split at the wrong character. */
const SIGN_OF_WRONG_SPLIT = /[\t;|"]|,[^\s\d]|\D,\d/;

/** The rows of a text that is a table by its name or its shape, and otherwise null. */
export function readCsv(name: string, text: string): { rows: Cell[][]; remark: string | null } | null {
  // Excel takes the delimiter from a first line such as "sep=;".
  const [hint = '', hinted] = /^"?sep=([^"\r\n])"?[,;]*[\r\n]+/i.exec(text) ?? [];
  const body = text.slice(hint.length).replace(/\r\n?/g, '\n');
  const sample = body.slice(0, SAMPLE_SIZE);
  const delimiter = hinted ?? delimiterOf(sample);
  if (!hinted && !/\.(csv|tsv)$/i.test(name) && !isTable(sample, delimiter)) return null;

  const { rows, hasBadQuotes } = split(body, delimiter);
  const width = commonest(rows.map((row) => row.length));
  for (const row of rows) while (row.length < width) row.push('');
  const { rows: converted, warnings } = convertColumns(rows);
  const remark = remarkOf(
    `It has ${counted(rows.length, 'row')}, counting any header, title and total rows.`,
    hasBadQuotes && 'A quotation mark is out of place, so some rows may have been joined. Compare them with the text.',
    ...firstWarnings(warnings),
  );
  return { rows: converted, remark };
}

function split(text: string, delimiter: string): { rows: string[][]; hasBadQuotes: boolean } {
  // papaparse takes a quotation mark for the start of a quoted cell only straight after the delimiter.
  const tight = /[,;] +"/.test(text) ? text.replace(/(^|[,;]) *("[^"]*(?:""[^"]*)*")/gm, '$1$2') : text;
  const { data, errors } = Papa.parse<string[]>(tight, { delimiter, newline: '\n' });
  for (const row of data) {
    // Banks write ="0123" to keep Excel from dropping the zero.
    for (const [index, cell] of row.entries()) row[index] = cell.trim().replace(/^="(.*)"$/, '$1');
  }
  return { rows: data.filter((row) => row.some(Boolean)), hasBadQuotes: errors.length > 0 };
}

/** papaparse's own guess goes by the first ten rows, so title rows and decimal commas mislead it. */
function delimiterOf(sample: string): string {
  // A single column has no delimiter, so under a heading without a comma, each comma is a decimal one.
  const [heading = '', ...lines] = sample.trim().split('\n', 100);
  if (!/[,;|]/.test(heading) && lines.every((line) => /^-?[\d.]*(,\d+)?$/.test(line))) return '\t';
  const scores = DELIMITERS.map((delimiter) => {
    const cells = split(sample, delimiter).rows.flatMap((row) => (row.length > 1 ? row : []));
    return cells.filter((cell) => !SIGN_OF_WRONG_SPLIT.test(cell)).length;
  });
  return DELIMITERS[scores.indexOf(Math.max(...scores))] ?? ',';
}

/** Most rows of a table are equally wide. Sentences have a space after each comma, and code has quotes and brackets. */
function isTable(sample: string, delimiter: string): boolean {
  const { rows } = split(/[,;]/.test(delimiter) ? sample.replaceAll(`${delimiter} `, ' ') : sample, delimiter);
  const width = commonest(rows.map((row) => row.length));
  const regular = rows.filter((row) => row.length === width && filledCells(row) > 1 && !/^[[{<]/.test(row[0] ?? ''));
  return regular.length >= Math.max(2, 0.7 * rows.length);
}
