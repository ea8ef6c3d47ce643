import type { Config } from '../../../platform/config/config.ts';
import type { Failure } from '../../../platform/errors.ts';
import { anthropicAddress } from '../../../platform/http/model-api.ts';
import { writesUpdates } from '../../anthropic-content.ts';
import { isAboutMedia } from '../../provider-errors.ts';
import type { ModelCall, Provider, Reply } from '../provider.ts';
import { buildRequest, type Omissions } from './anthropic-request.ts';
import { MessageReader } from './anthropic-stream.ts';
import { refusesUpdates, UPDATES_BETA } from './anthropic-updates.ts';
import { type ApiError, mishapOf, type Vendor } from './api-errors.ts';
import { createTransport } from './transport.ts';

const NOT_CONFIGURED: Failure = {
  code: 'provider_not_configured',
  message:
    'No Anthropic API key is set. Create one at https://platform.claude.com, set ANTHROPIC_API_KEY in .env or the environment, and restart hango.',
};

const VENDOR: Vendor = {
  name: 'Anthropic',
  account: 'The Anthropic account',
  billing: 'at https://platform.claude.com',
  api: 'the Anthropic API',
  settings: 'ANTHROPIC',
};

/**
 * Takes only its types from the SDK. The SDK's client always reads `ANTHROPIC_CUSTOM_HEADERS` from the process,
 * and a short call costs 1.9 ms of CPU through it against 0.4 ms this way.
 */
export function createAnthropicProvider(config: Config): Provider {
  const { apiKey } = config.anthropic;
  if (!apiKey) return () => Promise.resolve({ failure: NOT_CONFIGURED });
  const address = anthropicAddress(config.anthropic, apiKey);
  const betaAddress = { ...address, headers: { ...address.headers, 'anthropic-beta': UPDATES_BETA } };
  const post = createTransport(address, config.runs.silenceMs, config.env);
  const postWithBeta = createTransport(betaAddress, config.runs.silenceMs, config.env);
  /** The models for which the server refused updates, and answered without them. */
  const withoutUpdates = new Set<string>();

  const answer = async (call: ModelCall, omit: Omissions, asksForUpdates: boolean): Promise<Reply> => {
    const { body, binding, holds } = await buildRequest(call, omit, asksForUpdates);
    const reader = new MessageReader(call, binding, asksForUpdates);
    const result = await (asksForUpdates ? postWithBeta : post)(body, reader, call.signal);
    const usage = reader.usage();
    if (!('status' in result)) return 'failure' in result ? { ...result, usage } : result;
    const repair = repairFor(result);
    if (repair && holds[repair] && !usage)
      return answer(call, { ...omit, thinking: true, [repair]: true }, asksForUpdates);
    if (asksForUpdates && !usage && refusesUpdates(result)) {
      const reply = await answer(call, omit, false);
      if (!('failure' in reply)) withoutUpdates.add(call.model);
      return reply;
    }
    return { ...mishapOf(result, call.model, VENDOR, apiKey), usage };
  };

  return (call) =>
    answer(
      call,
      { thinking: false, earlierMedia: false },
      writesUpdates(call.model) && !withoutUpdates.has(call.model),
    );
}

/** What a request that drew this error may pass without. */
function repairFor(error: ApiError): keyof Omissions | undefined {
  if (error.status === 400 && /bound to a different conversation|thinking`? block/i.test(error.text)) return 'thinking';
  return isAboutMedia(error) ? 'earlierMedia' : undefined;
}
