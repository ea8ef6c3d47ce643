import { isUtf8 } from 'node:buffer';

/** chardet takes half a second for each megabyte, so it gets only this many bytes. */
const SAMPLE_SIZE = 32_000;
/** chardet's confidence runs from 0 to 100. Its wrong guesses on short files were at 20 to 40. */
const LEAST_CONFIDENCE = 50;

export async function decode(bytes: Buffer): Promise<{ text: string; isEncodingUnsure: boolean }> {
  // chardet takes English in UTF-8 with one accented letter for Latin-1. A zero byte may mean UTF-16.
  if (isUtf8(bytes) && !bytes.subarray(0, 4).includes(0)) {
    return { text: new TextDecoder().decode(bytes), isEncodingUnsure: false };
  }
  const [{ default: chardet }, { default: iconv }] = await Promise.all([import('chardet'), import('iconv-lite')]);
  const guess = chardet.analyse(sampleOf(bytes)).find(({ name }) => iconv.encodingExists(name));
  // Windows-1252 is Latin-1 with more signs, such as the euro's, which may occur only after the sample.
  const encoding = !guess || guess.name === 'ISO-8859-1' ? 'windows-1252' : guess.name;
  // Windows-1258 stores tone marks apart from their letters, where a search for a word would miss them.
  const text = iconv.decode(bytes, encoding).normalize();
  return { text, isEncodingUnsure: (guess?.confidence ?? 0) < LEAST_CONFIDENCE || text.includes('\uFFFD') };
}

/** The part around the first byte that is not plain ASCII, since ASCII is the same in nearly every encoding. */
function sampleOf(bytes: Buffer): Buffer {
  const start = Math.max(0, bytes.findIndex((byte) => byte === 0 || byte > 0x7f) - SAMPLE_SIZE / 2);
  return bytes.subarray(start, start + SAMPLE_SIZE);
}
