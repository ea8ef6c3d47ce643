import type { Config } from '../../../../platform/config/config.ts';
import type { Failure } from '../../../../platform/errors.ts';
import type { Address } from '../../../../platform/http/model-api.ts';
import { quoteProvider } from '../../../redaction.ts';
import type { Provider, ProviderCall, ProviderResult } from '../../provider.ts';
import { failedCallOf, type ProviderLabels } from '../api-errors.ts';
import { streamResponse } from '../transport.ts';
import { buildChatRequest } from './chat-request.ts';
import { CompletionReader } from './chat-stream.ts';
import { MODEL_REPAIRS, POINTS_TO_RESPONSES, type Repairs, repairsFor } from './repairs.ts';
import { buildResponsesRequest } from './responses-request.ts';
import { ResponseReader, withStatusOfCode } from './responses-stream.ts';

const NOT_CONFIGURED: Failure = {
  code: 'provider_not_configured',
  message:
    'No OpenAI-compatible server is set. Set OPENAI_API_KEY, OPENAI_BASE_URL or both in .env or the environment, and restart hango.',
};

const LABELS: ProviderLabels = {
  name: 'The OpenAI-compatible server',
  account: 'The account at the OpenAI-compatible server',
  billing: "on the provider's billing page",
  api: 'an OpenAI-compatible API, usually ending in /v1',
  settings: 'OPENAI',
};

const NEEDS_RESPONSES: Failure = {
  code: 'provider_misconfigured',
  message:
    "This model needs OpenAI's Responses API, which the server or the key does not offer. Check that OPENAI_BASE_URL passes on /responses and that OPENAI_API_KEY may use it, or give the agent another model.",
};

/** Uses the Responses API at OpenAI's own host, and Chat Completions elsewhere until a server points to Responses. */
export function createOpenAiProvider(config: Config): Provider {
  const { openai } = config;
  if (!openai) return () => Promise.resolve({ failure: NOT_CONFIGURED });
  const [chatAddress, responsesAddress] = [addressOf(openai, 'chat/completions'), addressOf(openai, 'responses')];
  const defaults: Repairs = { useResponses: isOpenAiHost(openai.baseUrl) };
  /** By model: the repairs with which it has answered, and with which later calls start. */
  const learned = new Map<string, Repairs>();
  const omitsOpeningTag = new Map<string, boolean>();

  /** Sends the request, and sends it again with one more repair for as long as a refusal calls for one. */
  const send = async (call: ProviderCall, repairs: Repairs): Promise<ProviderResult> => {
    const { model, signal } = call;
    const onResponses = repairs.useResponses && !repairs.useChat;
    const { body, applicable } = await (onResponses ? buildResponsesRequest : buildChatRequest)(call, repairs);
    const address = onResponses ? responsesAddress : chatAddress;
    const reader = onResponses ? new ResponseReader(call, repairs) : new CompletionReader(call, omitsOpeningTag);
    const result = await streamResponse(config, { address, body, signal }, reader);
    const { usage } = result;
    if (usage) learn(model, repairs);
    if (!('status' in result)) return result;
    const error = onResponses ? withStatusOfCode(result) : result;
    const repair = repairsFor(error).find((name) => applicable[name] && !repairs[name]);
    if (repair && !usage) return send(call, { ...repairs, [repair]: true });
    const needsResponses = POINTS_TO_RESPONSES.test(error.text) || error.text.includes('reasoning_effort');
    if (!repairs.useChat || !needsResponses) return { ...failedCallOf(error, model, LABELS, openai.apiKey), usage };
    // The server may offer Responses by the next call, so that call starts afresh.
    learned.delete(model);
    return { failure: quoteProvider(NEEDS_RESPONSES, error.message, openai.apiKey), usage };
  };

  const learn = (model: string, repairs: Repairs): void => {
    const known = learned.get(model) ?? {};
    // If Responses has worked for this model before, falling back to Chat Completions is taken to be temporary.
    if (known.useResponses && !known.useChat && repairs.useChat) return;
    learned.set(model, Object.fromEntries(MODEL_REPAIRS.map((name) => [name, repairs[name] || known[name]])));
  };

  return (call) => send(call, learned.get(call.model) ?? defaults);
}

/** Includes OpenAI's regional hosts, such as `eu.api.openai.com`. */
export function isOpenAiHost(baseUrl: string): boolean {
  return /(^|\.)api\.openai\.com\.?$/.test(new URL(baseUrl).hostname);
}

export function addressOf({ baseUrl, apiKey }: NonNullable<Config['openai']>, path: string): Address {
  const url = new URL(baseUrl);
  url.pathname = `${url.pathname.replace(/\/+$/, '')}/${path}`;
  return { url, headers: apiKey ? { authorization: `Bearer ${apiKey}` } : {} };
}
