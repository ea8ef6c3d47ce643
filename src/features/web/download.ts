import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { pipeline, type Readable, type Transform } from 'node:stream';
import { MIMEType } from 'node:util';
import zlib from 'node:zlib';
import { decodeBuffer } from 'encoding-sniffer';
import type { Config } from '../../platform/config/config.ts';
import { codeOf, HangoError } from '../../platform/errors.ts';
import { httpClient } from '../../platform/http/client.ts';
import { addressesFor } from './guard.ts';

/** Counted after decompression. */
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
/** An error does not count as outside text, so it must not repeat whatever a site calls its type. */
const KNOWN_TYPE = /^(image|audio|video|application\/(pdf|zip))\b/;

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

/** Every failure but the abort of `signal` is a `HangoError`. */
export async function download(url: URL, config: Config, signal: AbortSignal): Promise<WebPage> {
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

async function follow(first: URL, { env, web }: Config, signal: AbortSignal): Promise<WebPage> {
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

async function read(response: IncomingMessage, url: URL): Promise<WebPage> {
  const { statusCode: status = 0, headers } = response;
  if (status >= 300) throw unreadable(`The site answered HTTP ${status}. Check the URL, or try another source.`);
  const { essence, params } = new MIMEType(headers['content-type']?.split(',')[0] || 'text/plain');
  const isHtml = HTML.test(essence);
  if (!isHtml && !TEXT.test(essence)) {
    const [known] = KNOWN_TYPE.exec(essence) ?? [];
    const type = known ? `type ${known}` : 'another type';
    throw unreadable(`That is a file of ${type}. Only HTML, text and JSON can be read.`);
  }
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of decompressed(response) as AsyncIterable<Uint8Array>) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > MOST_BYTES) break;
  }
  const bytes = Buffer.concat(chunks, Math.min(size, MOST_BYTES));
  const text = decodeBuffer(bytes, {
    transportLayerEncodingLabel: params.get('charset') ?? undefined,
    maxBytes: declarationBytes(essence),
    defaultEncoding: 'utf-8',
  });
  return { url: url.href.replace(/#.*/, ''), text, isHtml, cut: size > MOST_BYTES };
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
