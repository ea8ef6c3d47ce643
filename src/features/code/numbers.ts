/** A fraction that stands alone, and so is not part of a version number, an address or a name. */
const LONG_FRACTION = /(?<![\w.])\d{1,12}\.\d{5,20}(?!\d|\.\d|e[+-]?\d)/g;
/** Rounding errors show as a number that uses all, or nearly all, of the 17 digits that a double prints. */
const FEWEST_NOISY_DIGITS = 14;
const MOST_DECIMALS = 8;
const LARGEST_RELATIVE_ERROR = 1e-10;

/**
 * Turns 12345.670000000016 into 12345.67, and 0.7999999999999999 into 0.8. It works on text, since code mostly puts
 * its numbers in strings. Whole numbers, fractions such as 1/3 and digits asked for with `toFixed(20)` stay as they are.
 */
export function withoutFloatNoise(text: string): string {
  return text.replace(LONG_FRACTION, (written) => {
    const value = Number(written);
    if (String(value) !== written || written.replace(/^[0.]+|\./g, '').length < FEWEST_NOISY_DIGITS) return written;
    for (let decimals = 0; decimals <= MOST_DECIMALS; decimals++) {
      const rounded = Number(value.toFixed(decimals));
      const error = Math.abs(value - rounded);
      // The digits that are dropped must start with at least three zeros or nines.
      if (error < 10 ** -(decimals + 3) && error < value * LARGEST_RELATIVE_ERROR) return String(rounded);
    }
    return written;
  });
}
