import type { Failure } from '../platform/errors.ts';

/** What a runtime knows of an error from a model API. */
export interface ProviderError {
  status: number;
  /** The error's type, codes and message in one text, for matching. */
  text: string;
}

/** A failure inside a runtime. `withProviderFailures` reads the extra fields, and strips them for clients. */
export interface ProviderFailure extends Failure {
  /** The provider's own words, which may quote the conversation. */
  quote?: string;
  /** The request was refused, and nothing says whose fault that is. */
  isUnrecognised?: boolean;
}

/** What is at fault for each code. Only `message` blames the person's input, and only `service` is retried. */
const FAULTS = {
  input_refused: 'message',
  context_too_long: 'message',
  provider_misconfigured: 'setup',
  provider_auth_failed: 'setup',
  model_not_found: 'setup',
  provider_no_credit: 'account',
  provider_account_refused: 'account',
  provider_unavailable: 'service',
} as const;

export type ProviderErrorCode = keyof typeof FAULTS;
type Fault = (typeof FAULTS)[ProviderErrorCode];

/** Undefined for a failure that did not come from a provider. */
export function faultOf(code: string): Fault | undefined {
  return Object.hasOwn(FAULTS, code) ? FAULTS[code as ProviderErrorCode] : undefined;
}

function anyOf(...patterns: RegExp[]): RegExp {
  return new RegExp(patterns.map(({ source }) => source).join('|'), 'i');
}

const NO_CREDIT = anyOf(
  /billing_(error|required|hard_limit|not_active|unavailable)|spend_limit|insufficient_quota/,
  /credit balance|insufficient (credits?|balance|funds)|credits are depleted|(out of|used all available) credits/,
  /out of extra usage|arrearage|(payment|invoice|account) is (past due|overdue)/,
  /specified .{0,30}usage limits|spend(ing)? (limit|cap)|key limit exceeded|budget has been exceeded/,
);
/** A rate limit that retries cannot wait out: a daily one, or Gemini's limit of 0 for a model that the plan lacks. */
const QUOTA_USED_UP = /per[- ]?day|\blimit: 0\b/i;

const TOO_LONG = anyOf(
  /context_length_exceeded|exceed_context_size|context_window_exceeded|ContextWindowExceeded|prompt_too_long/,
  /(prompt|input)( \(.{0,40}\))? (is )?too long|maximum (context|prompt|model) length|exceeded model token limit/,
  /(exceed|greater than|longer than|larger than|overflow).{0,60}context[ _](window|limit|length|size)/,
  /context[ _](window|limit|length|size).{0,40}(exceed|overflow|too small|is only|is full)/,
  /(input|prompt) token count.{0,40}exceeds|reduce the length of the messages|too large for model with/,
  // One request that is larger than a whole minute's allowance can never pass.
  /request too large for .{0,200}tokens per min/,
);

const ACCOUNT = anyOf(
  /\b(inference_geo|cmek|claude_code|(parent_)?organization|workspace|user_profile)_\w+/,
  /data[ _-]retention|\bZDR\b|data policy|terms of service|consumer terms|enable billing|billing account/,
  /\b(organi[sz]ation|account|workspace|project|consumer)\b.{0,60}\b(disabled|deactivated|suspended|archived|on hold|not active|be verified)/,
  /\b(organi[sz]ation|account|key) (has been|was|is) (flagged|banned|blocked|restricted|locked|terminated)/,
  /account_(deactivated|on_hold)|access_terminated|SERVICE_DISABLED|FAILED_PRECONDITION|unsupported_country/,
  /(location|country|region|territory)( is)? not supported|not (available|allowed) (in|from) .{0,20}(countr|region)/,
);

const BAD_KEY = anyOf(
  /API_KEY_INVALID|invalid_api_key|anthropic-workspace-id/,
  /(invalid|incorrect|missing|valid) (x-)?api[ -]key|api key (is )?(not valid|invalid|expired|not found)/,
);

const NO_MODEL = anyOf(
  /model_not_found|model_decommissioned|not a valid model|(invalid|unknown) model\b|model not exist/,
  /\bmodel\b \S{0,100} ?(is |was )?(not found|does not exist)/,
);

