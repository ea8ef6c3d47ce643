import { fileTypeFromBuffer } from 'file-type';
import { PDF, type Upload } from '../file.ts';
import { damaged, locked } from './refusals.ts';
import { decode } from './text.ts';

export const TEXT = 'text/plain';
export const DOCX = 'application/vnd.openxmlformats-officedocument.wordprocessingml.document';
export const XLSX = 'application/vnd.openxmlformats-officedocument.spreadsheetml.sheet';

const HEAD_SIZE = 4096;
/** Office wraps a document that has a password in its older container format, as a stream of this name. */
const ENCRYPTED_STREAM = Buffer.from('EncryptedPackage', 'utf16le');

export function isPicture(mediaType: string): boolean {
  return /^image\/(jpeg|a?png|gif|webp|hei[cf](-sequence)?|avif|tiff)$/.test(mediaType);
}

/** Goes by the bytes. All text is `TEXT`, also HTML and SVG. Refuses an Office file that is locked or cut short. */
export async function mediaTypeOf(upload: Upload): Promise<string> {
  const { name, bytes } = upload;
  const head = bytes.toString('latin1', 0, HEAD_SIZE);
  const officeType = head.startsWith('PK\x03\x04') && (await officeTypeOf(upload, head));
  if (officeType) return officeType;
  // Some servers put a few stray bytes before a PDF, which PDF viewers skip.
  if (/^[^%]{0,1000}%PDF-\d/.test(head) && bytes.subarray(-HEAD_SIZE).includes('%%EOF')) return PDF;

  const found = (await fileTypeFromBuffer(bytes).catch(() => undefined))?.mime;
  if (found === PDF || found === 'application/rtf') return found;
  if (found === 'application/x-cfb' && bytes.includes(ENCRYPTED_STREAM)) throw locked(name);
  // file-type goes by a few bytes, so it takes text that starts with "BMW" for a bitmap, and UTF-16 for audio.
  if (countControls(head) === 0) return TEXT;
  if (found && !/^(\xff\xfe|\xfe\xff)/.test(head)) return found;
  const { text } = await decode(bytes.subarray(0, HEAD_SIZE));
  return countControls(text) <= 1 + text.length / 100 ? TEXT : 'application/octet-stream';
}

/** Counts the control characters that text has no use for: all but white space, escape and the end-of-file mark. */
function countControls(text: string): number {
  return text.match(/[^\P{Cc}\s\u001a\u001b\u007f-\u009f]/gu)?.length ?? 0; // oxlint-disable-line no-control-regex
}

async function officeTypeOf({ name, bytes }: Upload, head: string): Promise<string | null> {
  const entries = (await import('./zip.ts')).listZip(bytes);
  // A zip archive lists its entries at its end, so only the start tells what a truncated one was.
  if (!entries && (/\.(docx|xlsx)$/i.test(name) || /(word|xl)\/[\w/]+\.xml/.test(head))) throw damaged(name);
  if (entries?.some((entry) => /^word\/document\d*\.xml$/.test(entry.name))) return DOCX;
  return entries?.some((entry) => entry.name === 'xl/workbook.xml') ? XLSX : null;
}
