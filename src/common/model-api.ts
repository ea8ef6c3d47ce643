import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import type { Failure } from './errors.ts';

export interface Address {
  url: URL;
  headers: Record<string, string>;
}

/** The version that the SDK's types describe. */
const ANTHROPIC_VERSION = '2026-10-21';
/** Spares the next message of a conversation its TLS handshake. */
const KEEP_ALIVE_MS = 60_000;

const POOLING = { keepAlive: true, timeout: KEEP_ALIVE_MS };
const agents = { http: new http.Agent(POOLING), https: new https.Agent(POOLING) };

/** The `code` of the error when a model API has said nothing for too long. */
export const SILENT = 'SILENT';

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

/** For the `error_code` of a 400 from Anthropic that no change to the input would mend. */
export function accountRefusal(errorCode: string): Failure | undefined {
  if (!/^(inference_geo|cmek|claude_code|(parent_)?organization|workspace)_\w+$/.test(errorCode)) return undefined;
  return {
    code: 'provider_account_refused',
    message: `Anthropic refuses requests because of the account's state or settings (${errorCode}). The operator must mend that in the account, or ask Anthropic's support.`,
  };
}

/**
 * Posts to a model API, which may say nothing for `silenceMs` at a time. The caller reads the response. This is the
 * one request that every hango makes, and Node's own client holds 30 MB less than `fetch` or undici.
 */
export function postJson(
  { url, headers: own }: Address,
  body: string,
  silenceMs: number,
  signal: AbortSignal,
): Promise<IncomingMessage> {
  const headers = { ...own, 'content-type': 'application/json', 'user-agent': 'hango' };
  const [client, agent] = url.protocol === 'https:' ? [https, agents.https] : [http, agents.http];
  return new Promise((resolve, reject) => {
    let response: IncomingMessage | undefined;
    const request = client.request(url, { method: 'POST', headers, agent, signal }, (started) =>
      resolve((response = started)),
    );
    request.setTimeout(silenceMs, () =>
      (response ?? request).destroy(Object.assign(new Error('silent'), { code: SILENT })),
    );
    request.on('error', reject).end(body);
  });
}
