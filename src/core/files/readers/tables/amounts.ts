// Reads an amount in any country's notation.

export type DecimalMark = '.' | ',';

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
/** A word, a date or a time. Most cells of text are ruled out by this one quick test. */
const NO_AMOUNT = /[A-Za-z]{4}|\d[-/:]\d/;
/** Leading zeros, a phone number with its country code, or more digits than a number can hold. */
export const IDENTIFIER = /^(?:0\d[\d ]*|0\d[.,]\d+|\+(?:\d ?){10,}|(?:\d ?){16,})$/;

/** Reads such forms as 1,234.56, 1.234,56 €, (12.50) and 12.50-. Null for anything else. */
export function parseAmount(cell: string): Amount | null {
  if (PLAIN_AMOUNT.test(cell)) {
    const value = Number(cell.replace(',', '.'));
    return { '.': cell.includes(',') ? null : value, ',': cell.includes('.') ? null : value, currency: '' };
  }
  if (cell.length > LONGEST_AMOUNT || NO_AMOUNT.test(cell) || !/[\d０-９]/.test(cell) || IDENTIFIER.test(cell))
    return null;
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
