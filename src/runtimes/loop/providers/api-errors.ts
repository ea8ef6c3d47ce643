import type { IncomingHttpHeaders } from 'node:http';
import { z } from 'zod';
import { classifyError, isUnrecognised, type ProviderError, type ProviderErrorCode } from '../../provider-errors.ts';
import { quoteProvider } from '../../redaction.ts';
import { type Mishap, unavailable } from '../provider.ts';

export interface ApiError extends ProviderError {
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

const word = z.string().catch('');

/** FastAPI's list of what is wrong with a request. Each entry also has a copy of the input, which is left out. */
const validationErrors = z
  .array(z.object({ loc: z.array(z.union([z.string(), z.number()])).catch([]), msg: z.string() }))
  .transform((list) => list.map(({ loc, msg }) => `${loc.join('.')}: ${msg}`).join('; '));

const errorFields = z.object({
  type: word,
  message: word,
  detail: z.union([z.string(), validationErrors]).catch(''),
  /** A word at OpenAI, and a status at Gemini, OpenRouter, vLLM and llama.cpp. */
  code: z.union([z.string(), z.number()]).catch(''),
  /** Gemini's name for the kind of error. */
  status: word,
  /** An object with `error_code` at Anthropic, and a list of reasons and quotas at Gemini. */
  details: z.unknown().optional(),
  /** OpenRouter's own message says only that the model's host failed. This is what the host said. */
  metadata: z.object({ raw: z.unknown() }).optional().catch(undefined),
});

const anthropicDetails = z.object({ error_code: z.string() });

export function parseApiError(body: string, status?: number, headers: IncomingHttpHeaders = {}): ApiError {
  const error = errorIn(body);
  return {
    // A body that is not JSON is a proxy's plain words, or a gateway's page, which says nothing of use.
    ...(error ?? describe(errorFields.parse({ message: /^\s*[<{[]/.test(body) ? '' : body }))),
    status: status === undefined || status === 200 ? (error?.status ?? status ?? 500) : status,
    retryAfterMs: headers['x-should-retry'] === 'false' ? undefined : waitOf(headers),
  };
}

function waitOf({ 'retry-after-ms': ms, 'retry-after': after }: IncomingHttpHeaders): number {
  return Number(ms) || Number(after) * 1000 || Date.parse(String(after)) - Date.now() || 0;
}

type Description = Omit<ApiError, 'retryAfterMs'>;

function errorIn(json: string): Description | undefined {
  try {
    return unwrap(JSON.parse(json));
  } catch {
    return undefined;
  }
}

/** Servers put an error under `error` or `detail`, at the top level, or in an array. */
function unwrap(value: unknown): Description | undefined {
  if (Array.isArray(value)) return unwrap(value[0]);
  if (typeof value !== 'object' || value === null) return undefined;
  const { error, detail } = value as Record<string, unknown>;
  if (typeof error === 'object' && error !== null) return unwrap(error) ?? describe(errorFields.parse({}));
  const fields = errorFields.parse(value);
  fields.message = [error, fields.message, fields.detail].filter((text) => text && typeof text === 'string').join(': ');
  return fields.message || fields.code || fields.details || /.error$/i.test(fields.type)
    ? describe(fields)
    : unwrap(detail);
}

function describe({ type, message, code, status, details, metadata }: z.infer<typeof errorFields>): Description {
  const raw = metadata?.raw ?? '';
  const relayed = typeof raw === 'string' ? raw : JSON.stringify(raw);
  // A gateway passes on the host's error beside its own message, or as that message.
  const inner = errorIn(relayed || message);
  const said = relayed ? `${message}: ${inner?.message || relayed}` : inner?.message || message;
  const short = said.slice(0, LONGEST_MESSAGE);
  const reasons = JSON.stringify(details ?? '').slice(0, LONGEST_MESSAGE);
  const own = Number(code) >= 400 && Number(code) < 600 ? Number(code) : undefined;
  return {
    status: own ?? STATUS_OF_TYPE.get(type) ?? STATUS_OF_TYPE.get(String(code)) ?? inner?.status ?? 500,
    text: `${type} ${code} ${status} ${reasons} ${inner?.text ?? ''} ${short}`,
    message: short,
    errorCode: anthropicDetails.safeParse(details).data?.error_code ?? inner?.errorCode ?? '',
  };
}

export function mishapOf(error: ApiError, model: string, vendor: Vendor, apiKey: string | undefined): Mishap {
  const { status, retryAfterMs, message, errorCode } = error;
  const code = classifyError(error);
  if (code === 'provider_unavailable') {
    const cause = status === 429 ? 'is limiting the rate of requests' : 'is overloaded or down';
    return { ...unavailable(`${cause} (HTTP ${status})`), retryAfterMs };
  }
  const words = errorCode ? `${message} (${errorCode})` : message;
  const failure = quoteProvider({ code, message: remedyFor(code, error, model, vendor) }, words, apiKey);
  return { failure: { ...failure, isUnrecognised: isUnrecognised(error) } };
}

function remedyFor(
  code: Exclude<ProviderErrorCode, 'provider_unavailable'>,
  { status, text }: ApiError,
  model: string,
  { name, account, billing, api, settings }: Vendor,
): string {
  const remedies = {
    input_refused: `${name} refused this input. Change or shorten it, and send it again.`,
    context_too_long: 'The conversation is too long for this model. Start a new session.',
    provider_no_credit: `${account} is out of credit or has reached its spend limit. Add credit or raise the limit ${billing}.`,
    provider_account_refused: `${name} refuses requests because of the account's state or settings. An admin must mend that in the account, or give the agent another model.`,
    provider_auth_failed: /anthropic-workspace-id/i.test(text)
      ? `${name} needs to know the API key's workspace. Set ANTHROPIC_WORKSPACE_ID to the id of one that the key may use, and restart hango.`
      : `${name} did not accept the API key (HTTP ${status}). Set ${settings}_API_KEY to a valid key that may use this model, and restart hango.`,
    model_not_found: `${name} has no model named "${model}". Give the agent a model from GET /v1/models; if the name is right, check ${settings}_BASE_URL.`,
    provider_misconfigured: `${name} did not accept the request (HTTP ${status}). Check the agent's model and tools, and that ${settings}_BASE_URL names ${api}.`,
  };
  return remedies[code];
}