/** Checked early: these may come as a 404 or a 500, or name a tool or a parameter that has "file" or "image" in it. */
const SETUP = anyOf(
  /\btools(\.\d|\[\d)|input_schema|invalid schema|function_declarations|(unsupported|unknown)[ _]parameter/,
  /support (tools|tool use|tool call|function call)|--jinja|--enable-auto-tool-choice|chat template|roles must alternate/,
  /requires more system memory/,
);

const MODERATION = anyOf(
  /\bflagged\b|content[ _](filter|policy|management policy)|invalid_prompt|PROHIBITED_CONTENT|data_inspection_failed/,
  /inappropriate content|content exists risk|blocked.{0,30}safety/,
);
/** The error points at a part of the conversation, or says that its text is invalid. */
const BAD_TEXT = anyOf(
  /\bmessages(\.\d+|\[\d+\])\.content\b/,
  /\b(bad|invalid|malformed|unreadable) (text|prompt|characters?|unicode|utf-?8)\b|\bsurrogate/,
);
const TOO_LARGE = /request_too_large|string_above_max_length|(payload|request|body) (size exceeds|(is )?too large)/i;

const NAMES_MEDIA = /(?<![a-z])(media|images?|pdfs?|documents?|files?)(?![a-z])/i;
const MEDIA_PROBLEM =
  /invalid|valid\b|process|support|exceed|too.(large|many|small)|maximum|at most|corrupt|decod|load|pars|password|encrypt|empty|no pages|match|format|input should/i;
/** llama.cpp and Ollama report a broken picture as their own failure. */
const BROKEN_IMAGE = /(failed|unable) to (load|decode|process) (the )?image|image: unknown format/i;

/** Some validation errors quote the request. Those are the person's words, so no pattern may be matched in them. */
const ECHOED_INPUT = /(['"]input['"]: |input_value=|input was: ).*/is;
/** The names of broad error types, in which "invalid" says nothing about a file. */
const BROAD_TYPES = /invalid_request(_error)?|INVALID_ARGUMENT/g;

/** Whether the request may succeed with fewer files. */
export function isAboutMedia(error: ProviderError): boolean {
  const { status } = error;
  const text = error.text.replace(ECHOED_INPUT, '').replace(BROAD_TYPES, '');
  if (status === 413 || TOO_LARGE.test(text) || BROKEN_IMAGE.test(text)) return true;
  return [400, 415, 422].includes(status) && NAMES_MEDIA.test(text) && MEDIA_PROBLEM.test(text) && !SETUP.test(text);
}

/**
 * Goes by an error's text first, because providers disagree on statuses. An unrecognised refusal is blamed on the
 * set-up. The person's message is blamed only on evidence, because it is then taken out of the history.
 */
export function classifyError(error: ProviderError): ProviderErrorCode {
  const { status } = error;
  const text = error.text.replace(ECHOED_INPUT, '');
  const mayPassLater = [408, 409, 425, 429].includes(status) || (status >= 500 && status !== 501);
  if (status === 402 || NO_CREDIT.test(text)) return 'provider_no_credit';
  if (TOO_LONG.test(text)) return 'context_too_long';
  if (status === 429 && QUOTA_USED_UP.test(text)) return 'provider_no_credit';
  if (!mayPassLater && ACCOUNT.test(text)) return 'provider_account_refused';
  if (status === 401 || BAD_KEY.test(text)) return 'provider_auth_failed';
  if (SETUP.test(text)) return 'provider_misconfigured';
  if (status === 404 || NO_MODEL.test(text)) return 'model_not_found';
  if (MODERATION.test(text) || (!mayPassLater && BAD_TEXT.test(text)) || isAboutMedia(error)) return 'input_refused';
  if (status === 403) return 'provider_auth_failed';
  return mayPassLater ? 'provider_unavailable' : 'provider_misconfigured';
}

/** Whether `classifyError` blames the set-up for a refusal only because it has no evidence of another cause. */
export function isUnrecognised(error: ProviderError): boolean {
  const namesSetup = SETUP.test(error.text.replace(ECHOED_INPUT, ''));
  return [400, 422].includes(error.status) && !namesSetup && classifyError(error) === 'provider_misconfigured';
}
