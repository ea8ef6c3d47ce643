import type { Config } from '../../../platform/config/config.ts';
import type { Failure } from '../../../platform/errors.ts';
import type { Address } from '../../../platform/http/model-api.ts';
import { quoteProvider } from '../../redaction.ts';
import type { Mishap, ModelCall, Provider, Reply } from '../provider.ts';
import { type ApiError, mishapOf, type Vendor } from './api-errors.ts';
import { LASTING, pointsToResponses, type Repair, type Repairs, repairsFor } from './openai-repairs.ts';
import { buildChatRequest } from './openai-request.ts';
import { buildResponsesRequest } from './openai-responses-request.ts';
import { ResponseReader, withStatusOfCode } from './openai-responses-stream.ts';
import { CompletionReader } from './openai-stream.ts';
import { createTransport } from './transport.ts';

const NOT_CONFIGURED: Failure = {
  code: 'provider_not_configured',
  message:
    'No OpenAI-compatible server is set. Set OPENAI_API_KEY, OPENAI_BASE_URL or both in .env or the environment, and restart hango.',
};

const VENDOR: Vendor = {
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

/**
 * Uses the Responses API at OpenAI's own host, and Chat Completions elsewhere until a server points to Responses.
 * Takes only its types from the SDK.
 */
export function createOpenAiProvider({ openai, runs, env }: Config): Provider {
  if (!openai) return () => Promise.resolve({ failure: NOT_CONFIGURED });
  const transportTo = (path: string): ReturnType<typeof createTransport> =>
    createTransport(addressOf(openai, path), runs.silenceMs, env);
  const postChat = transportTo('chat/completions');
  const postResponses = transportTo('responses');
  const usual: Repairs = new Set<Repair>(isOpenAiHost(openai.baseUrl) ? ['useResponses'] : []);
  /** By model: the lasting repairs with which it has answered. */
  const learned = new Map<string, Repairs>();
  const unopened = new Map<string, boolean>();

  /** Each repair is made once, so the tries come to an end. */
  const answer = async (call: ModelCall, repairs: Repairs): Promise<Reply> => {
    const onResponses = isResponses(repairs);
    const { body, allows } = await (onResponses ? buildResponsesRequest : buildChatRequest)(call, repairs);
    const reader = onResponses ? new ResponseReader(call, repairs) : new CompletionReader(call, unopened);
    const result = await (onResponses ? postResponses : postChat)(body, reader, call.signal);
    const usage = reader.usage();
    if (usage || 'content' in result) learn(call.model, repairs);
    if (!('status' in result)) return 'failure' in result ? { ...result, usage } : result;
    const error = onResponses ? withStatusOfCode(result) : result;
    const repair = usage ? undefined : repairsFor(error).find((kind) => allows[kind] && !repairs.has(kind));
    if (repair) return answer(call, new Set([...repairs, repair]));
    return { ...explain(error, call.model, repairs), usage };
  };

  const learn = (model: string, repairs: Repairs): void => {
    const known = learned.get(model);
    // Responses has answered for this model before, so its absence is taken to be brief.
    if (known && isResponses(known) && repairs.has('useChat')) return;
    learned.set(model, new Set(LASTING.filter((kind) => repairs.has(kind) || known?.has(kind))));
  };

  const explain = (error: ApiError, model: string, repairs: Repairs): Mishap => {
    if (!repairs.has('useChat') || !(pointsToResponses(error) || /reasoning_effort/.test(error.text)))
      return mishapOf(error, model, VENDOR, openai.apiKey);
    // The server may have Responses by the next call.
    learned.delete(model);
    return { failure: quoteProvider(NEEDS_RESPONSES, error.message, openai.apiKey) };
  };

  return (call) => answer(call, learned.get(call.model) ?? usual);
}

function isResponses(repairs: Repairs): boolean {
  return repairs.has('useResponses') && !repairs.has('useChat');
}

/** Includes its regional hosts, such as `eu.api.openai.com`. */
export function isOpenAiHost(baseUrl: string): boolean {
  return /(^|\.)api\.openai\.com\.?$/.test(new URL(baseUrl).hostname);
}

export function addressOf({ baseUrl, apiKey }: NonNullable<Config['openai']>, path: string): Address {
  const url = new URL(baseUrl);
  url.pathname = `${url.pathname.replace(/\/+$/, '')}/${path}`;
  return { url, headers: apiKey ? { authorization: `Bearer ${apiKey}` } : {} };
}
