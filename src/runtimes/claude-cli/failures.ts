import { HangoError } from '../../common/errors.ts';
import { accountRefusal } from '../../common/model-api.ts';
import type { Outcome } from '../../runs/runtime.ts';
import { type Account, type InitEvent, type ResultEvent, type RetryEvent, SERVER_NAME } from './wire.ts';

/** The CLI's own error texts are never passed on: they can quote the conversation. */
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
  provider_unavailable: 'Claude is overloaded or cannot be reached. Send the message again in a few minutes.',
};

export function failure(code: keyof typeof MESSAGES): HangoError {
  return new HangoError(code, MESSAGES[code]);
}

export function failed({ code, message }: HangoError): Outcome {
  return { status: 'failed', error: { code, message } };
}

function usageLimit(resetsAt: number | undefined): HangoError {
  const reset = new Date((resetsAt ?? Number.NaN) * 1000).toJSON() as string | null;
  const when = reset ? `after it resets at ${reset.replace(/\.\d+Z/, 'Z')}` : 'after it resets';
  return new HangoError(
    'cli_usage_limit',
    `The subscription's usage limit is reached. Send the message again ${when}, or use an agent with the provider anthropic.`,
  );
}

const isSet = (source: string | undefined): boolean => source !== undefined && source !== 'none';

/** Why no prompt may be sent on this account, if so. */
export function accountFailure(account: Account): HangoError | null {
  const { apiKeySource, apiProvider = 'firstParty', tokenSource, subscriptionType } = account;
  const paidToken = tokenSource === 'ANTHROPIC_AUTH_TOKEN' || tokenSource === 'apiKeyHelper';
  if (isSet(apiKeySource) || apiProvider !== 'firstParty' || paidToken) return failure('cli_would_bill_api');
  return tokenSource === 'none' && !subscriptionType ? failure('cli_not_signed_in') : null;
}

/** Left alone, the CLI would play the turn without tools. */
export function initFailure({ apiKeySource, mcp_servers }: InitEvent): HangoError | null {
  if (isSet(apiKeySource)) return failure('cli_would_bill_api');
  const connected = mcp_servers.some(({ name, status }) => name === SERVER_NAME && status === 'connected');
  return connected ? null : failure('cli_bridge_failed');
}

const SIGN_IN_ERRORS = ['authentication_failed', 'oauth_org_not_allowed', 'account_on_hold', 'verification_required'];

/** Why this retry is not worth waiting for, if so. A refused sign-in gets one, in which the CLI renews its token. */
export function retryFailure({ attempt, error, usage_limit }: RetryEvent): HangoError | null {
  if (usage_limit) return usageLimit(usage_limit.resets_at);
  return attempt > 1 && SIGN_IN_ERRORS.includes(error) ? failure('cli_not_signed_in') : null;
}

/** What the CLI said on the way to its result. */
export interface Clues {
  /** The `error` of the last synthetic message. */
  error?: string;
  /** Present while the subscription's limit rejects requests. */
  limit?: { resetsAt?: number };
}

/** Only `is_error` tells a failure: those come with the subtype `success` too. */
export function outcomeOf(result: ResultEvent, { error = '', limit }: Clues): Outcome {
  if (!result.is_error) return { status: 'succeeded', stopReason: result.stop_reason ?? 'end_turn' };
  if (result.subtype === 'error_max_turns') return { status: 'succeeded', stopReason: 'max_iterations' };
  if (result.stop_reason === 'refusal') return { status: 'succeeded', stopReason: 'refusal' };
  if (error === 'max_output_tokens') return { status: 'succeeded', stopReason: 'max_tokens' };

  const status = result.api_error_status;
  const errorCode = result.api_error_code ?? '';
  if (errorCode === 'claude_code_version_too_old' || result.startup_failure_reason === 'cli_version_too_old')
    return failed(failure('cli_outdated'));
  if (SIGN_IN_ERRORS.includes(error)) return failed(failure('cli_not_signed_in'));
  const refusal = status === 400 && accountRefusal(errorCode);
  if (refusal) return { status: 'failed', error: refusal };
  if (error === 'billing_error' || (error === 'rate_limit' && limit)) return failed(usageLimit(limit?.resetsAt));
  if (error === 'model_not_found' || status === 404) return failed(failure('model_not_found'));
  if (status === 413 || ['prompt_too_long', 'blocking_limit'].includes(result.terminal_reason ?? ''))
    return failed(failure('context_too_long'));
  if (result.terminal_reason === 'image_error' || error === 'invalid_request' || status === 400)
    return failed(failure('input_refused'));
  return failed(failure(error ? 'provider_unavailable' : 'cli_crashed'));
}
