import type { Cell } from '../../file.ts';
import { counted } from '../pages.ts';
import { type DecimalMark, IDENTIFIER, parseAmount } from './amounts.ts';
import { headerIndexOf } from './shape.ts';

// Turns the text of a table's cells into numbers, where their column makes it certain what they mean.

const COMPACT_DATE = /^(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])$/;
const DAY_AND_MONTH = /^(?:[1-9]|[12]\d|3[01])\.(?:0[1-9]|1[0-2])$/;
const MOST_WARNINGS = 10;

/** What the cells of one column show about it. */
interface Survey {
  holdsNumbers: boolean;
  holdsIdentifiers: boolean;
  /** The marks for which some cell has no other reading. */
  marks: Set<DecimalMark>;
  /** The points and commas of the cells that have two readings, as 1.234 has. */
  unclear: Set<DecimalMark>;
  /** Whether every number could be a day and a month, as 15.01 could. Such a column says nothing about the others. */
  mayHoldDays: boolean;
  currencies: Set<string>;
  /** How many filled cells below the header are not numbers. */
  others: number;
}

function survey(cells: Cell[]): Survey {
  const [marks, unclear] = [new Set<DecimalMark>(), new Set<DecimalMark>()];
  const [currencies, words] = [new Set<string>(), new Set<string>()];
  const written: string[] = [];
  let [numbers, others] = [0, 0];
  cells.forEach((cell, index) => {
    if (typeof cell === 'number') numbers++;
    if (typeof cell !== 'string' || !cell) return;
    const amount = parseAmount(cell);
    if (amount) {
      numbers++;
      written.push(cell);
      if (amount.currency) currencies.add(amount.currency);
      if (amount['.'] === null) marks.add(',');
      else if (amount[','] === null) marks.add('.');
      else if (amount['.'] !== amount[',']) unclear.add(cell.includes(',') ? ',' : '.');
    } else if (index > 0) {
      others++;
      words.add(cell);
    }
  });
  // An account's number in a footer does not make identifiers of the amounts with decimals above it.
  const isIdentifier = (cell: Cell): boolean =>
    typeof cell === 'string' && IDENTIFIER.test(cell) && (marks.size === 0 || /[.,]/.test(cell));
  const holdsIdentifiers = written.length > 0 && cells.some(isIdentifier);
  const holdsDates = written.length === numbers && written.every((cell) => COMPACT_DATE.test(cell));
  // A placeholder such as "n/a" counts once, however often it occurs.
  const holdsNumbers = numbers > 0 && numbers >= words.size && !holdsDates;
  const mayHoldDays = written.every((cell) => DAY_AND_MONTH.test(cell));
  return { holdsNumbers, holdsIdentifiers, marks, unclear, mayHoldDays, currencies, others };
}

/** The decimal mark of a column's numbers, or why they must stay text. */
type Notation = { mark: DecimalMark } | { doubt: string };

function notationOf(column: Survey, marksOfFile: Set<DecimalMark>): Notation {
  if (column.holdsIdentifiers) return { doubt: 'it has identifiers, such as digits with a leading zero' };
  if (column.currencies.size > 1) return { doubt: 'it has amounts in more than one currency' };
  if (column.marks.size > 1) return { doubt: 'some of its numbers have a decimal point and others a decimal comma' };
  const [own] = column.marks;
  if (own || column.unclear.size === 0) return { mark: own ?? '.' };
  // A weight of 2.5 may stand beside a price of 150.000, so another column can show thousands, but never decimals.
  const [borrowed] = marksOfFile;
  if (borrowed && marksOfFile.size === 1 && !column.unclear.has(borrowed)) return { mark: borrowed };
  return { doubt: 'nothing shows whether the point or comma in its numbers marks decimals or thousands' };
}

/** What each column holds, and how it writes its numbers. The first row is the header. */
export function surveyColumns(rows: Cell[][]): (Survey & Notation)[] {
  const columns: Cell[][] = [];
  for (const row of rows) {
    for (let index = 0; index < row.length; index++) (columns[index] ??= []).push(row[index] ?? null);
  }
  const surveys = columns.map(survey);
  const amounts = surveys.filter((column) => column.holdsNumbers && !column.holdsIdentifiers && !column.mayHoldDays);
  const marksOfFile = new Set(amounts.flatMap(({ marks }) => [...marks]));
  return surveys.map((column) => ({ ...column, ...notationOf(column, marksOfFile) }));
}

/** Makes numbers of the text in columns of amounts, and null of empty text. `warnings` tell of what is left as text. */
export function convertColumns(table: Cell[][]): { rows: Cell[][]; warnings: string[] } {
  const warnings: string[] = [];
  const marks = surveyColumns(table.slice(headerIndexOf(table))).map((column, index) => {
    if (!column.holdsNumbers) return null;
    const label = `Column ${index + 1} (counting from 1)`;
    if ('doubt' in column) warnings.push(`${label} is left as text, because ${column.doubt}.`);
    else if (column.others > 0) warnings.push(`${label} has numbers, and ${counted(column.others, 'cell')} of text.`);
    return 'mark' in column ? column.mark : null;
  });
  const convert = (cell: Cell, index: number): Cell => {
    if (typeof cell !== 'string') return cell;
    const mark = marks[index];
    return (mark && parseAmount(cell)?.[mark]) ?? (cell || null);
  };
  return { rows: table.map((row) => row.map(convert)), warnings };
}

/** As many warnings as a remark has room for. */
export function firstWarnings(warnings: string[]): string[] {
  if (warnings.length <= MOST_WARNINGS) return warnings;
  return [...warnings.slice(0, MOST_WARNINGS), 'Later columns have text like this too.'];
}
