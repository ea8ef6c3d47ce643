import type { Outcome } from '../../core/runs/runtime.ts';
import { type Failure, HangoError } from '../../platform/errors.ts';
import { classifyError, isUnrecognised, type ProviderError, type ProviderFailure } from '../provider-errors.ts';
import { quoteProvider } from '../redaction.ts';
import { type CliAccount, type InitEvent, type ResultEvent, type RetryEvent, SERVER_NAME } from './protocol.ts';

const MESSAGES = {
  cli_not_signed_in:
    'Claude Code is not signed in, or its sign-in has expired. Run `claude auth login` as the account that runs hango, or renew CLAUDE_CODE_OAUTH_TOKEN with `claude setup-token`, then send the message again.',
  cli_would_bill_api:
    'Claude Code would bill an API key or a cloud provider instead of the subscription, so the run was stopped. Run `claude auth logout` and sign in with the subscription, or give the agent the provider anthropic.',
  cli_outdated:
    'Claude Code is too old for this model or organisation. Update it with `claude update` as the account that runs hango, then send the message again.',
  cli_bridge_failed:
    "Claude Code could not reach hango's tools. Check that nothing blocks HANGO_CLAUDE_CLI_BRIDGE_ADDR or forbids MCP servers, then send the message again.",
  cli_session_missing:
    'Claude Code no longer has this conversation. Start a new session, or set HANGO_CLAUDE_CLI_ON_MISSING_SESSION=rebuild.',
  cli_crashed:
    "Claude Code stopped unexpectedly. Send the message again; if it happens again, look for this run's id in hango's log, which has the CLI's error output.",
  cli_silent:
    'Claude Code said nothing for too long and was stopped. Send the message again, or raise HANGO_SILENCE_TIMEOUT.',
  model_not_found:
    "Claude Code does not know the agent's model, or the subscription does not include it. Set the model to one such as sonnet, opus or haiku.",
  input_refused:
    'The model refused this message as invalid or too large, so it was left out of the conversation. Shorten it or remove its attachments, and send it again.',
  context_too_long:
    'The conversation is too long for this model, and summarising it did not make room. Start a new session, or give the agent a model with a larger context.',
  compaction_failed: 'The conversation needs a summary to fit the model, and the model gave none. Try again.',
  provider_no_credit:
    "The subscription's account is out of credit or has reached its spend limit. Check its billing at claude.ai, then send the message again.",
  provider_account_refused:
    "Anthropic refuses requests because of the subscription's state or settings. Check the account at claude.ai, or give the agent another model.",
  provider_misconfigured:
    "Anthropic did not accept Claude Code's request. Check the agent's model and tools, and update Claude Code with `claude update`.",
  provider_unavailable: 'Claude is overloaded or cannot be reached. Send the message again in a few minutes.',
};

type Code = keyof typeof MESSAGES;

export function cliError(code: Code): HangoError {
  return new HangoError(code, MESSAGES[code]);
}

export function errorCodeOf(outcome: Outcome | undefined): string | undefined {
  return outcome?.status === 'failed' ? outcome.error.code : undefined;
}

function usageLimit(resetsAt: number | undefined): Failure {
  const resets_at = (new Date((resetsAt ?? Number.NaN) * 1000).toJSON() as string | null)?.replace(/\.\d+Z/, 'Z');
  const when = resets_at ? `after it resets at ${resets_at}` : 'after it resets';
  const message = `The subscription's usage limit is reached. Send the message again ${when}, or use an agent with the provider anthropic.`;
  return { code: 'cli_usage_limit', message, resets_at };
}

const isSet = (source: string | undefined): boolean => source !== undefined && source !== 'none';

/** An error unless the subscription would pay for a prompt on this account. */
export function accountError(account: CliAccount): HangoError | null {
  const { apiKeySource, apiProvider = 'firstParty', tokenSource, subscriptionType } = account;
  const paidToken = tokenSource === 'ANTHROPIC_AUTH_TOKEN' || tokenSource === 'apiKeyHelper';
  if (isSet(apiKeySource) || apiProvider !== 'firstParty' || paidToken) return cliError('cli_would_bill_api');
  return tokenSource === 'none' && !subscriptionType ? cliError('cli_not_signed_in') : null;
}

