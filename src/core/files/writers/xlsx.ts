import stringWidth from 'string-width';
import writeExcelFile, { type CellObject } from 'write-excel-file/node';
import type { Cell } from '../file.ts';
import { type DecimalMark, parseAmount } from '../readers/tables/amounts.ts';
import { surveyColumns } from '../readers/tables/columns.ts';
import { fitForXml, unwritable } from './content.ts';
import { tableOf } from './csv.ts';

/** Excel's own limits. */
const MOST = { columns: 16_384, characters: 32_767, digits: 15 };
/** A million cells do not fit in a worker's memory. This also keeps a sheet within Excel's 1,048,576 rows. */
const MOST_CELLS = 600_000;
/** In characters. Longer text is wrapped. */
const COLUMN_WIDTH = { least: 8, most: 60, padding: 2 };
/** The widths of columns are fitted to about this many rows, spread over the sheet. */
const MEASURED_ROWS = 500;

/** A cell's format can show these as they were written. It would lose a plus sign, a currency or an exponent. */
const BARE_NUMBER = /^-?\d[\d.,]*$/;
const ISO_DATE = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d)?)?$/;
/** Excel has no dates before 1900, and takes that year for a leap year. */
const FIRST_DATE = '1900-03-01';

/** One sheet, whose first row is its headings. No cell is ever given the type of a formula. */
export async function toXlsx(content: string | Cell[][]): Promise<Buffer> {
  const { rows, delimiter } = tableOf(content);
  const columnCount = rows.reduce((most, row) => Math.max(most, row.length), 0);
  if (columnCount > MOST.columns)
    throw unwritable(`A sheet holds at most ${MOST.columns} columns. Put each row on a line of its own.`);
  if (rows.reduce((count, row) => count + (row.length || 1), 0) > MOST_CELLS)
    throw unwritable(`An .xlsx file can have at most ${MOST_CELLS} cells. Save the table as .csv.`);

  // Text is read as a number only if it came from CSV, which has a `delimiter` and no other way to give one.
  const marks = delimiter ? decimalMarksOf(rows) : [];
  const cells = rows.map((row, rowIndex) =>
    row.map((cell, columnIndex) => {
      if (typeof cell === 'string' && cell.length > MOST.characters)
        throw unwritable(
          `The cell in row ${rowIndex + 1}, column ${columnIndex + 1} is over Excel's limit of ${MOST.characters} characters. Split it, or save the table as .csv.`,
        );
      const typed = cellOf(cell, marks[columnIndex]);
      return rowIndex === 0 ? { ...typed, fontWeight: 'bold' as const } : typed;
    }),
  );
  return writeExcelFile(cells, { columns: columnsFor(rows), stickyRowsCount: rows.length > 1 ? 1 : 0 }).toBuffer();
}

/** The decimal mark of each column. One that could be read two ways, or has identifiers, has none and stays text. */
function decimalMarksOf(rows: Cell[][]): (DecimalMark | undefined)[] {
  const columns = surveyColumns(rows.map((row) => row.map((cell) => withoutPercent(String(cell).trim()))));
  return columns.map((column) => ('mark' in column ? column.mark : undefined));
}

function withoutPercent(text: string): string {
  return text.replace(/%$/, '');
}

function cellOf(cell: Cell, mark: DecimalMark | undefined): CellObject {
  if (cell === null) return {};
  // Excel would show a whole number of twelve digits as 1.23457E+11.
  if (typeof cell === 'number') return Number.isSafeInteger(cell) ? { value: cell, format: '0' } : { value: cell };
  const typed = dateOf(cell.trim()) ?? (mark && numberOf(cell.trim(), mark));
  if (typed) return typed;
  const value = fitForXml(cell);
  return value.length > COLUMN_WIDTH.most || value.includes('\n') ? { value, wrap: true } : { value };
}

/** The number is formatted to look as it was written. */
function numberOf(written: string, mark: DecimalMark): CellObject | undefined {
  const bare = withoutPercent(written);
  const value = BARE_NUMBER.test(bare) ? parseAmount(bare)?.[mark] : null;
  if (typeof value !== 'number') return undefined;
  // A computed fraction has up to 17 digits. Any other number that is too long for Excel is an identifier.
  if (bare.replace(/\D/g, '').length > MOST.digits) return String(value) === written ? { value } : undefined;
  const [whole = '', decimals = ''] = bare.split(mark);
  const format = `${/[.,]/.test(whole) ? '#,##0' : '0'}${decimals && '.'}${'0'.repeat(decimals.length)}`;
  if (bare === written) return { value, format };
  return { value: Number((value / 100).toPrecision(MOST.digits)), format: `${format}%` };
}

/** A time with a zone stays text, since a cell cannot hold the zone. */
function dateOf(text: string): CellObject | undefined {
  const [, day, minutes, seconds] = ISO_DATE.exec(text) ?? [];
  if (!day || day < FIRST_DATE) return undefined;
  const value = new Date(`${day}T${minutes ?? '00:00'}${seconds ?? ''}Z`);
  // `Date` turns 30 February into a day in March.
  if (Number.isNaN(value.getTime()) || !value.toISOString().startsWith(day)) return undefined;
  return { value, format: `yyyy-mm-dd${minutes ? ' hh:mm' : ''}${seconds ? ':ss' : ''}` };
}

function columnsFor(rows: Cell[][]): { width: number }[] {
  const step = Math.ceil(rows.length / MEASURED_ROWS);
  const widths: number[] = [];
  rows.forEach((row, rowIndex) => {
    row.forEach((cell, index) => {
      const text = String(cell ?? '').slice(0, COLUMN_WIDTH.most);
      // Measuring wide characters is slow, but every length counts: a number that does not fit is shown as ###.
      const width = rowIndex % step === 0 && /[^ -~]/.test(text) ? stringWidth(text) : text.length;
      widths[index] = Math.max(widths[index] ?? COLUMN_WIDTH.least, width);
    });
  });
  return widths.map((width) => ({ width: Math.min(width, COLUMN_WIDTH.most) + COLUMN_WIDTH.padding }));
}
