import { Agent, type Dispatcher, request } from 'undici';

export interface Address {
  url: URL;
  headers: Record<string, string>;
}

/** The version that the SDK's types describe. */
const ANTHROPIC_VERSION = '2026-10-21';
/** Spares the next message of a conversation its TLS handshake. */
const KEEP_ALIVE_MS = 60_000;

const dispatcher = new Agent({ keepAliveTimeout: KEEP_ALIVE_MS });

export function anthropicAddress(baseUrl: string, apiKey: string): Address {
  const headers = { authorization: `Bearer ${apiKey}`, 'anthropic-version': ANTHROPIC_VERSION };
  return { url: new URL(`${baseUrl.replace(/\/+$/, '')}/v1/messages`), headers };
}

/** Posts to a model API, which may say nothing for `silenceMs` at a time. The caller reads the response's body. */
export function postJson(
  { url, headers: own }: Address,
  body: string,
  silenceMs: number,
  signal: AbortSignal,
): Promise<Dispatcher.ResponseData> {
  const headers = { ...own, 'content-type': 'application/json', 'user-agent': 'hango' };
  const timeouts = { headersTimeout: silenceMs, bodyTimeout: silenceMs };
  return request(url, { method: 'POST', headers, body, dispatcher, signal, ...timeouts });
}
