import { createRequire } from 'node:module';
import sharp from 'sharp';
import { messageOf } from '../../../platform/errors.ts';
import { truncate } from '../../../platform/text/text.ts';
import { fitForXml, unwritable, withoutFence } from './content.ts';

const LONG_SIDE = 1600;
/** The condensed faces are about as wide as Arial, for which a model lays its text out. */
const FONTS = ['', '-Bold', '-Oblique', '-BoldOblique'].map((face) => `DejaVuSansCondensed${face}.ttf`);
/** What may come before the root element: a declaration, comments, a stylesheet's address and a document type. */
const PROLOG = /^(?:\s|<\?[^>]*>|<!--(?:(?!-->)[\s\S])*-->|<!DOCTYPE[^[>]*(?:\[[^\]]*\]\s*)?>)*(?=<svg[\s>])/;
const NAMESPACES = { xmlns: 'http://www.w3.org/2000/svg', 'xmlns:xlink': 'http://www.w3.org/1999/xlink' };
/** An ampersand that starts no reference, as in "Food & drink". CDATA is matched too, so that it is left alone. */
const BARE_AMPERSAND = /<!\[CDATA\[[\s\S]*?\]\]>|&(?!#?\w+;)/g;

let fontsLoaded: Promise<void> | undefined;

/**
 * Draws an SVG on white. It is given to librsvg as bytes, without an address of its own, and so librsvg follows no
 * reference in it except to `data:`.
 */
export async function toPng(content: string): Promise<Buffer> {
  const svg = documentOf(content);
  await (fontsLoaded ??= loadFonts());
  try {
    // An SVG is drawn at the size that is asked for, so the size that it declares costs nothing.
    return await sharp(Buffer.from(svg), { limitInputPixels: false })
      .resize(LONG_SIDE, LONG_SIDE, { fit: 'inside' })
      .flatten({ background: 'white' })
      .png()
      .toBuffer();
  } catch (error) {
    const reason = truncate(
      messageOf(error).replace(/^.*(?:corrupt header: |Error domain \d+ code \d+ )/, ''),
      300,
    ).trim();
    throw unwritable(
      `The SVG cannot be drawn (${reason}). Give it a viewBox, close every tag, quote every attribute, and write characters themselves in place of entities such as &nbsp;.`,
    );
  }
}

/** Mends the slips that a browser forgives. The result starts with `<svg`, so sharp takes it for no other format. */
function documentOf(content: string): string {
  const text = fitForXml(withoutFence(content));
  const prolog = PROLOG.exec(text)?.[0];
  if (prolog === undefined)
    throw unwritable('A .png file is drawn from SVG. Give content that starts with <svg viewBox="…">.');
  const rest = text.slice(prolog.length + '<svg'.length);
  const attributes = rest.slice(0, rest.indexOf('>'));
  const missing = Object.entries(NAMESPACES).filter(([name]) => !new RegExp(`\\s${name}\\s*=`).test(attributes));
  const declarations = missing.map(([name, address]) => ` ${name}="${address}"`).join('');
  return `<svg${declarations}${rest.replace(BARE_AMPERSAND, (match) => (match === '&' ? '&amp;' : match))}`;
}

/** A server may have no fonts at all. A font file that sharp has once set text in stays known to the whole process. */
async function loadFonts(): Promise<void> {
  for (const font of FONTS) {
    const fontfile = createRequire(import.meta.url).resolve(`dejavu-fonts-ttf/ttf/${font}`);
    await sharp({ text: { text: 'a', fontfile } })
      .raw()
      .toBuffer();
  }
}
