import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { basename } from 'node:path/posix';
import { unescape } from 'node:querystring';
import { pipeline, type Readable, type Transform } from 'node:stream';
import { MIMEType } from 'node:util';
import zlib from 'node:zlib';
import contentDisposition from 'content-disposition';
import { decodeBuffer } from 'encoding-sniffer';
import { UPLOAD_LIMITS, type Upload } from '../../core/files/file.ts';
import type { Config } from '../../platform/config/config.ts';
import { codeOf, HangoError } from '../../platform/errors.ts';
import { httpClient } from '../../platform/http/client.ts';
import { addressesFor } from './guard.ts';

/** Of a page, counted after decompression. */
const MOST_BYTES = 3_000_000;
const MOST_REDIRECTS = 5;
const TIMEOUT_MS = 20_000;
const REDIRECTS = [301, 302, 303, 307, 308];
const HEADERS = {
  'user-agent': 'Mozilla/5.0 (compatible; hango)',
  accept: 'text/html, text/markdown, text/plain, application/json, */*;q=0.1',
  'accept-encoding': 'gzip, br',
};
/** Like browsers, these take a body whose compression lacks its last bytes. */
const DECOMPRESSORS: [RegExp, () => Transform][] = [
  [/^(x-)?gzip$|^deflate$/i, () => zlib.createUnzip({ finishFlush: zlib.constants.Z_SYNC_FLUSH })],
  [/^br$/i, () => zlib.createBrotliDecompress({ finishFlush: zlib.constants.BROTLI_OPERATION_FLUSH })],
];
const HTML = /^(text\/html|application\/xhtml\+xml)$/;
const TEXT = /^text\/|^application\/(.+\+)?(json|xml)$/;
/** Code can work on these only as files. */
const TABLE = /^text\/(csv|tab-separated-values)$/;

export interface WebPage {
  /** Where the redirects led. */
  url: string;
  text: string;
  isHtml: boolean;
  /** There was more than this. */
  cut: boolean;
}

export function unreadable(message: string): HangoError {
  return new HangoError('page_unreadable', message);
}

/** Anything but a web page or plain text is a file. Every failure but the abort of `signal` is a `HangoError`. */
export async function download(url: URL, config: Config, signal: AbortSignal): Promise<WebPage | Upload> {
  const over = new AbortController();
  const timer = setTimeout(() => over.abort(), TIMEOUT_MS);
  try {
    return await follow(url, config, AbortSignal.any([signal, over.signal]));
  } catch (error) {
    signal.throwIfAborted();
    if (over.signal.aborted) throw unreadable(`The page did not arrive within ${TIMEOUT_MS / 1000} seconds.`);
    if (error instanceof HangoError) throw error;
    const code = codeOf(error) ?? 'unreadable response';
    const remedy = code.startsWith('PROXY_')
      ? "The site may be down, or the operator's proxy may be down or refuse a tunnel to its IP address."
      : 'Check the URL.';
    throw unreadable(`The page could not be fetched (${code}). ${remedy}`);
  } finally {
    clearTimeout(timer);
    // Hangs up on every body that was not read to its end.
    over.abort();
  }
}

async function follow(first: URL, { env, web }: Config, signal: AbortSignal): Promise<WebPage | Upload> {
  const http = httpClient(env);
  // A look-up cannot be cancelled, so the wait for it ends instead.
  const aborted = once(signal, 'abort').then(() => Promise.reject(signal.reason));
  let url = first;
  for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
    const checked = addressesFor(url, web.allowedHosts, http.proxyFor(url) !== undefined);
    const addresses = await Promise.race([checked, aborted]);
    const response = await http.request(url, { addresses, signal, headers: HEADERS });
    const { location } = response.headers;
    if (!location || !REDIRECTS.includes(response.statusCode ?? 0)) return read(response, url);
    // Node reads a header as Latin-1, while browsers take this one for UTF-8.
    url = new URL(Buffer.from(location, 'latin1').toString(), url);
  }
  throw unreadable(`The page redirects more than ${MOST_REDIRECTS} times. Try another source.`);
}

async function read(response: IncomingMessage, url: URL): Promise<WebPage | Upload> {
  const { statusCode: status = 0, headers } = response;
  if (status >= 300) throw unreadable(`The site answered HTTP ${status}. Check the URL, or try another source.`);
  const { essence, params } = new MIMEType(headers['content-type']?.split(',')[0] || 'text/plain');
  const isHtml = HTML.test(essence);
  if (!isHtml && (!TEXT.test(essence) || TABLE.test(essence))) return readFile(response, url);
  const { bytes, cut } = await readBody(response, MOST_BYTES);
  const text = decodeBuffer(bytes, {
    transportLayerEncodingLabel: params.get('charset') ?? undefined,
    maxBytes: declarationBytes(essence),
    defaultEncoding: 'utf-8',
  });
  return { url: url.href.replace(/#.*/, ''), text, isHtml, cut };
}

async function readFile(response: IncomingMessage, url: URL): Promise<Upload> {
  const { totalBytes } = UPLOAD_LIMITS;
  const isTooLarge = Number(response.headers['content-length']) > totalBytes;
  const body = isTooLarge ? undefined : await readBody(response, totalBytes);
  if (!body || body.cut) throw unreadable('That is a file of over 20 MB, which is too large. Try another source.');
  return { name: nameOf(response, url), bytes: body.bytes };
}

function nameOf({ headers }: IncomingMessage, url: URL): string {
  const inPath = unescape(basename(url.pathname)) || url.hostname;
  try {
    return contentDisposition.parse(headers['content-disposition'] ?? 'inline').parameters.filename ?? inPath;
  } catch {
    return inPath;
  }
}

async function readBody(response: IncomingMessage, limit: number): Promise<{ bytes: Buffer; cut: boolean }> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of decompressed(response) as AsyncIterable<Uint8Array>) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > limit) break;
  }
  return { bytes: Buffer.concat(chunks, Math.min(size, limit)), cut: size > limit };
}

/** How far into a document it can declare its encoding. Plain text and JSON have only a byte order mark for that. */
function declarationBytes(type: string): number {
  // Browsers also obey a meta tag that comes later than the standard's 1024 bytes.
  if (HTML.test(type)) return 65_536;
  return type.endsWith('xml') ? 128 : 3;
}

function decompressed(response: IncomingMessage): Readable {
  const coding = response.headers['content-encoding'] ?? '';
  const [, decompressor] = DECOMPRESSORS.find(([names]) => names.test(coding)) ?? [];
  // An error reaches the reader of the last stream.
  return decompressor ? pipeline(response, decompressor(), () => {}) : response;
}
