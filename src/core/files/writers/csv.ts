import Papa from 'papaparse';
import type { Cell } from '../file.ts';
import { unwritable, withoutFence } from './content.ts';

export interface Table {
  rows: Cell[][];
  /** What separated the cells, if the table came as text. */
  delimiter?: string;
}

/** In order of preference, since a comma is the likeliest to be part of a cell. */
const DELIMITERS = ['\t', ';', ','];
const MARKDOWN_TABLE = /^\s*\|.*\n *\|[ :|]*-[ :|-]*\n/;
/** Without it, Excel takes UTF-8 for the computer's legacy encoding. */
const BYTE_ORDER_MARK = '\uFEFF';
const FORMULA_START = /^(?:[\t\r]|[\s\0]*[=+@-])/;
/** An amount in any country's notation, or a dash that stands for none. Neither can call a function or name a cell. */
const NEGATIVE_NUMBER = /^ *-(?:[$€£]?\d[\d., \u00a0]*(?:e[+-]?\d+|[%\p{Sc}])?)?$/iu;

/** The rows of CSV text, or the rows given. A table with nothing in it is refused. */
export function tableOf(content: string | Cell[][]): Table {
  const table = typeof content === 'string' ? parse(content) : { rows: content };
  if (table.rows.every((row) => row.every((cell) => cell === '' || cell === null)))
    throw unwritable('The table is empty. Give a row of headings, and then the rows of data.');
  return table;
}

function parse(content: string): Table {
  const text = withoutFence(content.replace(/\r\n?/g, '\n')).replace(/^\n+|(?<!\n)\n+$/g, '');
  if (MARKDOWN_TABLE.test(text)) throw unwritable('The content is a Markdown table. Give it as CSV.');
  const scores = DELIMITERS.map((delimiter) => rowsAlike(text, delimiter));
  const best = Math.max(1, ...scores);
  const delimiter = DELIMITERS[scores.indexOf(best)] ?? ',';
  const { data, errors } = Papa.parse<string[]>(text, { delimiter, newline: '\n' });
  const [error] = errors;
  if (!error) return { rows: data, delimiter };
  throw unwritable(
    `Row ${(error.row ?? 0) + 1} of the CSV has a stray or unclosed quotation mark. Put the whole cell in quotation marks, and double those inside it.`,
  );
}

/**
 * How many of the first rows `delimiter` splits into the same number of cells. Papa's own guess gives up on a table of
 * two columns under a title.
 */
function rowsAlike(text: string, delimiter: string): number {
  const { data, errors } = Papa.parse<string[]>(text, { delimiter, newline: '\n', preview: 50 });
  const widths = data.map((row) => row.length).filter((width) => width > 1);
  const alike = Math.max(0, ...widths.map((width) => widths.filter((other) => other === width).length));
  // A delimiter that splits only one row, and not the headings, is taken for part of that row's text.
  return errors.length > 0 || (alike === 1 && data[0]?.length === 1) ? 0 : alike;
}

/** Semicolons are kept, since Excel expects them in countries that write a decimal comma. */
export function toCsv(content: string | Cell[][], ending: 'csv' | 'tsv'): Buffer {
  const { rows, delimiter } = tableOf(content);
  const text = Papa.unparse(
    rows.map((row) => row.map(neutralised)),
    { delimiter: ending === 'tsv' ? '\t' : delimiter === ';' ? ';' : ',', quotes: hasDelimiter },
  );
  return Buffer.from(`${BYTE_ORDER_MARK}${text}\r\n`);
}

function hasDelimiter(cell: unknown): boolean {
  return typeof cell === 'string' && DELIMITERS.some((delimiter) => cell.includes(delimiter));
}

/**
 * Puts an apostrophe before what a spreadsheet would run as a formula. That includes what follows a delimiter inside
 * the cell, since a spreadsheet that is set to another delimiter than the file's starts a new cell there.
 */
function neutralised(cell: Cell): Cell {
  if (typeof cell !== 'string') return cell;
  const text = cell.replace(/[\t\r\n;,](?="*(?:=|[+@-]\S*[(|]))/g, "$&'");
  return FORMULA_START.test(text) && !NEGATIVE_NUMBER.test(text) ? `'${text}` : text;
}
