import { Agent, request } from 'undici';
import { codeOf } from '../../../common/errors.ts';
import type { Config } from '../../../config/config.ts';
import { type ModelCall, type Provider, type Reply, unavailable } from '../provider.ts';
import { type ApiError, mishapOf, NOT_CONFIGURED, parseApiError, repairFor } from './anthropic-errors.ts';
import { buildRequest, type Omissions } from './anthropic-request.ts';
import { MessageReader } from './anthropic-stream.ts';

/** The version that the SDK's types describe. */
const API_VERSION = '2026-10-21';
/** Spares the next message of a conversation its TLS handshake. */
const KEEP_ALIVE_MS = 60_000;

/**
 * Takes only its types from the SDK. The SDK's client always reads `ANTHROPIC_CUSTOM_HEADERS` from the process,
 * and a short call costs 1.9 ms of CPU through it against 0.4 ms this way.
 */
export function createAnthropicProvider(config: Config): Provider {
  const { apiKey, baseUrl } = config.anthropic;
  if (!apiKey) return () => Promise.resolve({ failure: NOT_CONFIGURED });
  const { silenceMs } = config.runs;
  const url = new URL(`${baseUrl.replace(/\/+$/, '')}/v1/messages`);
  const dispatcher = new Agent({ headersTimeout: silenceMs, bodyTimeout: silenceMs, keepAliveTimeout: KEEP_ALIVE_MS });
  const headers = {
    authorization: `Bearer ${apiKey}`,
    'anthropic-version': API_VERSION,
    'content-type': 'application/json',
    'user-agent': 'hango',
  };

  const post = async (call: ModelCall, body: string, reader: MessageReader): Promise<Reply | ApiError> => {
    try {
      const response = await request(url, { method: 'POST', headers, body, dispatcher, signal: call.signal });
      if (response.statusCode === 200) return await reader.read(response.body);
      return parseApiError(await response.body.text(), response.statusCode, response.headers['retry-after']);
    } catch (error) {
      const code = codeOf(error) ?? 'unreadable response';
      const silent = code === 'UND_ERR_HEADERS_TIMEOUT' || code === 'UND_ERR_BODY_TIMEOUT';
      return unavailable(silent ? `said nothing for ${silenceMs / 1000} s` : `could not be reached (${code})`);
    }
  };

  const answer = async (call: ModelCall, omit: Omissions): Promise<Reply> => {
    const { body, binding, holds } = await buildRequest(call, omit);
    const reader = new MessageReader(call, binding);
    const result = await post(call, body, reader);
    const usage = reader.usage();
    if (!('status' in result)) return 'failure' in result ? { ...result, usage } : result;
    const repair = repairFor(result);
    if (repair && holds[repair] && !usage) return answer(call, { ...omit, thinking: true, [repair]: true });
    return { ...mishapOf(result, call.model, apiKey), usage };
  };

  return (call) => answer(call, { thinking: false, earlierMedia: false });
}
