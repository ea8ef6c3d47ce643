import type { IncomingHttpHeaders } from 'node:http';
import { z } from 'zod';
import { accountRefusal } from '../../../common/model-api.ts';
import { clean, truncate } from '../../../common/text.ts';
import { type Mishap, unavailable } from '../provider.ts';

export interface ApiError {
  status: number;
  /** The error's type, code and message in one text, for matching. */
  clues: string;
  message: string;
  /** Anthropic's name for the exact cause, or empty. */
  errorCode: string;
  /** Undefined when the server forbids another try. */
  retryAfterMs: number | undefined;
}

/** How failures name a provider and its remedies. */
export interface Vendor {
  name: string;
  account: string;
  /** Where credit is added. */
  billing: string;
  /** What the base URL should name. */
  api: string;
  /** How the names of its settings start. */
  settings: string;
}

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

const NO_CREDIT =
  /billing_(error|required|hard_limit)|spend_limit|credit balance|specified .*usage limits|insufficient_quota/i;
const TOO_LONG = /prompt is too long|context[ _](window|limit|length|size)/i;

const errorFields = z.object({
  type: z.string().catch(''),
  message: z.string().catch(''),
  /** A word at OpenAI, and a status at OpenRouter and llama.cpp. */
  code: z.union([z.string(), z.number()]).catch(''),
  details: z.object({ error_code: z.string() }).optional().catch(undefined),
  /** OpenRouter's own message says only that the model's host failed. This is what the host said. */
  metadata: z.object({ raw: z.unknown() }).optional().catch(undefined),
});

const errorBody = z.object({
  error: z.preprocess((error) => (typeof error === 'string' ? { message: error } : error), errorFields),
});

export function parseApiError(json: string, status?: number, headers: IncomingHttpHeaders = {}): ApiError {
  const error = errorIn(json);
  const { type = '', message = '', code = '', details, metadata } = error ?? {};
  const errorCode = details?.error_code ?? '';
  const raw = metadata?.raw ?? '';
  const cause = typeof raw === 'string' ? raw : JSON.stringify(raw);
  const own = typeof code === 'number' && code >= 400 ? code : (STATUS_OF_TYPE.get(type) ?? 500);
  return {
    status: status === undefined || (status === 200 && error) ? own : status,
    clues: `${type} ${code} ${errorCode} ${message} ${cause}`,
    message: cause ? `${message}: ${errorIn(cause)?.message || cause}` : message,
    errorCode,
    retryAfterMs: headers['x-should-retry'] === 'false' ? undefined : waitOf(headers),
  };
}

function waitOf({ 'retry-after-ms': ms, 'retry-after': after }: IncomingHttpHeaders): number {
  return Number(ms) || Number(after) * 1000 || Date.parse(String(after)) - Date.now() || 0;
}

function errorIn(json: string): z.infer<typeof errorFields> | undefined {
  try {
    return errorBody.parse(JSON.parse(json)).error;
  } catch {
    // A gateway on the way answers with a page of its own.
    return undefined;
  }
}

/** Whether the request may pass with fewer attachments. */
export function isAboutMedia({ status, clues }: ApiError): boolean {
  return status === 413 || (status === 400 && /media|image|pdf|\bfile\b/i.test(clues));
}

export function mishapOf(error: ApiError, model: string, vendor: Vendor, apiKey: string | undefined): Mishap {
  const { status, clues, retryAfterMs } = error;
  const { name, account, billing, api, settings } = vendor;
  const failure = (code: string, message: string): Mishap => ({ failure: { code, message } });
  if (status === 402 || NO_CREDIT.test(clues)) {
    return failure(
      'provider_no_credit',
      `${account} is out of credit or has reached its spend limit. Add credit or raise the limit ${billing}.`,
    );
  }
  if (status === 400 && /anthropic-workspace-id/i.test(clues)) {
    return failure(
      'provider_auth_failed',
      `${name} needs to know the API key's workspace. Set ANTHROPIC_WORKSPACE_ID to the id of one that the key may use, and restart hango.`,
    );
  }
  const refusal = status === 400 && accountRefusal(error.errorCode);
  if (refusal) return { failure: refusal };
  // OpenRouter's moderation answers 403 too.
  const isFlagged = status === 403 && /flagged/i.test(clues);
  if (status === 401 || (status === 403 && !isFlagged)) {
    return failure(
      'provider_auth_failed',
      `${name} did not accept the API key (HTTP ${status}). Set ${settings}_API_KEY to a valid key that may use this model, and restart hango.`,
    );
  }
  if (status === 404 || /model_not_found|not a valid model/i.test(clues)) {
    return failure(
      'model_not_found',
      `${name} has no model named "${model}". Give the agent a model from GET /v1/models; if the name is right, check ${settings}_BASE_URL.`,
    );
  }
  if (status === 429) return { ...unavailable('is limiting the rate of requests (HTTP 429)'), retryAfterMs };
  if (status === 408 || status === 409 || status >= 500)
    return { ...unavailable(`is overloaded or down (HTTP ${status})`), retryAfterMs };
  if (![400, 403, 413, 422].includes(status)) {
    return failure(
      'provider_unavailable',
      `The model provider gave an unexpected answer (HTTP ${status}). Check that ${settings}_BASE_URL names ${api}.`,
    );
  }
  if (TOO_LONG.test(clues)) {
    return failure('context_too_long', 'The conversation is too long for this model. Start a new session.');
  }
  const quote = apiKey ? error.message.replaceAll(apiKey, '[key]') : error.message;
  const reason = truncate(clean(quote), LONGEST_QUOTE) || `HTTP ${status}`;
  return failure('input_refused', `${name} refused this input (${reason}). Change or shorten it, and send it again.`);
}
