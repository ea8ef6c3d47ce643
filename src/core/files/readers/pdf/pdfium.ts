import { type PDFiumDocument, PDFiumLibrary, PDFiumModule, type PDFiumPage } from '@hyzyla/pdfium';

/** The wrapper's types leave out these functions of PDFium's C interface. */
type Pdfium = ConstructorParameters<typeof PDFiumLibrary>[0] & {
  _FPDF_InitLibrary(): void;
  _FPDF_GetSecurityHandlerRevision(document: number): number;
  _FPDF_GetFormType(document: number): number;
  _FPDFPage_Flatten(page: number, usage: number): number;
  _FPDFText_GetUnicode(text: number, index: number): number;
  _FPDFText_IsGenerated(text: number, index: number): number;
  _FPDFText_GetFontSize(text: number, index: number): number;
  _FPDFText_GetMatrix(text: number, index: number, matrix: number): number;
  _FPDFText_GetCharOrigin(text: number, index: number, x: number, y: number): number;
  _FPDFText_GetCharBox(text: number, index: number, left: number, right: number, bottom: number, top: number): number;
  HEAPF64: Float64Array;
};

// The wrapper cannot close a page, place its text or tell of encryption, so its module and handles are used too.
export const pdfium = (await PDFiumModule({})) as Pdfium;
pdfium._FPDF_InitLibrary();
export const library = new PDFiumLibrary(pdfium);

export function handleOf(wrapper: PDFiumDocument | PDFiumPage): number {
  const { pageIdx, documentIdx } = wrapper as unknown as { pageIdx?: number; documentIdx: number };
  return pageIdx ?? documentIdx;
}
