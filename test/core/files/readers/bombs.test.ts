import { constants, crc32, deflateRawSync } from 'node:zlib';
import { zipSync } from 'fflate';
import { expect, test } from 'vitest';
import { readUpload, renderPdfPage } from '../../../../src/core/files/readers/index.ts';
import { PNG } from '../../../support/files.ts';
import { pdfOf } from '../../../support/sample-files.ts';

const caller = { owner: 'sender of bombs' };

/** An archive whose one entry unpacks to 2 GB, and declares `declaredSize`. */
function zipBomb(entry: string, declaredSize: number): Buffer {
  const block = deflateRawSync(Buffer.alloc(1e6, 'Words that repeat unpack quicker than one letter that does. '), {
    finishFlush: constants.Z_FULL_FLUSH,
  });
  const packed = Buffer.concat([...Array(2000).fill(block), deflateRawSync('')]);
  // The packed bytes are stored as they are, and then both of the entry's headers are made to say that they are packed.
  const zip = Buffer.from(zipSync({ [entry]: packed }, { level: 0 }));
  for (const method of [8, zip.lastIndexOf('PK\x01\x02') + 10]) {
    zip.writeUInt16LE(8, method);
    zip.writeUInt32LE(declaredSize, method + 14);
  }
  return zip;
}

function pixelBomb(): Buffer {
  const png = Buffer.from(PNG);
  png.writeUInt32BE(50_000, 16);
  png.writeUInt32BE(50_000, 20);
  png.writeUInt32BE(crc32(png.subarray(12, 29)), 29);
  return png;
}

test.each([
  ['honest.docx', zipBomb('word/document.xml', 2e9), 'unpacks to over 150 MB'],
  ['honest.xlsx', zipBomb('xl/workbook.xml', 2e9), 'unpacks to over 150 MB'],
  // It passes the limit on memory, unless the machine is so busy that it passes the limit on time first.
  ['lying.docx', zipBomb('word/document.xml', 1000), 'takes too much'],
  ['pixels.png', pixelBomb(), 'has over 130 megapixels'],
])(
  '%s is refused, and the next file is read',
  async (name, bytes, cause) => {
    const refusal = { code: 'file_too_complex', status: 413, message: expect.stringContaining(`"${name}" ${cause}`) };
    await expect(readUpload({ name, bytes }, caller)).rejects.toMatchObject(refusal);
    expect(await readUpload({ name: 'note', bytes: Buffer.from('Hello') }, caller)).toMatchObject({
      pages: [{ text: 'Hello' }],
    });
  },
  60_000,
);

test('a worker draws a page of a PDF', async () => {
  const { mediaType, bytes } = await renderPdfPage({ bytes: pdfOf(['One']), page: 1 }, caller);
  expect([mediaType, bytes.toString('latin1', 1, 4)]).toEqual(['image/png', 'PNG']);
});
