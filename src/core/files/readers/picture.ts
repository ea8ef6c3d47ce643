import sharp, { type Sharp } from 'sharp';
import type { Page, Picture, Reading, Upload } from '../file.ts';
import { MOST_OPENING_PAGES, remarkOf } from './pages.ts';
import { damaged, orDamaged, tooComplex } from './refusals.ts';

// Each picture is read once, so a cache would only hold on to memory.
sharp.cache(false);

/** In pixels. Model APIs scale down anything longer. */
export const LONGEST_SIDE = 1568;
const TARGET_BYTES = 300_000;
const JPEG_QUALITIES = [80, 65, 50, 35, 20];
const MOST_MEGAPIXELS = 130;
/** Decoding HEIC takes about 15 MB a megapixel, and a worker has 850 MB. A phone's largest usual photo has 50. */
const MOST_HEIC_MEGAPIXELS = 52;

/** A phone's screen is up to 2.4 times as long as it is wide, and stays one picture. */
const LONGEST_UNTILED_RATIO = 2.5;
/** Text stays legible when it is scaled down this far. */
const LEGIBLE_SCALE = 0.75;
const WIDEST_TILE = 1200;
/** Several lines of text, so that a line that one tile cuts is whole in the next. */
const TILE_OVERLAP = 100;
const MOST_TILES = 40;

/** How a JPEG or PNG file ends, and what starts its blocks of EXIF, XMP, IPTC, comments or further frames. */
const MARKERS: Record<string, { end: string; metadata: string[] }> = {
  'image/jpeg': { end: '\xff\xd9', metadata: ['\xff\xe1', '\xff\xeb', '\xff\xed', '\xff\xfe'] },
  'image/png': { end: 'IEND\xae\x42\x60\x82', metadata: ['eXIf', 'tEXt', 'zTXt', 'iTXt', 'caBX', 'acTL'] },
};

interface Size {
  width: number;
  height: number;
}

interface Tile extends Size {
  left: number;
  top: number;
}

/** `size` is that of the upright picture. */
interface Source {
  image: Sharp;
  size: Size;
  frames: number;
  /** Whether it is in plain colours or greys, with nothing transparent. */
  isPlain: boolean;
}

export function readPicture(upload: Upload, mediaType: string): Promise<Pick<Reading, 'pages' | 'opening' | 'remark'>> {
  return orDamaged(upload.name, async () => {
    const isHeic = mediaType.startsWith('image/hei');
    const { image, size, frames, isPlain } = await (isHeic ? openHeic(upload) : open(upload));
    const { scaled, tiles } = layOut(size);
    // This also proves that a picture which is passed on unchanged can be decoded.
    const { data, info } = await image
      .flatten({ background: 'white' })
      .resize({ ...scaled, fit: 'fill' })
      .raw()
      .toBuffer({ resolveWithObject: true });
    const fits = Math.max(size.width, size.height) <= LONGEST_SIDE && upload.bytes.length <= TARGET_BYTES;
    if (fits && isPlain && isBare(upload.bytes, mediaType)) {
      return { pages: [{ text: '', picture: { mediaType, bytes: upload.bytes } }], opening: 1, remark: null };
    }
    const isPhoto = isHeic || mediaType === 'image/jpeg';
    const raw = { ...scaled, channels: info.channels };
    const pages = await Promise.all(
      tiles.map(async (tile): Promise<Page> => {
        return { text: '', picture: await encode(sharp(data, { raw }).extract(tile), isPhoto) };
      }),
    );
    const direction = size.height > size.width ? 'top to bottom' : 'left to right';
    const remark = remarkOf(
      tiles.length > 1 && `It is a long picture, cut into ${tiles.length} overlapping pages from ${direction}.`,
      frames > 1 && `Only the first of its ${frames} frames or pages is shown.`,
    );
    return { pages, opening: Math.min(pages.length, MOST_OPENING_PAGES), remark };
  });
}

