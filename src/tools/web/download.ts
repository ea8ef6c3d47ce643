import { MIMEType } from 'node:util';
import { fetch, type Response } from 'undici';
import { codeOf, HangoError } from '../../common/errors.ts';
import { truncate } from '../../common/text.ts';
import { dispatcherFor } from './guard.ts';

/** Counted after decompression. */
const MOST_BYTES = 3_000_000;
const MOST_REDIRECTS = 5;
const TIMEOUT_MS = 20_000;
const REDIRECTS = [301, 302, 303, 307, 308];
const HEADERS = {
  'user-agent': 'Mozilla/5.0 (compatible; hango)',
  accept: 'text/html, text/markdown, text/plain, application/json, */*;q=0.1',
};
const HTML = /^(text\/html|application\/xhtml\+xml)$/;
const TEXT = /^text\/|^application\/(.+\+)?(json|xml)$/;

export interface Page {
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
export async function download(url: URL, allowed: readonly string[], signal: AbortSignal): Promise<Page> {
  const over = new AbortController();
  const timer = setTimeout(() => over.abort(), TIMEOUT_MS);
  try {
    return await read(await follow(url, allowed, AbortSignal.any([signal, over.signal])));
  } catch (error) {
    signal.throwIfAborted();
    if (over.signal.aborted) throw unreadable(`The page did not arrive within ${TIMEOUT_MS / 1000} seconds.`);
    const cause = error instanceof Error ? (error.cause ?? error) : error;
    if (cause instanceof HangoError) throw cause;
    throw unreadable(`The page could not be fetched (${codeOf(cause) ?? 'unreadable response'}). Check the URL.`);
  } finally {
    clearTimeout(timer);
    // Hangs up on every body that was not read to its end.
    over.abort();
  }
}

async function follow(first: URL, allowed: readonly string[], signal: AbortSignal): Promise<Response> {
  let url = first;
  for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
    const dispatcher = dispatcherFor(url, allowed);
    const response = await fetch(url, { dispatcher, signal, headers: HEADERS, redirect: 'manual' });
    const location = response.headers.get('location');
    if (!location || !REDIRECTS.includes(response.status)) return response;
    url = new URL(location, url);
  }
  throw unreadable(`The page redirects more than ${MOST_REDIRECTS} times. Try another source.`);
}

async function read({ ok, status, headers, body, url }: Response): Promise<Page> {
  if (!ok) throw unreadable(`The site answered HTTP ${status}. Check the URL, or try another source.`);
  const { essence, params } = new MIMEType(headers.get('content-type')?.split(',')[0] || 'text/plain');
  const isHtml = HTML.test(essence);
  if (!isHtml && !TEXT.test(essence))
    throw unreadable(`That is a file of type ${truncate(essence, 80)}. Only HTML, text and JSON can be read.`);
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of (body ?? []) as AsyncIterable<Uint8Array>) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > MOST_BYTES) break;
  }
  const bytes = Buffer.concat(chunks, Math.min(size, MOST_BYTES));
  const charset = params.get('charset') ?? (isHtml ? declaredCharset(bytes) : undefined);
  return { url, text: decode(bytes, charset), isHtml, cut: size > MOST_BYTES };
}

function declaredCharset(html: Buffer): string | undefined {
  return /<meta[^>]+charset=["']?([\w-]+)/i.exec(html.toString('latin1', 0, 2048))?.[1];
}

function decode(bytes: Buffer, charset: string | undefined): string {
  try {
    return new TextDecoder(charset).decode(bytes);
  } catch {
    // The page names a charset that does not exist.
    return bytes.toString();
  }
}
