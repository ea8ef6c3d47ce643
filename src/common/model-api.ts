import type { IncomingMessage } from 'node:http';
import type { Failure } from './errors.ts';
import type { HttpClient } from './http-client.ts';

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

/** For the `error_code` of a 400 from Anthropic that no change to the input would mend. */
export function accountRefusal(errorCode: string): Failure | undefined {
  if (!/^(inference_geo|cmek|claude_code|(parent_)?organization|workspace)_\w+$/.test(errorCode)) return undefined;
  return {
    code: 'provider_account_refused',
    message: `Anthropic refuses requests because of the account's state or settings (${errorCode}). The operator must mend that in the account, or ask Anthropic's support.`,
  };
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
