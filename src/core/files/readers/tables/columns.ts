import type { Cell } from '../../file.ts';
import { counted } from '../pages.ts';
import { type DecimalMark, IDENTIFIER, parseAmount } from './amounts.ts';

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

function survey(cells: string[]): Survey {
  const [marks, currencies, words] = [new Set<DecimalMark>(), new Set<string>(), new Set<string>()];
  const unclear = new Set<DecimalMark>();
  let [numbers, others, mayHoldDays] = [0, 0, true];
  for (const [index, cell] of cells.entries()) {
    const amount = parseAmount(cell);
    if (amount) {
      numbers++;
      mayHoldDays &&= DAY_AND_MONTH.test(cell);
      if (amount.currency) currencies.add(amount.currency);
      if (amount['.'] === null) marks.add(',');
      else if (amount[','] === null) marks.add('.');
      else if (amount['.'] !== amount[',']) unclear.add(cell.includes(',') ? ',' : '.');
    } else if (cell && index > 0) {
      others++;
      words.add(cell);
    }
  }
  // An account's number in a footer does not make identifiers of the amounts with decimals above it.
  const holdsIdentifiers = cells.some((cell) => IDENTIFIER.test(cell) && (marks.size === 0 || /[.,]/.test(cell)));
  const holdsDates = cells.filter((cell) => COMPACT_DATE.test(cell)).length === numbers;
  // A placeholder such as "n/a" counts once, however often it occurs.
  const holdsNumbers = numbers > 0 && numbers >= words.size && !holdsDates;
  return { holdsNumbers, holdsIdentifiers, marks, unclear, mayHoldDays, currencies, others };
}

/** The decimal mark of a column of numbers, or why it must stay text. */
function decide(column: Survey, marksOfFile: Set<DecimalMark>): { mark: DecimalMark } | { doubt: string } {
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

/**
 * Converts the columns that hold numbers, in place. Title rows, which lie above `headerIndex`, are no evidence of what
 * a column holds. `warnings` tell of numbers that were left as text.
 */
export function convertColumns(table: string[][], headerIndex: number): { rows: Cell[][]; warnings: string[] } {
  const columns: string[][] = [];
  for (const row of table.slice(headerIndex)) {
    for (const [index, cell] of row.entries()) (columns[index] ??= []).push(cell);
  }
  const surveys = columns.map(survey);
  const amounts = surveys.filter((column) => column.holdsNumbers && !column.holdsIdentifiers && !column.mayHoldDays);
  const marksOfFile = new Set(amounts.flatMap(({ marks }) => [...marks]));
  const warnings: string[] = [];
  const marks = surveys.map((column, index) => {
    if (!column.holdsNumbers) return null;
    const decision = decide(column, marksOfFile);
    const label = `Column ${index + 1} (counting from 1)`;
    if ('doubt' in decision) warnings.push(`${label} is left as text, because ${decision.doubt}.`);
    else if (column.others > 0) warnings.push(`${label} has numbers, and ${counted(column.others, 'cell')} of text.`);
    return 'mark' in decision ? decision.mark : null;
  });
  const rows: Cell[][] = table;
  for (const row of rows) {
    for (const [index, cell] of row.entries()) {
      const mark = marks[index];
      if (mark) row[index] = parseAmount(String(cell))?.[mark] ?? cell;
    }
  }
  if (warnings.length > MOST_WARNINGS)
    warnings.splice(MOST_WARNINGS, Infinity, 'Later columns have text like this too.');
  return { rows, warnings };
}
