import type { Picture } from '../file.ts';
import { drawPdfPage } from './pdf/pdf.ts';

interface PageRequest {
  bytes: Buffer;
  /** Counted from 1. */
  page: number;
  /** What a refusal calls the file. */
  name?: string;
}

export default function renderPage({ bytes, page, name = 'The PDF' }: PageRequest): Promise<Picture> {
  return drawPdfPage({ name, bytes }, page);
}