async function open({ name, bytes }: Upload): Promise<Source> {
  // Cameras write JPEG files that draw harmless warnings. `checkPixels` replaces sharp's own limit.
  const image = sharp(bytes, { autoOrient: true, failOn: 'error', limitInputPixels: false });
  const { autoOrient: size, pages = 1, hasAlpha, space, format } = await image.metadata();
  checkPixels(name, size, MOST_MEGAPIXELS);
  if (format === 'jpeg' && isZeroFilled(bytes)) throw damaged(name);
  return { image, size, frames: pages, isPlain: !hasAlpha && (space === 'srgb' || space === 'b-w') };
}

/** sharp's builds have no decoder for HEIC. This one turns the picture upright itself. */
async function openHeic({ name, bytes }: Upload): Promise<Source> {
  const { default: heic } = await import('heic-decode');
  const frames = await heic.all({ buffer: bytes });
  try {
    const [first] = frames;
    if (!first) throw damaged(name);
    checkPixels(name, first, MOST_HEIC_MEGAPIXELS);
    const { data, ...size } = await first.decode();
    return { image: sharp(data, { raw: { ...size, channels: 4 } }), size, frames: frames.length, isPlain: false };
  } finally {
    frames.dispose();
  }
}

function checkPixels(name: string, { width, height }: Size, mostMegapixels: number): void {
  if (width * height <= mostMegapixels * 1e6) return;
  throw tooComplex(name, `has over ${mostMegapixels} megapixels. Send a smaller copy.`);
}

/** A download that broke off can leave zeros in place of the rest, which a JPEG decoder takes for picture data. */
function isZeroFilled(jpeg: Buffer): boolean {
  const end = jpeg.findLastIndex((byte) => byte !== 0) + 1;
  return jpeg.length - end > 1000 && jpeg.readUInt16BE(end - 2) !== 0xffd9;
}

/**
 * Whether it is a JPEG or PNG file with nothing but the picture. sharp does not report a JPEG's comments or what
 * follows the pixels, so the bytes are searched. A false match only costs encoding the picture anew.
 */
function isBare(bytes: Buffer, mediaType: string): mediaType is Picture['mediaType'] {
  const markers = MARKERS[mediaType];
  if (!markers || markers.metadata.some((marker) => bytes.includes(marker, 0, 'latin1'))) return false;
  return bytes.indexOf(markers.end, 0, 'latin1') === bytes.length - markers.end.length;
}

/** The size to scale a picture to, and the tiles that cover it at that size: one, unless it is long and narrow. */
export function layOut({ width, height }: Size): { scaled: Size; tiles: Tile[] } {
  const [long, short] = [Math.max(width, height), Math.min(width, height)];
  const isTiled = long / short > LONGEST_UNTILED_RATIO && LONGEST_SIDE / long < LEGIBLE_SCALE;
  const step = LONGEST_SIDE - TILE_OVERLAP;
  const longest = isTiled ? MOST_TILES * step + TILE_OVERLAP : LONGEST_SIDE;
  const scale = Math.min(1, longest / long, isTiled ? WIDEST_TILE / short : 1);
  const scaleSide = (side: number): number => Math.max(1, Math.round(side * scale));

  const [length, breadth] = [scaleSide(long), scaleSide(short)];
  const count = Math.max(1, Math.ceil((length - TILE_OVERLAP) / step));
  const tileLength = Math.ceil((length + (count - 1) * TILE_OVERLAP) / count);
  const tiles = Array.from({ length: count }, (_, index): Tile => {
    const start = Math.min(index * Math.max(0, tileLength - TILE_OVERLAP), length - tileLength);
    return height > width
      ? { left: 0, top: start, width: breadth, height: tileLength }
      : { left: start, top: 0, width: tileLength, height: breadth };
  });
  return { scaled: { width: scaleSide(width), height: scaleSide(height) }, tiles };
}

/** PNG keeps text sharp, so it is used where it is small. A photo never is, and is not worth the time to try. */
export async function encode(image: Sharp, isPhoto: boolean): Promise<Picture> {
  const png = isPhoto ? null : await image.png().toBuffer();
  if (png && png.length <= TARGET_BYTES) return { mediaType: 'image/png', bytes: png };
  let bytes: Buffer = Buffer.alloc(0);
  for (const quality of JPEG_QUALITIES) {
    bytes = await image.jpeg({ quality }).toBuffer();
    if (bytes.length <= TARGET_BYTES) break;
  }
  return { mediaType: 'image/jpeg', bytes };
}
