import { HangoError } from '../../../platform/errors.ts';
import { clean, truncate } from '../../../platform/text/text.ts';

const LONGEST_NAME = 100;
const MOST_CHARACTERS = 20_000_000;

function quoted(name: string): string {
  return `"${clean(truncate(name, LONGEST_NAME))}"`;
}

export function locked(name: string): HangoError {
  const message = `${quoted(name)} is protected by a password. Open it, save a copy without the password, and send that.`;
  return new HangoError('file_locked', message, 422);
}

export function damaged(name: string): HangoError {
  const message = `${quoted(name)} is damaged or incomplete. Download or save it again, and send the new copy.`;
  return new HangoError('file_damaged', message, 422);
}

/** `causeAndRemedy` continues a sentence that starts with the file's name. */
export function tooComplex(name: string, causeAndRemedy: string): HangoError {
  return new HangoError('file_too_complex', `${quoted(name)} ${causeAndRemedy}`, 413);
}

export function checkTextLength(name: string, length: number): void {
  if (length <= MOST_CHARACTERS) return;
  throw tooComplex(name, `has over ${MOST_CHARACTERS / 1e6} million characters of text. Send it in smaller parts.`);
}

/** Runs a parser, and reports its failure as damage. The parser's own message is dropped, as it may quote the file. */
export async function orDamaged<Result>(name: string, parse: () => Promise<Result> | Result): Promise<Result> {
  try {
    return await parse();
  } catch (error) {
    throw error instanceof HangoError ? error : damaged(name);
  }
}
