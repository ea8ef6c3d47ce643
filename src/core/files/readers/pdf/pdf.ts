import type { PDFiumDocument, PDFiumPage } from '@hyzyla/pdfium';
import { HangoError, messageOf } from '../../../../platform/errors.ts';
import { clean, cutPoint } from '../../../../platform/text/text.ts';
import { type Content, MB, type Page, type Picture, type Reading, type Upload } from '../../file.ts';
import { counted, MOST_OPENING_PAGES, openingOf, remarkOf } from '../pages.ts';
import { checkTextLength, damaged, locked, orDamaged, tooComplex } from '../refusals.ts';
import { layOut } from './layout.ts';
import { linesOf } from './lines.ts';
import { handleOf, library, pdfium } from './pdfium.ts';

const MOST_PAGES = 2000;
const LARGEST_SHORT_PDF = 3 * MB;
const MOST_OPENING_OF_LONG = 3;
const LONGEST_PAGE_TEXT = 14_000;
/** A scanner may stamp its name or a page number on a scan, in fewer letters than this. */
const FEWEST_LETTERS_BESIDE_PICTURE = 100;

interface PageText {
  text: string;
  isScan: boolean;
}

export function readPdf(upload: Upload): Promise<Pick<Reading, 'pages' | 'opening' | 'isShortPdf' | 'remark'>> {
  return withDocument(upload, async (document) => {
    const found = readPages(upload.name, document);
    const texts = found.map(({ text }) => shorten(text));
    const hasFewPages = texts.length <= MOST_OPENING_PAGES;
    // A PDF with only an owner's password opens here, but model APIs refuse it.
    const isEncrypted = pdfium._FPDF_GetSecurityHandlerRevision(handleOf(document)) !== -1;
    const isShortPdf = hasFewPages && upload.bytes.length <= LARGEST_SHORT_PDF && !isEncrypted;
    const opening = hasFewPages ? texts.length : openingOf(texts, MOST_OPENING_OF_LONG);
    const pages = texts.map((text, index): Page => ({ text, isScan: found[index]?.isScan || undefined }));
    for (const [index, page] of pages.slice(0, opening).entries()) {
      if (page.isScan || (hasFewPages && !isShortPdf)) page.picture = await draw(document, index);
    }
    return { pages, opening, isShortPdf, remark: remarkOnScans(found) };
  });
}

export function pdfContent(upload: Upload): Promise<Content> {
  return withDocument(upload, async (document) => {
    const found = readPages(upload.name, document);
    return { text: found.map(({ text }) => text).join('\n\n'), remark: remarkOnScans(found) };
  });
}

/** `page` is counted from 1. */
export function drawPdfPage(upload: Upload, page: number): Promise<Picture> {
  return withDocument(upload, (document) => {
    const count = document.getPageCount();
    if (Number.isInteger(page) && page >= 1 && page <= count) return draw(document, page - 1);
    throw new HangoError('not_found', `No such page. The PDF has ${counted(count, 'page')}.`, 404);
  });
}

function withDocument<Result>(
  { name, bytes }: Upload,
  use: (document: PDFiumDocument) => Promise<Result>,
): Promise<Result> {
  return orDamaged(name, async () => {
    const document = await library.loadDocument(bytes).catch((error: unknown) => {
      throw /password|security/i.test(messageOf(error)) ? locked(name) : error;
    });
    try {
      return await use(document);
    } finally {
      document.destroy();
    }
  });
}

function readPages(name: string, document: PDFiumDocument): PageText[] {
  const count = document.getPageCount();
  if (count === 0) throw damaged(name);
  if (count > MOST_PAGES) {
    throw tooComplex(name, `has over ${counted(MOST_PAGES, 'page')}. Send only the pages that matter.`);
  }
  let length = 0;
  return Array.from({ length: count }, (_, index) => {
    const page = loadPage(document, index);
    try {
      const text = clean(layOut(linesOf(handleOf(page))));
      length += text.length;
      checkTextLength(name, length);
      return { text, isScan: isScan(page, text) };
    } finally {
      pdfium._FPDF_ClosePage(handleOf(page));
    }
  });
}

/** What was typed into a form lies apart from the page. Flattening makes it part of the page's text and picture. */
function loadPage(document: PDFiumDocument, index: number): PDFiumPage {
  if (pdfium._FPDF_GetFormType(handleOf(document)) !== 0) {
    const form = document.initializeFormFields();
    const handle = handleOf(document.getPage(index));
    pdfium._FORM_OnAfterLoadPage(handle, form);
    pdfium._FPDFPage_Flatten(handle, 0);
    pdfium._FORM_OnBeforeClosePage(handle, form);
    pdfium._FPDF_ClosePage(handle);
  }
  return document.getPage(index);
}

function isScan(page: PDFiumPage, text: string): boolean {
  const letters = text.replace(/[^\p{L}\p{N}]+/gu, '').length;
  if (letters >= FEWEST_LETTERS_BESIDE_PICTURE) return false;
  return letters === 0 || [...page.objects()].some(({ type }) => type === 'image' || type === 'form');
}

function remarkOnScans(pages: PageText[]): string | null {
  const scans = pages.filter((page) => page.isScan).length;
  return remarkOf(scans > 0 && `Pages with little or no text, such as scans: ${scans} of ${pages.length}.`);
}

function shorten(text: string): string {
  if (text.length <= LONGEST_PAGE_TEXT) return text;
  const end = cutPoint(text, LONGEST_PAGE_TEXT);
  return `${text.slice(0, end)}\n[This page is cut here. Code can read its other ${counted(text.length - end, 'character')}.]`;
}

async function draw(document: PDFiumDocument, index: number): Promise<Picture> {
  const [{ default: sharp }, { encode, LONGEST_SIDE }] = await Promise.all([import('sharp'), import('../picture.ts')]);
  const page = loadPage(document, index);
  const { originalWidth, originalHeight } = page.getOriginalSize();
  const scale = LONGEST_SIDE / Math.max(originalWidth, originalHeight);
  const scaleSide = (side: number): number => Math.max(1, Math.round(side * scale));
  const size = { width: scaleSide(originalWidth), height: scaleSide(originalHeight) };
  // Rendering also closes the page.
  const { data } = await page.render({ ...size, scale: 1, render: 'bitmap' });
  return encode(sharp(data, { raw: { ...size, channels: 4 } }).removeAlpha(), false);
}
