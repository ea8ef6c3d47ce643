import { type Content, PDF, type Reading, type Upload } from '../file.ts';
import { DOCX, isPicture, mediaTypeOf, TEXT, XLSX } from './media-type.ts';
import { remarkOf } from './pages.ts';
import { checkTextLength } from './refusals.ts';
import { decode } from './text.ts';

/** `text` is null for a file that cannot be read as text. `mediaType` is set where reading it tells more. */
type Extract = Omit<Content, 'text'> & { text: string | null } & Partial<
    Pick<Reading, 'mediaType' | 'isEncodingUnsure'>
  >;

const UNSURE_ENCODING =
  'Its encoding had to be guessed, so some letters may be wrong. ' +
  'Tell the person so, and that saving it as UTF-8 ("CSV UTF-8" in Excel) will fix that.';

const BETTER_FORMATS: [RegExp, string][] = [
  [/\.(doc|odt|rtf|pages)$|rtf$|opendocument\.text$/im, '.docx or PDF'],
  [/\.(xls|xlsb|ods|numbers)$|opendocument\.spreadsheet$/im, '.xlsx or CSV'],
  [/\.(pptx?|odp)$|presentation$/im, 'PDF'],
  [/^image\//m, 'JPEG or PNG'],
];

/** A file's whole text, and its rows if it has any. It refuses the same documents as the reading of pages does. */
export async function contentOf(upload: Upload): Promise<Content> {
  const { text, sheets, remark } = await extract(upload, await mediaTypeOf(upload));
  return { text: text ?? '', ...(sheets && { sheets }), remark };
}

/** Code is mostly run on the file that has just been read, and parsing it again would double the wait. */
let last: { upload: Upload; extract: Extract } | undefined;

export async function extract(upload: Upload, mediaType: string): Promise<Extract> {
  if (last?.upload.name === upload.name && last.upload.bytes.equals(upload.bytes)) return last.extract;
  last = undefined;
  last = { upload, extract: await extractByType(upload, mediaType) };
  return last.extract;
}

/** Loads only the libraries that this type of file needs. */
async function extractByType(upload: Upload, mediaType: string): Promise<Extract> {
  if (mediaType === TEXT) return readText(upload);
  if (mediaType === PDF) return (await import('./pdf/pdf.ts')).pdfContent(upload);
  if (mediaType === DOCX) return (await import('./word.ts')).readWord(upload);
  if (mediaType === XLSX) return (await import('./tables/workbook.ts')).readWorkbook(upload);
  if (isPicture(mediaType)) return { text: null, remark: 'It is a picture, so it has no text or rows.' };
  const better = BETTER_FORMATS.find(([pattern]) => pattern.test(`${upload.name}\n${mediaType}`))?.[1];
  const advice = better ? `It could be read if the person saved it as ${better} and sent it again.` : null;
  return { text: null, remark: remarkOf('It is kept, but this type of file cannot be read.', advice) };
}

async function readText({ name, bytes }: Upload): Promise<Extract> {
  const { text, isEncodingUnsure } = await decode(bytes);
  checkTextLength(name, text.length);
  const table = (await import('./tables/csv.ts')).readCsv(name, text);
  const remark = remarkOf(!text.trim() && 'It is empty.', table?.remark ?? null, isEncodingUnsure && UNSURE_ENCODING);
  return {
    text,
    remark,
    isEncodingUnsure,
    ...(table && { mediaType: 'text/csv', sheets: [{ name, rows: table.rows }] }),
  };
}
