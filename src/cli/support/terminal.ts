import stringWidth from 'string-width';
import { truncate } from '../../platform/text/text.ts';

/** Control characters other than tab and newline, and the Unicode controls that reorder text. */
const CONTROLS = /[^\P{Cc}\t\n]|[\u202A-\u202E\u2066-\u2069]/gu;

/**
 * Makes text safe to print. An escape sequence without its control character is plain text, so this also works on a
 * stream whose chunks split a sequence.
 */
export function printable(text: string): string {
  return text.replace(CONTROLS, '');
}

/** Printable text on one line, cut after `limit` characters. */
export function oneLine(text: string, limit: number = Number.POSITIVE_INFINITY): string {
  const line = printable(text).replace(/\s+/g, ' ').trim();
  return line.length > limit ? `${truncate(line, limit)}…` : line;
}

/** JSON that is safe to print. Control characters are escaped, not dropped, so the value is unchanged. */
export function printableJson(value: unknown): string {
  return JSON.stringify(value, null, 2).replace(
    CONTROLS,
    (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/** Rows in aligned columns, each cell printable and on one line. */
export function table(rows: readonly (readonly string[])[]): string {
  const cells = rows.map((row) => row.map((cell) => oneLine(cell)));
  const widths: number[] = [];
  for (const row of cells) {
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, stringWidth(cell));
  }
  const pad = (cell: string, column: number): string => cell + ' '.repeat((widths[column] ?? 0) - stringWidth(cell));
  return cells.map((row) => row.map(pad).join('  ').trimEnd()).join('\n');
}

export function duration(ms: number): string {
  return ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`;
}

export function dollars(amount: number): string {
  return `$${amount.toFixed(4)}`;
}

/** Resolves once a pipe has taken all of `text`, which an exit would otherwise cut short. */
export function print(text: string): Promise<void> {
  return new Promise((resolve) => {
    // A reader such as `head` may close the pipe early.
    process.stdout.once('error', () => resolve()).write(`${text}\n`, () => resolve());
  });
}
