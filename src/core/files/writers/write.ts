import { type Cell, MB, UPLOAD_LIMITS, type Upload } from '../file.ts';
import { unwritable } from './content.ts';
import { fileName } from './file-name.ts';

const CAN_BE_MADE =
  'These can: .xlsx and .csv from CSV, .docx from Markdown, .png from SVG, and text such as .txt, .md, .json or .ics.';
/** Text saved under one of these endings would be a file that does not open. */
const BINARY_ENDINGS = new Set(
  `pdf doc docm dot dotx xls xlsb xlsm xltx ppt pptx pps ppsx odt ods odp odg pages numbers epub mobi
   jpg jpeg gif webp avif heic heif bmp tif tiff ico psd svgz zip gz tgz bz2 xz tar rar 7z
   mp3 m4a aac wav ogg opus flac mid mp4 mov avi mkv webm exe dll msi apk dmg iso sqlite ttf otf`.split(/\s+/),
);

/** Converts `content` by the ending of the name that the file is stored under. Converters are loaded when needed. */
export async function writeFile(givenName: string, content: string | Cell[][]): Promise<Upload> {
  const name = fileName(givenName);
  const ending = /\.(\w+)$/.exec(name)?.[1]?.toLowerCase() ?? '';
  const bytes = await convert(ending, content);
  if (bytes.length === 0) throw unwritable('The content is empty. Give the text that the file should hold.');
  if (bytes.length > UPLOAD_LIMITS.totalBytes)
    throw unwritable(`The file would be over ${UPLOAD_LIMITS.totalBytes / MB} MB. Put less in it.`);
  return { name, bytes };
}

async function convert(ending: string, content: string | Cell[][]): Promise<Buffer> {
  if (ending === 'svg') throw unwritable('An .svg file cannot be sent. Give the same SVG a name that ends in .png.');
  if (BINARY_ENDINGS.has(ending)) throw unwritable(`A .${ending} file cannot be made. ${CAN_BE_MADE}`);
  if (ending === 'xlsx') return (await import('./xlsx.ts')).toXlsx(content);
  if (ending === 'csv' || ending === 'tsv') return (await import('./csv.ts')).toCsv(content, ending);
  if (typeof content !== 'string')
    throw unwritable('Rows can be saved only as .xlsx, .csv or .tsv. For any other file, give text.');
  if (ending === 'docx') return (await import('./docx.ts')).toDocx(content);
  if (ending === 'png') return (await import('./png.ts')).toPng(content);
  return Buffer.from(content);
}
