import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import sharp from 'sharp';
import { expect, onTestFinished, test } from 'vitest';
import { writeFile } from '../../../../src/core/files/writers/write.ts';
import { scratchDir } from '../../../support/postgres.ts';

const draw = async (svg) => (await writeFile('a.png', svg)).bytes;
/** Wide and low, so that it has few pixels. */
const strip = (inside) => `<svg viewBox="0 0 400 20">${inside}</svg>`;
const pixelsOf = (png) => sharp(png).greyscale().raw().toBuffer();
const isBlank = async (png) => (await pixelsOf(png)).every((value) => value === 255);

test.each([
  ['<svg viewBox="0 0 20 2">', 1600, 160],
  ['<svg width="100%" height="100%" viewBox="0 0 20 200">', 160, 1600],
  ['<svg xmlns="http://www.w3.org/2000/svg" width="200000" height="20000">', 1600, 160],
  ['<?xml version="1.0"?>\n<!-- a > b -->\n<!DOCTYPE svg>\n<svg width="10cm" height="1cm">', 1600, 160],
])('%s is drawn at %i by %i, on white, with a sharp edge', async (start, width, height) => {
  const png = await draw(`${start}<rect width="50%" height="100%"/></svg>`);
  expect(await sharp(png).metadata()).toMatchObject({ format: 'png', width, height, hasAlpha: false });
  const pixels = await pixelsOf(png);
  const middle = (height / 2) * width + width / 2;
  expect(pixels[middle + 2] - pixels[middle - 2]).toBeGreaterThan(245);
});

test('a code fence, a bare ampersand and an undeclared xlink are forgiven', async () => {
  const svg = strip('<defs><text id="a" y="15">Food & drink &amp; &#233;</text></defs><use xlink:href="#a"/>');
  expect(await isBlank(await draw(`\`\`\`svg\n${svg}\n\`\`\``))).toBe(false);
});

test.each([
  ['a chart of costs', /starts with <svg/],
  ['GIF89a<svg viewBox="0 0 1 1"/>', /starts with <svg/],
  [strip('\n<g>'), /line 2.*tag mismatch.*close every tag/],
  [strip('<text>&nbsp;</text>'), /nbsp.*not defined/],
  ['<svg width="0" height="0"/>', /Give it a viewBox/],
])('%j is refused', async (content, reason) => {
  await expect(draw(content)).rejects.toThrow(reason);
});

test('an SVG reaches no file and no host', async () => {
  const folder = scratchDir();
  const black = '<rect id="a" width="400" height="20"/>';
  const files = {
    'a.svg': `<svg xmlns="http://www.w3.org/2000/svg" width="400" height="20"><pattern id="p" width="1" height="1">${black}</pattern>${black}</svg>`,
    'a.png': await draw(strip(black)),
    'a.css': 'rect { fill: black !important }',
    'a.txt': 'secret',
  };
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content);
  let connections = 0;
  const server = createServer((request, response) => response.end(files[request.url.slice(1)]));
  server.on('connection', () => connections++).listen(0, '127.0.0.1');
  onTestFinished(() => server.close());
  await once(server, 'listening');

  const white = '<rect width="400" height="20" fill="white"/>';
  const include = (attributes) =>
    `<include xmlns="http://www.w3.org/2001/XInclude" ${attributes}><fallback/></include>`;
  const references = (base) => [
    strip(
      `<image width="400" height="20" href="${base}/a.png"/><image width="400" height="20" xlink:href="${base}/a.svg"/>`,
    ),
    strip(`<use href="${base}/a.svg#a"/><rect width="400" height="20" style="fill: url(${base}/a.svg#p) white"/>`),
    strip(`<filter id="f"><feImage href="${base}/a.png"/></filter><g filter="url(#f)">${white}</g>`),
    strip(`<style>@import url("${base}/a.css");</style>${white}`),
    `<?xml-stylesheet type="text/css" href="${base}/a.css"?>${strip(white)}`,
    strip(`${include(`href="${base}/a.svg"`)}<text y="15">${include(`href="${base}/a.txt" parse="text"`)}</text>`),
  ];
  for (const base of [folder, `file://${folder}`, `http://127.0.0.1:${server.address().port}`]) {
    for (const svg of references(base)) expect([svg, await isBlank(await draw(svg))]).toEqual([svg, true]);
    const entity = `<!DOCTYPE svg [<!ENTITY e SYSTEM "${base}/a.txt">]>${strip('<text y="15">&e;</text>')}`;
    await expect(draw(entity)).rejects.toThrow('not defined');
  }
  expect(connections).toBe(0);

  // The same picture is drawn when it is within the SVG, so it was the reference that was refused.
  const within = `<image width="400" height="20" href="data:image/png;base64,${files['a.png'].toString('base64')}"/>`;
  expect(await isBlank(await draw(strip(within)))).toBe(false);
});

test('text is drawn on a machine that has no fonts', () => {
  const config = join(scratchDir(), 'fonts.conf');
  writeFileSync(config, '<fontconfig/>');
  // A box stands in for a missing letter, and is as wide for one letter as for another.
  const script = `
    import sharp from 'sharp';
    import write from './dist/workers/write.worker.js';
    async function widthOf(text, family) {
      const content = '<svg viewBox="0 0 400 30"><text x="9" y="20" ' + family + '>' + text + '</text></svg>';
      const { bytes } = await write({ name: 'a.png', content });
      return (await sharp(bytes).trim().toBuffer({ resolveWithObject: true })).info.width;
    }
    for (const family of ['font-family="Arial"', 'font-family="sans-serif" font-weight="bold"', ''])
      console.log(await widthOf('ỮỮỮỮ', family) / await widthOf('ịịịị', family));`;
  const options = { env: { FONTCONFIG_FILE: config }, encoding: 'utf8' as const };
  const ratios = execFileSync(process.execPath, ['--input-type=module', '-e', script], options).trim().split('\n');
  expect(ratios.map((ratio) => Number(ratio) > 2)).toEqual([true, true, true]);
});
