import type { Cell } from '../file.ts';
import { counted } from './pages.ts';

// Turns the text of a table's cells into numbers, where it is certain what they mean.

type DecimalMark = '.' | ',';

/** A cell's value if the decimal mark is a point, and if it is a comma. Each is null where that reading is impossible. */
type Amount = Record<DecimalMark, number | null> & { currency: string };

/** Digits in groups of three, or as in India of two and then three, with a fraction and an exponent. */
const DIGITS: Record<DecimalMark, RegExp> = {
  '.': /^(\d*|[1-9]\d{0,2}([, '’])(?:\d{3}\2)*\d{3}|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.(\d+))?(e[+-]\d+)?$/i,
  ',': /^(\d*|[1-9]\d{0,2}([. '’])(?:\d{3}\2)*\d{3})(?:,(\d+))?(e[+-]\d+)?$/i,
};
const CURRENCY_CODES = Intl.supportedValuesOf('currency').join('|');
const CURRENCY = new RegExp(
  `[A-Z]{0,2}\\p{Sc}(?:US|CA)?|${CURRENCY_CODES}|VNĐ|đ|kr\\.?|Fr\\.|zł|Kč|Ft|Rp|Rs\\.?|円|元`,
  'u',
);
/** The commonest form by far. Reading it without the steps that the others need saves a third of a table's time. */
const PLAIN_AMOUNT = /^-?[1-9]\d{0,11}(?:[.,]\d\d?)?$/;
const LONGEST_AMOUNT = 40;
/** Leading zeros, a phone number with its country code, or more digits than a number can hold. */
const IDENTIFIER = /^(?:0\d[\d ]*|0\d[.,]\d+|\+(?:\d ?){10,}|(?:\d ?){16,})$/;
const COMPACT_DATE = /^(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])$/;
const MOST_WARNINGS = 10;

/** Reads such forms as 1,234.56, 1.234,56 €, (12.50) and 12.50-. Null for anything else. */
export function parseAmount(cell: string): Amount | null {
  if (PLAIN_AMOUNT.test(cell)) {
    const value = Number(cell.replace(',', '.'));
    return { '.': cell.includes(',') ? null : value, ',': cell.includes('.') ? null : value, currency: '' };
  }
  if (cell.length > LONGEST_AMOUNT || !/[\d０-９]/.test(cell) || IDENTIFIER.test(cell)) return null;
  // This makes plain spaces and digits of the no-break and full-width ones. Direction marks are invisible.
  const plain = /^[ -~]*$/.test(cell)
    ? cell
    : cell
        .normalize('NFKC')
        .replace(/[−–]/g, '-')
        .replace(/\p{Cf}/gu, '');
  const [, before = '', digits = '', after = ''] = /^(\D*?)((?:(?<!\p{L})[.,])?\d(?:.*\d)?)(\D*)$/u.exec(plain) ?? [];
  const around = `${before}#${after}`;
  const currency = CURRENCY.exec(around)?.[0] ?? '';
  const signs = around.replace(currency, '').replaceAll(' ', '');
  const isNegative = ['-#', '#-', '(#)'].includes(signs);
  if (!digits || !(isNegative || ['#', '+#', '#+'].includes(signs))) return null;

  const read = (mark: DecimalMark): number | null => {
    const [matched, whole = '', , fraction = '0', exponent = ''] = DIGITS[mark].exec(digits) ?? [];
    const value = matched ? Number(`${whole.replace(/\D/g, '')}.${fraction}${exponent}`) : Number.NaN;
    if (!(value < 1e15)) return null;
    return isNegative && value > 0 ? -value : value;
  };
  const amount = { '.': read('.'), ',': read(','), currency };
  return amount['.'] === null && amount[','] === null ? null : amount;
}

/** What the cells of one column show about it. */
interface Survey {
  holdsNumbers: boolean;
  holdsIdentifiers: boolean;
  /** The marks for which some cell has no other reading. */
  marks: Set<DecimalMark>;
  /** Whether some cell has two readings, as 1.234 has. */
  isAmbiguous: boolean;
  currencies: Set<string>;
  /** How many filled cells below the header are not numbers. */
  others: number;
}

function survey(cells: string[]): Survey {
  const [marks, currencies, words] = [new Set<DecimalMark>(), new Set<string>(), new Set<string>()];
  let [numbers, others, isAmbiguous] = [0, 0, false];
  for (const [index, cell] of cells.entries()) {
    const amount = parseAmount(cell);
    if (amount) {
      numbers++;
      if (amount.currency) currencies.add(amount.currency);
      if (amount['.'] === null) marks.add(',');
      else if (amount[','] === null) marks.add('.');
      else if (amount['.'] !== amount[',']) isAmbiguous = true;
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
  return { holdsNumbers, holdsIdentifiers, marks, isAmbiguous, currencies, others };
}

/** The decimal mark of a column of numbers, or why it must stay text. */
function decide(column: Survey, marksOfFile: Set<DecimalMark>): { mark: DecimalMark } | { doubt: string } {
  if (column.holdsIdentifiers) return { doubt: 'it has identifiers, such as digits with a leading zero' };
  if (column.currencies.size > 1) return { doubt: 'it has amounts in more than one currency' };
  if (column.marks.size > 1) return { doubt: 'some of its numbers have a decimal point and others a decimal comma' };
  const [mark] = column.marks.size === 0 && marksOfFile.size === 1 ? marksOfFile : column.marks;
  if (mark || !column.isAmbiguous) return { mark: mark ?? '.' };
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
  const amounts = surveys.filter(({ holdsNumbers, holdsIdentifiers }) => holdsNumbers && !holdsIdentifiers);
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
