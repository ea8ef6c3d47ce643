import fc from 'fast-check';
import sharp from 'sharp';
import { expect, test } from 'vitest';
import { contentOf } from '../../../../src/core/files/readers/content.ts';
import { layOut } from '../../../../src/core/files/readers/picture.ts';
import read from '../../../../src/core/files/readers/read.worker.ts';
import { PNG } from '../../../support/files.ts';
import { HEIC, photo } from '../../../support/sample-files.ts';

const filled = (width: number, height: number, background = 'red') =>
  sharp({ create: { width, height, channels: 4, background } });

async function shown(bytes: Buffer) {
  const { pages } = await read({ name: 'picture', bytes });
  expect(pages).toHaveLength(1);
  return pages[0].picture!.bytes;
}

/** Each of red, green and blue as 0 or 1. */
async function colourAt(picture: Buffer, left: number, top: number) {
  const pixel = await sharp(picture).extract({ left, top, width: 1, height: 1 }).raw().toBuffer();
  return [...pixel].map((value) => Math.round(value / 255));
}

test('a large photo is scaled down, and loses its position', async () => {
  const original = await photo(2000, 1500);
  expect((await sharp(original).metadata()).exif).toBeDefined();
  const bytes = await shown(original);
  const { width, height, exif } = await sharp(bytes).metadata();
  expect([width, height, exif]).toEqual([1568, 1176, undefined]);
  expect(bytes.length).toBeLessThanOrEqual(300_000);
});

test('a JPEG and a HEIC that were taken sideways are turned upright', async () => {
  const sideways = filled(160, 240).extend({ right: 160, background: 'blue' }).withMetadata({ orientation: 6 });
  for (const original of [await sideways.jpeg().toBuffer(), HEIC]) {
    const bytes = await shown(original);
    const { width, height, exif } = await sharp(bytes).metadata();
    expect([width, height, exif]).toEqual([240, 320, undefined]);
    expect(await colourAt(bytes, 230, 10)).toEqual([1, 0, 0]);
    expect(await colourAt(bytes, 10, 310)).toEqual([0, 0, 1]);
  }
});

test('a small picture keeps its own bytes, unless something is hidden in them', async () => {
  const jpeg = await filled(8, 8).jpeg({ quality: 99 }).toBuffer();
  expect(await shown(PNG)).toEqual(PNG);
  expect(await shown(jpeg)).toEqual(jpeg);
  const comment = Buffer.from('\xff\xfe\x00\x08secret', 'latin1');
  for (const parts of [
    [jpeg.subarray(0, 2), comment, jpeg.subarray(2)],
    [jpeg, comment.subarray(4)],
    [PNG, comment],
  ]) {
    expect((await shown(Buffer.concat(parts))).includes('secret')).toBe(false);
  }
});

test.each(['png', 'gif', 'webp', 'avif', 'tiff'] as const)(
  'what is transparent in a %s becomes white',
  async (format) => {
    const original = await filled(16, 16, '#0000')
      .toFormat(format, format === 'tiff' ? { compression: 'lzw' } : {})
      .toBuffer();
    expect(await colourAt(await shown(original), 1, 1)).toEqual([1, 1, 1]);
  },
);

test('a long screenshot is cut into tiles at its own scale', async () => {
  const bytes = await filled(300, 4000).extend({ bottom: 200, background: 'blue' }).png().toBuffer();
  const { pages, opening, remark } = await read({ name: 'chat.png', bytes });
  expect([pages.length, opening]).toEqual([3, 3]);
  expect(remark).toContain('top to bottom');
  expect(await colourAt(pages[2].picture!.bytes, 299, 1400)).toEqual([0, 0, 1]);
  expect(layOut({ width: 1290, height: 2796 }).tiles).toHaveLength(1);
  expect(await contentOf({ name: 'chat.png', bytes })).toEqual({
    text: '',
    remark: expect.stringContaining('picture'),
  });
});

test('tiles are few and small, and cover the picture with an overlap', () => {
  const side = fc.oneof(fc.integer({ min: 1, max: 5000 }), fc.integer({ min: 1, max: 200_000 }));
  const property = fc.property(side, side, (width, height) => {
    const { scaled, tiles } = layOut({ width, height });
    const last = tiles.at(-1)!;
    expect(tiles.length).toBeLessThanOrEqual(40);
    expect(Math.max(...tiles.flatMap((tile) => [tile.width, tile.height]))).toBeLessThanOrEqual(1568);
    expect(tiles[0]).toMatchObject({ left: 0, top: 0 });
    expect({ width: last.left + last.width, height: last.top + last.height }).toEqual(scaled);
    const starts = tiles.map(({ left, top }) => left + top);
    const longestStep = Math.max(last.width, last.height) - 100;
    expect(starts.slice(1).filter((start, index) => start - starts[index] > longestStep)).toEqual([]);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test('a picture that is cut short or filled up with zeros is damaged', async () => {
  const start = (await photo(400, 300)).subarray(0, 3000);
  const zeros = Buffer.alloc(100_000);
  const cut = [start, PNG.subarray(0, 50), HEIC.subarray(0, 600)];
  for (const bytes of [...cut, Buffer.concat([start, zeros]), Buffer.concat([start.subarray(0, 4), zeros])]) {
    await expect(read({ name: 'photo', bytes })).rejects.toMatchObject({ code: 'file_damaged' });
  }
});

test('a HEIC that would not fit in memory is refused by its stated size', async () => {
  const bytes = Buffer.from(HEIC);
  const size = bytes.indexOf('ispe') + 8;
  bytes.writeUInt32BE(8400, size);
  bytes.writeUInt32BE(6300, size + 4);
  await expect(read({ name: 'photo', bytes })).rejects.toMatchObject({
    code: 'file_too_complex',
    message: expect.stringContaining('over 52 megapixels'),
  });
});
