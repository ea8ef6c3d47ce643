import type { IncomingHttpHeaders } from 'node:http';
import { z } from 'zod';
import { classifyError, isUnrecognised, type ProviderError } from '../../provider-errors.ts';
import { quoteProvider } from '../../redaction.ts';
import { type FailedCall, unavailable } from '../provider.ts';

export interface ApiError extends ProviderError {
  message: string;
  /** The error's type and codes, without its message. */
  codes: string;
  /** Anthropic's name for the exact cause, or empty. */
  errorCode: string;
  /** Undefined when the server forbids another try. */
  retryAfterMs: number | undefined;
}

/** The words with which a failure's message names a provider and its remedies. */
export interface ProviderLabels {
  name: string;
  account: string;
  /** Where credit is added. */
  billing: string;
  /** What the base URL should name. */
  api: string;
  /** The prefix of its settings' names. */
  settings: string;
}

/** An error inside a stream has no HTTP status, so it gets the one that usually goes with its type. */
const STATUS_OF_TYPE = new Map([
  ['invalid_request_error', 400],
  ['BadRequestError', 400],
  ['authentication_error', 401],
  ['permission_error', 403],
  ['not_found_error', 404],
  ['rate_limit_error', 429],
  ['rate_limit_exceeded', 429],
  ['overloaded_error', 529],
]);

/** Bounds the time that matching takes: a server may send the whole request back. */
const LONGEST_MESSAGE = 4000;

const optionalText = z.string().catch('');

/** FastAPI's list of what is wrong with a request. Each entry also has a copy of the input, which is left out. */
const validationErrors = z
  .array(z.object({ loc: z.array(z.union([z.string(), z.number()])).catch([]), msg: z.string() }))
  .transform((list) => list.map(({ loc, msg }) => `${loc.join('.')}: ${msg}`).join('; '));

const errorFields = z.object({
  type: optionalText,
  message: optionalText,
  detail: z.union([z.string(), validationErrors]).catch(''),
  /** A word at OpenAI, and a status at Gemini, OpenRouter, vLLM and llama.cpp. */
  code: z.union([z.string(), z.number()]).catch(''),
  /** Gemini's name for the kind of error. */
  status: optionalText,
  /** An object with `error_code` at Anthropic, and a list of reasons and quotas at Gemini. */
  details: z.unknown().optional(),
  /** OpenRouter's own message says only that the model's host failed. This is what the host said. */
  metadata: z.object({ raw: z.unknown() }).optional().catch(undefined),
});

const anthropicDetails = z.object({ error_code: z.string() });

export function parseApiError(body: string, status?: number, headers: IncomingHttpHeaders = {}): ApiError {
  const error = findError(parseJson(body));
  return {
    // Plain text, as from a proxy, serves as the message. An HTML page or unknown JSON says nothing of use.
    ...(error ?? normalise(errorFields.parse({ message: /^\s*[<{[]/.test(body) ? '' : body }))),
    status: status === undefined || status === 200 ? (error?.status ?? status ?? 500) : status,
    retryAfterMs: headers['x-should-retry'] === 'false' ? undefined : retryAfterMsOf(headers),
  };
}

function retryAfterMsOf({ 'retry-after-ms': ms, 'retry-after': after }: IncomingHttpHeaders): number {
  return Number(ms) || Number(after) * 1000 || Date.parse(String(after)) - Date.now() || 0;
}

type ErrorBody = Omit<ApiError, 'retryAfterMs'>;

/** Undefined for text that is not JSON. */
export function parseJson(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}

/** Servers put an error under `error` or `detail`, at the top level, or in an array. */
function findError(value: unknown): ErrorBody | undefined {
  if (Array.isArray(value)) return findError(value[0]);
  if (typeof value !== 'object' || value === null) return undefined;
  const { error, detail } = value as Record<string, unknown>;
  if (typeof error === 'object' && error !== null) return findError(error) ?? normalise(errorFields.parse({}));
  const fields = errorFields.parse(value);
  fields.message = [error, fields.message, fields.detail].filter((text) => text && typeof text === 'string').join(': ');
  return fields.message || fields.code || fields.details || /.error$/i.test(fields.type)
    ? normalise(fields)
    : findError(detail);
}

function normalise({ type, message, code, status, details, metadata }: z.infer<typeof errorFields>): ErrorBody {
  const raw = metadata?.raw ?? '';
  const relayed = typeof raw === 'string' ? raw : JSON.stringify(raw);
  // A gateway passes on the host's error beside its own message, or as that message.
  const inner = findError(parseJson(relayed || message));
  const said = relayed ? `${message}: ${inner?.message || relayed}` : inner?.message || message;
  const short = said.slice(0, LONGEST_MESSAGE);
  const reasons = JSON.stringify(details ?? '').slice(0, LONGEST_MESSAGE);
  const codes = `${type} ${code} ${status} ${reasons}`;
  const own = Number(code) >= 400 && Number(code) < 600 ? Number(code) : undefined;
  return {
    status: own ?? STATUS_OF_TYPE.get(type) ?? STATUS_OF_TYPE.get(String(code)) ?? inner?.status ?? 500,
    text: `${codes} ${inner?.text ?? ''} ${short}`,
    codes: `${codes} ${inner?.codes ?? ''}`,
    message: short,
    errorCode: anthropicDetails.safeParse(details).data?.error_code ?? inner?.errorCode ?? '',
  };
}

/** Says what went wrong and how to mend it. `apiKey` is only there to be kept out of the provider's quoted words. */
export function failedCallOf(error: ApiError, model: string, labels: ProviderLabels, apiKey?: string): FailedCall {
  const { status, retryAfterMs, message, errorCode } = error;
  const code = classifyError(error);
  if (code === 'provider_unavailable') {
    const cause = status === 429 ? 'is limiting the rate of requests' : 'is overloaded or down';
    return { ...unavailable(`${cause} (HTTP ${status})`), retryAfterMs };
  }
  const { name, account, billing, api, settings } = labels;
  const remedies = {
    input_refused: `${name} refused this input. Change or shorten it, and send it again.`,
    context_too_long: 'The conversation is too long for this model. Start a new session.',
    provider_no_credit: `${account} is out of credit or has reached its spend limit. Add credit or raise the limit ${billing}.`,
    provider_account_refused: `${name} refuses requests because of the account's state or settings. An admin must mend that in the account, or give the agent another model.`,
    provider_auth_failed: /anthropic-workspace-id/i.test(error.text)
      ? `${name} needs to know the API key's workspace. Set ANTHROPIC_WORKSPACE_ID to the id of one that the key may use, and restart hango.`
      : `${name} did not accept the API key (HTTP ${status}). Set ${settings}_API_KEY to a valid key that may use this model, and restart hango.`,
    model_not_found: `${name} has no model named "${model}". Give the agent a model from GET /v1/models; if the name is right, check ${settings}_BASE_URL.`,
    provider_misconfigured: `${name} did not accept the request (HTTP ${status}). Check the agent's model and tools, and that ${settings}_BASE_URL names ${api}.`,
  };
  const words = errorCode ? `${message} (${errorCode})` : message;
  const failure = quoteProvider({ code, message: remedies[code] }, words, apiKey);
  return { failure: { ...failure, isUnrecognised: isUnrecognised(error) } };
}
