import { createHash } from 'node:crypto';
import { PDF, type Reading, type Upload } from '../file.ts';
import { textWords } from '../search-words.ts';
import { extract } from './content.ts';
import { isPicture, mediaTypeOf } from './media-type.ts';
import { openingOf, splitIntoPages } from './pages.ts';

/** Makes pages of any file, or throws a `HangoError` if it is locked, damaged or too complex. */
export default async function read(upload: Upload): Promise<Reading> {
  const reading = await readByType(upload);
  return {
    ...reading,
    digest: createHash('sha256').update(upload.bytes).digest('hex'),
    words: textWords(reading.pages),
  };
}

async function readByType(upload: Upload): Promise<Omit<Reading, 'digest' | 'words'>> {
  const mediaType = await mediaTypeOf(upload);
  const defaults = { mediaType, isShortPdf: false, isEncodingUnsure: false };
  if (isPicture(mediaType)) {
    const { readPicture } = await import('./picture.ts');
    return { ...defaults, ...(await readPicture(upload, mediaType)) };
  }
  if (mediaType === PDF) {
    const { readPdf } = await import('./pdf/pdf.ts');
    return { ...defaults, ...(await readPdf(upload)) };
  }
  const { text, sheets: _sheets, ...facts } = await extract(upload, mediaType);
  const pages = text === null ? [] : splitIntoPages(text);
  return { ...defaults, ...facts, pages: pages.map((page) => ({ text: page })), opening: openingOf(pages) };
}
