import { unzipSync, zipSync } from 'fflate';
import Papa from 'papaparse';
import readXlsxFile from 'read-excel-file/universal';
import type { Cell, Content, Sheet, Upload } from '../../file.ts';
import { counted, remarkOf } from '../pages.ts';
import { checkTextLength, orDamaged } from '../refusals.ts';
import { checkUnpackedSize } from '../zip.ts';
import { convertColumns, firstWarnings } from './columns.ts';

const MOST_SHEETS_IN_REMARK = 20;
/** Excel stores a time of day, or a duration, as a date that is so long after this one. */
const EXCEL_EPOCH = Date.UTC(1899, 11, 30);
const LONGEST_DURATION_MS = 366 * 86_400_000;

/** Every sheet of an Excel workbook, as rows and as CSV text. Blank rows are dropped. */
export async function readWorkbook(upload: Upload): Promise<Content> {
  checkUnpackedSize(upload);
  const parsed = await orDamaged(upload.name, () => readXlsxFile(withErrorsAsText(upload.bytes)));
  const stored = parsed.map(({ sheet, data }): Sheet => {
    // A sheet that is only a chart has no data.
    const rows = (data ?? []).filter((row) => row.some((value) => value !== null));
    return { name: sheet, rows: rows.map((row) => row.map(toCell)) };
  });
  const text = stored.map(sheetText).join('\n');
  checkTextLength(upload.name, text.length);
  // Banks export amounts as text.
  const converted = stored.map(({ name, rows }) => ({ name, ...convertColumns(rows) }));
  const sheets = converted.map(({ name, rows }): Sheet => ({ name, rows }));
  const warnings = converted.flatMap((sheet, index) => sheet.warnings.map((each) => `Sheet ${index + 1}: ${each}`));
  const sizes = sheets.slice(0, MOST_SHEETS_IN_REMARK).map(sizeOf);
  if (sheets.length > sizes.length) sizes.push('and more');
  const remark = remarkOf(
    `It has ${counted(sheets.length, 'sheet')}: ${sizes.join('; ')}.`,
    ...firstWarnings(warnings),
  );
  return { text, sheets, remark };
}

/** read-excel-file gives a cell with an error such as #DIV/0! as empty, which would hide that a figure is missing. */
function withErrorsAsText(bytes: Buffer): ArrayBuffer {
  const parts = unzipSync(bytes, { filter: ({ name }) => /\.(xml|rels)$/.test(name) });
  for (const [name, part] of Object.entries(parts)) {
    const xml = Buffer.from(part.buffer, part.byteOffset, part.length);
    if (!xml.includes(' t="e"')) continue;
    parts[name] = Buffer.from(xml.toString().replace(/(<(?:\w+:)?c\b[^<>]*) t="e"/g, '$1 t="str"'));
  }
  return zipSync(parts, { level: 0 }).buffer;
}

function toCell(value: unknown): Cell {
  if (typeof value === 'string') return value;
  // Excel itself shows 15 digits. What lies beyond them is the noise of binary fractions.
  if (typeof value === 'number') return Number.isInteger(value) ? value : Number(value.toPrecision(15));
  if (typeof value === 'boolean') return value ? 'TRUE' : 'FALSE';
  return value instanceof Date ? dateText(value) : null;
}

/** Gives 2026-03-01, 2026-03-01T08:30:00 or 08:30:00. A cell has no time zone. */
function dateText(date: Date): string {
  const time = Math.round(date.getTime() / 1000) * 1000;
  if (Number.isNaN(time)) return '#VALUE!';
  const [day = '', clock = ''] = new Date(time).toISOString().split(/[T.]/);
  const duration = time - EXCEL_EPOCH;
  if (duration >= 0 && duration < LONGEST_DURATION_MS) {
    return String(Math.floor(duration / 3_600_000)).padStart(2, '0') + clock.slice(2);
  }
  return clock === '00:00:00' ? day : `${day}T${clock}`;
}

function sheetText({ name, rows }: Sheet): string {
  const heading = `## Sheet "${name}" (${counted(rows.length, 'row')})\n`;
  return rows.length > 0 ? `${heading}${Papa.unparse(rows, { newline: '\n' })}\n` : heading;
}

function sizeOf({ rows }: Sheet): string {
  return rows[0] ? `${counted(rows.length, 'row')} of ${counted(rows[0].length, 'column')}` : 'no rows';
}
