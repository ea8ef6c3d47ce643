import { readFileSync } from 'node:fs';
import sharp from 'sharp';
import { expect, test } from 'vitest';
import { contentOf } from '../../../../src/core/files/readers/content.ts';
import renderPage from '../../../../src/core/files/readers/pdf-page.worker.ts';
import read from '../../../../src/core/files/readers/read.worker.ts';
import { LOCKED_PDF, pdfOf, pdfOfObjects, pdfStream } from '../../../support/sample-files.ts';

const readPdf = (bytes: Buffer) => read({ name: 'letter.pdf', bytes });

/** `drawn` has the numbers of the pages that come with a picture. */
async function outline(bytes: Buffer) {
  const { isShortPdf, opening, pages } = await readPdf(bytes);
  return { isShortPdf, opening, drawn: pages.flatMap(({ picture }, index) => (picture ? [index + 1] : [])) };
}

test('a short PDF opens whole, with pictures of its scans', async () => {
  const bytes = pdfOf(['Dear parents\n(all of you)', '']);
  expect(await outline(bytes)).toEqual({ isShortPdf: true, opening: 2, drawn: [2] });
  expect((await readPdf(bytes)).pages[0].text).toBe('Dear parents\n(all of you)');
});

test('a PDF of few pages that model APIs would refuse has a picture of each', async () => {
  expect(await outline(pdfOf(['One', 'Two'], 3_000_000))).toEqual({ isShortPdf: false, opening: 2, drawn: [1, 2] });
  const restricted = readFileSync(new URL('../../../../testdata/files/owner-password.pdf', import.meta.url));
  expect(await outline(restricted)).toEqual({ isShortPdf: false, opening: 1, drawn: [1] });
});

test('a long PDF opens with its start, and any page is drawn on demand', async () => {
  const bytes = pdfOf(['One', '', ...Array(9).fill('More'), '']);
  expect(await outline(bytes)).toEqual({ isShortPdf: false, opening: 3, drawn: [2] });
  const picture = sharp((await renderPage({ bytes, page: 12 })).bytes);
  expect(await picture.metadata()).toMatchObject({ width: 1108, height: 1568 });
  expect([...(await picture.extract({ left: 500, top: 500, width: 1, height: 1 }).raw().toBuffer())]).toEqual([
    255, 0, 0,
  ]);
  await expect(renderPage({ bytes, page: 13 })).rejects.toMatchObject({ status: 404 });
});

test('a page with very much text is cut, and code still gets all of it', async () => {
  const lines = Array.from({ length: 300 }, (_, index) => `Line ${index} ${'of small print '.repeat(4)}ends`);
  const bytes = pdfOf([lines.join('\n')]);
  expect((await readPdf(bytes)).pages[0].text).toMatch(/^[^]{13000,14000}\n\[This page is cut here/);
  expect((await contentOf({ name: 'terms.pdf', bytes })).text).toContain(lines.at(-1));
});

test('what was typed into a form is read and drawn', async () => {
  const form = (value: string) =>
    pdfOfObjects([
      '<</Type /Catalog /Pages 2 0 R /AcroForm <</Fields [4 0 R] /NeedAppearances true /DR <</Font <</F 5 0 R>>>>>>>>',
      '<</Type /Pages /Count 1 /Kids [3 0 R]>>',
      '<</Type /Page /Parent 2 0 R /MediaBox [0 0 300 50] /Annots [4 0 R] /Contents 6 0 R>>',
      `<</Type /Annot /Subtype /Widget /FT /Tx /T (allergy) /V (${value}) /F 4 /Rect [10 10 290 40] /DA (/F 12 Tf 0 g)>>`,
      '<</Type /Font /Subtype /Type1 /BaseFont /Helvetica>>',
      pdfStream('0 0 m 300 0 l S'),
    ]);
  expect((await readPdf(form('Peanuts'))).pages[0].text).toBe('Peanuts');
  expect(await renderPage({ bytes: form('Peanuts'), page: 1 })).not.toEqual(
    await renderPage({ bytes: form(''), page: 1 }),
  );
});

test('a PDF is recognised after stray bytes', async () => {
  expect(await readPdf(Buffer.concat([Buffer.from('\r\n'), pdfOf(['One'])]))).toMatchObject({
    pages: [{ text: 'One' }],
  });
});

test.each([
  ['password', LOCKED_PDF, 'file_locked'],
  ['damaged', Buffer.from('%PDF-1.4\nnothing more'), 'file_damaged'],
  ['over 2,000 pages', pdfOf(Array(2001).fill('')), 'file_too_complex'],
])('a refusal gives its true cause: %s', async (cause, bytes, code) => {
  await expect(readPdf(bytes)).rejects.toMatchObject({
    code,
    message: expect.stringMatching(`^"letter.pdf".*${cause}`),
  });
});
