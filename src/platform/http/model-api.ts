import type { IncomingMessage } from 'node:http';
import type { HttpClient } from './client.ts';

export interface Address {
  url: URL;
  headers: Record<string, string>;
}

/** The version that the SDK's types describe. */
const ANTHROPIC_VERSION = '2026-10-21';

export function anthropicAddress(
  { baseUrl, workspaceId }: { baseUrl: string; workspaceId?: string },
  apiKey: string,
): Address {
  const headers = {
    authorization: `Bearer ${apiKey}`,
    'anthropic-version': ANTHROPIC_VERSION,
    ...(workspaceId && { 'anthropic-workspace-id': workspaceId }),
  };
  return { url: new URL(`${baseUrl.replace(/\/+$/, '')}/v1/messages`), headers };
}

/** Posts to a model API, which may say nothing for `silenceMs` at a time. The caller reads the response. */
export function postJson(
  http: HttpClient,
  { url, headers }: Address,
  body: string,
  silenceMs: number,
  signal: AbortSignal,
): Promise<IncomingMessage> {
  return http.request(url, { headers: { ...headers, 'content-type': 'application/json' }, body, silenceMs, signal });
}