/** Checks the start of a turn. If the bridge is not connected, the CLI itself would go on without tools. */
export function initError({ apiKeySource, mcp_servers }: InitEvent): HangoError | null {
  if (isSet(apiKeySource)) return cliError('cli_would_bill_api');
  const connected = mcp_servers.some(({ name, status }) => name === SERVER_NAME && status === 'connected');
  return connected ? null : cliError('cli_bridge_failed');
}

/** What the CLI's own names for an error mean. It knows some causes from headers that it does not pass on. */
const CLI_ERRORS = new Map<string, Code>([
  ['authentication_failed', 'cli_not_signed_in'],
  ['oauth_org_not_allowed', 'provider_account_refused'],
  ['account_on_hold', 'provider_account_refused'],
  ['verification_required', 'provider_account_refused'],
  ['billing_error', 'provider_no_credit'],
  ['model_not_found', 'model_not_found'],
]);

/** An error if the CLI's retry is not worth waiting for. The first retry may succeed, since it renews an expired token. */
export function retryError({ attempt, error, usage_limit }: RetryEvent): Failure | null {
  if (usage_limit) return usageLimit(usage_limit.resets_at);
  const code = CLI_ERRORS.get(error);
  return attempt > 1 && code ? cliError(code) : null;
}

/** What earlier events of the turn said about an error, and the `result` event does not repeat. */
export interface ErrorDetails {
  /** The `error` of the last synthetic message. */
  error?: string;
  /** The API's own words, if that message had them. */
  serverMessage?: string;
  /** Present while the subscription's limit rejects requests. */
  limit?: { resetsAt?: number };
}

/** Only `is_error` shows that a turn failed, because failures come with the subtype `success` too. */
export function outcomeOfResult(result: ResultEvent, { error = '', serverMessage, limit }: ErrorDetails): Outcome {
  if (!result.is_error) return { status: 'succeeded', stopReason: result.stop_reason ?? 'end_turn' };
  if (result.subtype === 'error_max_turns') return { status: 'succeeded', stopReason: 'max_iterations' };
  if (result.stop_reason === 'refusal') return { status: 'succeeded', stopReason: 'refusal' };
  if (error === 'max_output_tokens') return { status: 'succeeded', stopReason: 'max_tokens' };
  if (limit && ['rate_limit', 'billing_error'].includes(error))
    return { status: 'failed', error: usageLimit(limit.resetsAt) };

  const words = serverMessage ?? result.result;
  const text = [result.api_error_type, result.api_error_code, words].join(' ');
  const apiError = { status: result.api_error_status ?? 0, text };
  const code = failureCode(result, error, apiError);
  // The API's message can quote the conversation, so it is passed on only where someone needs it to fix the cause.
  const needsWords = !['context_too_long', 'provider_unavailable', 'cli_crashed'].includes(code);
  const cause = result.api_error_code ? `${words} (${result.api_error_code})` : words;
  const quoted: ProviderFailure = {
    ...quoteProvider(cliError(code), needsWords ? cause : ''),
    isUnrecognised: code === 'provider_misconfigured' && isUnrecognised(apiError),
  };
  return { status: 'failed', error: quoted };
}

function failureCode(result: ResultEvent, errorName: string, apiError: ProviderError): Code {
  const { api_error_status: status, api_error_code, terminal_reason } = result;
  if (api_error_code === 'claude_code_version_too_old' || result.startup_failure_reason === 'cli_version_too_old')
    return 'cli_outdated';
  // A request with too many bytes (413) counts as too long, since a summary of the history fixes both.
  if (status === 413 || terminal_reason === 'prompt_too_long' || terminal_reason === 'blocking_limit')
    return 'context_too_long';
  if (terminal_reason === 'image_error') return 'input_refused';

  const named = CLI_ERRORS.get(errorName);
  if (!status) return named ?? (errorName ? 'provider_unavailable' : 'cli_crashed');
  // The CLI calls any 403 a failed sign-in, so there the API's words decide.
  if (named && named !== 'cli_not_signed_in') return named;
  const code = classifyError(apiError);
  return code === 'provider_auth_failed' ? 'cli_not_signed_in' : code;
}
