import type { Config } from '../../../../platform/config/config.ts';
import type { Failure } from '../../../../platform/errors.ts';
import { anthropicAddress } from '../../../../platform/http/model-api.ts';
import { writesUpdates } from '../../../anthropic-content.ts';
import { classifyError, isAboutMedia } from '../../../provider-errors.ts';
import type { Provider, ProviderCall, ProviderResult } from '../../provider.ts';
import { type ApiError, failedCallOf, type ProviderLabels } from '../api-errors.ts';
import { streamResponse } from '../transport.ts';
import { type AnthropicRepairs, buildRequest } from './request.ts';
import { MessageReader } from './stream.ts';

/** With this beta, a progress update holds a summary for the person, and blocks of real reasoning stay empty. */
const UPDATES_BETA = 'thinking-display-updates-2026-08-18';

const NOT_CONFIGURED: Failure = {
  code: 'provider_not_configured',
  message:
    'No Anthropic API key is set. Create one at https://platform.claude.com, set ANTHROPIC_API_KEY in .env or the environment, and restart hango.',
};

const LABELS: ProviderLabels = {
  name: 'Anthropic',
  account: 'The Anthropic account',
  billing: 'at https://platform.claude.com',
  api: 'the Anthropic API',
  settings: 'ANTHROPIC',
};

const REFUSES_THINKING = /bound to a different conversation|thinking`? block/i;
/** A model or a gateway names the `thinking` parameter or the beta header. */
const REFUSES_UPDATES = /\b(display|adaptive|betas?|anthropic_beta)\b|(?<![.\w])thinking\b(?!`? block)/i;

export function createAnthropicProvider(config: Config): Provider {
  const { apiKey } = config.anthropic;
  if (!apiKey) return () => Promise.resolve({ failure: NOT_CONFIGURED });
  const plainAddress = anthropicAddress(config.anthropic, apiKey);
  const betaAddress = { ...plainAddress, headers: { ...plainAddress.headers, 'anthropic-beta': UPDATES_BETA } };
  /** The models that have answered without being asked for progress updates, and so are not asked from now on. */
  const withoutUpdates = new Set<string>();

  /** Sends the request, and sends it again with one more repair for as long as a refusal calls for one. */
  const send = async (call: ProviderCall, repairs: AnthropicRepairs): Promise<ProviderResult> => {
    const { body, binding, applicable } = await buildRequest(call, repairs);
    const address = repairs.omitUpdates ? plainAddress : betaAddress;
    const reader = new MessageReader(call, binding, !repairs.omitUpdates);
    const result = await streamResponse(config, { address, body, signal: call.signal }, reader);
    if ('content' in result && repairs.omitUpdates) withoutUpdates.add(call.model);
    if (!('status' in result)) return result;
    const repair = repairsFor(result).find((name) => applicable[name] && !repairs[name]);
    if (repair && !result.usage) return send(call, { ...repairs, [repair]: true });
    return { ...failedCallOf(result, call.model, LABELS, apiKey), usage: result.usage };
  };

  return (call) => send(call, { omitUpdates: !writesUpdates(call.model) || withoutUpdates.has(call.model) });
}

/** The repairs that `error` calls for, likeliest first. */
function repairsFor(error: ApiError): (keyof AnthropicRepairs)[] {
  const repairs: (keyof AnthropicRepairs)[] = [];
  if (error.status === 400 && REFUSES_THINKING.test(error.text)) repairs.push('omitThinking');
  else if (isAboutMedia(error)) repairs.push('omitPdfs', 'omitEarlierFiles', 'omitToolFiles');
  if (REFUSES_UPDATES.test(error.text) && classifyError(error) !== 'provider_unavailable') repairs.push('omitUpdates');
  return repairs;
}
