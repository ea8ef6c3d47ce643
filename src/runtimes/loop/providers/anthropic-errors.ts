import { z } from 'zod';
import type { Failure } from '../../../common/errors.ts';
import { clean, truncate } from '../../../common/text.ts';
import { type Mishap, unavailable } from '../provider.ts';
import type { Omissions } from './anthropic-request.ts';

export interface ApiError {
  status: number;
  /** The error's type, code and message in one text, for matching. */
  clues: string;
  message: string;
  retryAfterMs: number;
}

export const NOT_CONFIGURED: Failure = {
  code: 'provider_not_configured',
  message:
    'No Anthropic API key is set. Create one at https://platform.claude.com, set ANTHROPIC_API_KEY in .env or the environment, and restart hango.',
};

/** An error inside a stream has no status of its own. */
const STATUS_OF_TYPE = new Map([
  ['invalid_request_error', 400],
  ['authentication_error', 401],
  ['permission_error', 403],
  ['not_found_error', 404],
  ['rate_limit_error', 429],
  ['overloaded_error', 529],
]);

const LONGEST_QUOTE = 300;

const errorBody = z.object({
  error: z.object({
    type: z.string().catch(''),
    message: z.string().catch(''),
    details: z.object({ error_code: z.string() }).optional().catch(undefined),
  }),
});

export function parseApiError(json: string, status?: number, retryAfter?: string | string[]): ApiError {
  const { type, message, details } = errorIn(json);
  return {
    status: status ?? STATUS_OF_TYPE.get(type) ?? 500,
    clues: `${type} ${details?.error_code ?? ''} ${message}`,
    message,
    retryAfterMs: Number(retryAfter) * 1000 || Date.parse(String(retryAfter)) - Date.now() || 0,
  };
}

function errorIn(json: string): z.infer<typeof errorBody>['error'] {
  try {
    return errorBody.parse(JSON.parse(json)).error;
  } catch {
    // A gateway on the way answers with a page of its own.
    return { type: '', message: '' };
  }
}

/** What a request that drew this error may pass without. */
export function repairFor({ status, clues }: ApiError): keyof Omissions | undefined {
  if (status === 400 && /bound to a different conversation|thinking`? block/i.test(clues)) return 'thinking';
  if (status === 413 || (status === 400 && /media|image|pdf/i.test(clues))) return 'earlierMedia';
  return undefined;
}

export function mishapOf(error: ApiError, model: string, apiKey: string): Mishap {
  const { status, clues, retryAfterMs } = error;
  const failure = (code: string, message: string): Mishap => ({ failure: { code, message } });
  if (status === 402 || /billing_(error|required)|spend_limit|credit balance|specified .*usage limits/i.test(clues)) {
    return failure(
      'provider_no_credit',
      'The Anthropic account is out of credit or has reached its spend limit. Add credit or raise the limit at https://platform.claude.com.',
    );
  }
  if (status === 401 || status === 403) {
    return failure(
      'provider_auth_failed',
      `Anthropic did not accept the API key (HTTP ${status}). Set ANTHROPIC_API_KEY to a valid key that may use this model, and restart hango.`,
    );
  }
  if (status === 404) {
    return failure(
      'model_not_found',
      `Anthropic has no model named "${model}". Give the agent a model from GET /v1/models; if the name is right, check ANTHROPIC_BASE_URL.`,
    );
  }
  if (status === 429) return unavailable('is limiting the rate of requests (HTTP 429)', retryAfterMs);
  if (status === 408 || status === 409 || status >= 500)
    return unavailable(`is overloaded or down (HTTP ${status})`, retryAfterMs);
  if (![400, 413, 422].includes(status)) {
    return failure(
      'provider_unavailable',
      `The model provider gave an unexpected answer (HTTP ${status}). Check that ANTHROPIC_BASE_URL names the Anthropic API.`,
    );
  }
  if (/prompt is too long|context (window|limit)/i.test(clues)) {
    return failure('context_too_long', 'The conversation is too long for this model. Start a new session.');
  }
  const reason = truncate(clean(error.message.replaceAll(apiKey, '[key]')), LONGEST_QUOTE) || `HTTP ${status}`;
  return failure('input_refused', `Anthropic refused this input (${reason}). Change or shorten it, and send it again.`);
}
