import { once } from 'node:events';
import { createServer, type OutgoingHttpHeaders } from 'node:http';
import type { AddressInfo } from 'node:net';
import { brotliCompressSync, deflateSync, gzipSync } from 'node:zlib';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { download } from '../../../src/features/web/download.ts';
import { parseConfig } from '../../../src/platform/config/config.ts';

const TEXT = '“café” €5';
const WINDOWS_1252 = '\x93caf\xe9\x94 \x805';
const UTF_8 = Buffer.from(TEXT).toString('latin1');
const UTF_16 = Buffer.from(`\ufeff${TEXT}`, 'utf16le');

let page: [OutgoingHttpHeaders, Buffer];
const site = createServer((request, response) => {
  if (request.url === '/moved') response.writeHead(302, { location: Buffer.from('/café').toString('latin1') }).end();
  else response.writeHead(200, page[0]).end(page[1]);
});
beforeAll(() => once(site.listen(0, '127.0.0.1'), 'listening'));
afterAll(() => site.close().closeAllConnections());

/** A string stands for its bytes, one a character. */
function read(headers: OutgoingHttpHeaders, body: string | Buffer, path = '/') {
  page = [headers, typeof body === 'string' ? Buffer.from(body, 'latin1') : body];
  const host = `127.0.0.1:${(site.address() as AddressInfo).port}`;
  const config = parseConfig({ HANGO_WEB_FETCH_ALLOW: host });
  return download(new URL(`http://${host}${path}`), config, new AbortController().signal);
}

test.each([
  ['Windows-1252', 'text/html; charset=windows-1252', WINDOWS_1252],
  ['Windows-1252 called Latin-1', 'text/plain; charset="ISO-8859-1"', WINDOWS_1252],
  ['Windows-1252 called ASCII', 'text/markdown; charset=us-ascii', WINDOWS_1252],
  ['a meta charset', 'text/html', `<META CHARSET = cp1252>${WINDOWS_1252}`],
  [
    'a late pragma',
    'text/html',
    `${' '.repeat(5000)}<meta content="text/html; charset=latin1" http-equiv=content-type>${WINDOWS_1252}`,
  ],
  ['a meta tag behind an unknown header', 'text/html; charset=none', `<meta charset=latin1>${WINDOWS_1252}`],
  ['an XML declaration', 'application/rss+xml', `<?xml version="1.0" encoding="ISO-8859-1"?><a>${WINDOWS_1252}</a>`],
  ['a header over a meta tag', 'text/html; charset=utf-8', `<meta charset=latin1>${UTF_8}`],
  ['a byte order mark over a header', 'text/html; charset=latin1', `\xef\xbb\xbf${UTF_8}`],
  ['UTF-16LE', 'text/plain', UTF_16],
  ['UTF-16BE', 'text/html', Buffer.from(UTF_16).swap16()],
  ['UTF-8 called UTF-16 in a meta tag', 'text/html', `<meta charset=utf-16>${UTF_8}`],
  ['a meta tag in a comment', 'text/html', `<!-- <meta charset=latin1> --><meta charset=utf-8>${UTF_8}`],
  ['a meta tag quoted in JSON', 'application/json', `["<meta charset=latin1>", "${UTF_8}"]`],
  ['undeclared UTF-8', 'text/html', UTF_8],
])('a page with %s keeps its text', async (_, type, body) => {
  const { text } = await read({ 'content-type': type }, body);
  expect(text).toContain(TEXT);
  expect(text).not.toContain('\ufeff');
});

test.each([
  ['shift_jis', '\x93\xfa\x96\x7b\x87\x40', '日本①'],
  ['gb2312', '\xd6\xd0\x80\x95\x32\x82\x36', '中€𠀀'],
  ['euc-kr', '\xc7\xd1\x8c\x63', '한똠'],
  ['windows-1258', 'Vi\xea\xf2t \xfe', 'Viê\u0323t ₫'],
])('so does a page in %s', async (charset, body, text) => {
  expect(await read({ 'content-type': `text/html; charset=${charset}` }, body)).toMatchObject({ text });
});

test.each([
  ['gzip', gzipSync(TEXT).subarray(0, -8)],
  ['br', brotliCompressSync(TEXT)],
  ['deflate', deflateSync(TEXT)],
])('a page compressed with %s is read', async (coding, body) => {
  expect(await read({ 'content-encoding': coding }, body)).toMatchObject({ text: TEXT });
});

test('a page whose compression is broken is refused', async () => {
  await expect(read({ 'content-encoding': 'gzip' }, 'not gzip')).rejects.toThrow('Z_DATA_ERROR');
});

test('a redirect may spell its address in UTF-8', async () => {
  expect((await read({}, 'here', '/moved')).url).toMatch(/\/caf%C3%A9$/);
});
