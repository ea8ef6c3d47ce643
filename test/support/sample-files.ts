import { createCipheriv } from 'node:crypto';
import { readFileSync } from 'node:fs';

const fixture = (name: string) => readFileSync(new URL(`../../testdata/files/${name}`, import.meta.url));

/** Opens only with the password "secret". */
export const LOCKED_PDF = fixture('locked.pdf');
/** Stored as 320 x 240 with a quarter turn and a GPS position. Upright it is 240 x 320, red above and blue below. */
export const HEIC = fixture('rotated.heic');

/** Bytes that cannot be compressed, and are the same in every run. */
export function noise(length: number): Buffer {
  return createCipheriv('aes-128-ctr', Buffer.alloc(16), Buffer.alloc(16)).update(Buffer.alloc(length));
}

/** A PDF of these objects, which are numbered from 1. The first is its catalog. */
export function pdfOfObjects(objects: (string | Buffer)[]): Buffer {
  const parts = [Buffer.from('%PDF-1.4\n')];
  let offset = parts[0].length;
  let table = `xref\n0 ${objects.length + 1}\n0000000000 65535 f \n`;
  for (const [index, object] of objects.entries()) {
    table += `${String(offset).padStart(10, '0')} 00000 n \n`;
    for (const piece of [`${index + 1} 0 obj\n`, object, '\nendobj\n']) {
      parts.push(typeof piece === 'string' ? Buffer.from(piece, 'latin1') : piece);
      offset += piece.length;
    }
  }
  const trailer = `trailer\n<</Size ${objects.length + 1} /Root 1 0 R>>\nstartxref\n${offset}\n%%EOF\n`;
  return Buffer.concat([...parts, Buffer.from(table + trailer)]);
}

export function pdfStream(content: string | Buffer, entries = ''): Buffer {
  const bytes = typeof content === 'string' ? Buffer.from(content, 'latin1') : content;
  return Buffer.concat([
    Buffer.from(`<<${entries} /Length ${bytes.length}>>\nstream\n`),
    bytes,
    Buffer.from('\nendstream'),
  ]);
}

/** An A4 page for each text, in Latin-1. An empty text gives a page with a drawing, as a scan has no text. */
export function pdfOf(pageTexts: string[], paddingBytes = 0): Buffer {
  const pages = pageTexts.flatMap((text, index) => {
    const lines = text.split('\n').map((line) => `(${line.replace(/[\\()]/g, '\\$&')}) Tj T*`);
    const size = Math.min(11, 600 / lines.length).toFixed(3);
    const content = `BT /F ${size} Tf ${(size * 1.2).toFixed(3)} TL 50 790 Td\n${lines.join('\n')}\nET`;
    return [
      `<</Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Resources <</Font <</F 3 0 R>>>> /Contents ${6 + 2 * index} 0 R>>`,
      pdfStream(text ? content : '1 0 0 rg 100 400 400 300 re f'),
    ];
  });
  return pdfOfObjects([
    '<</Type /Catalog /Pages 2 0 R>>',
    `<</Type /Pages /Count ${pageTexts.length} /Kids [${pageTexts.map((_, index) => `${5 + 2 * index} 0 R`).join(' ')}]>>`,
    '<</Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding>>',
    pdfStream(noise(paddingBytes)),
    ...pages,
  ]);
}

/** A JPEG with a GPS position, and with shapes and grain that make it as large as a photo: 3 MB at 12 megapixels. */
export async function photo(width: number, height: number): Promise<Buffer> {
  const { default: sharp } = await import('sharp');
  const shapes = sharp(noise(64 * 48 * 3), { raw: { width: 64, height: 48, channels: 3 } });
  const pixels = await shapes.resize(width, height, { fit: 'fill' }).raw().toBuffer();
  const grain = noise(width * height);
  for (let index = 0; index < pixels.length; index++) pixels[index] = pixels[index] * 0.9 + grain[(index / 3) | 0] / 14;
  const position = {
    GPSLatitudeRef: 'N',
    GPSLatitude: '21/1 1/1 42/1',
    GPSLongitudeRef: 'E',
    GPSLongitude: '105/1 51/1 8/1',
  };
  return sharp(pixels, { raw: { width, height, channels: 3 } })
    .withExif({ IFD3: position })
    .jpeg({ quality: 88 })
    .toBuffer();
}
