import type { Failure } from '../../../common/errors.ts';
import type { Address } from '../../../common/model-api.ts';
import type { Config } from '../../../config/config.ts';
import type { ModelCall, Provider, Reply } from '../provider.ts';
import { type ApiError, isAboutMedia, mishapOf, type Vendor } from './api-errors.ts';
import { buildRequest, type Omissions } from './openai-request.ts';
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

/** Ollama says "invalid message format" of a part that it does not know. */
const UNKNOWN_PART = /invalid message format|content(\[\d*\])?\.type|content type|unknown (variant|part)/i;
const UNSUPPORTED = /support|multimodal/i;

/** Chat Completions, as OpenAI, OpenRouter, Ollama and llama.cpp serve it. Takes only its types from the SDK. */
export function createOpenAiProvider({ openai, runs, env }: Config): Provider {
  if (!openai) return () => Promise.resolve({ failure: NOT_CONFIGURED });
  const post = createTransport(addressOf(openai, 'chat/completions'), runs.silenceMs, env);
  /** The models that take tools only with their reasoning off. */
  const unreasoning = new Set<string>();

  const answer = async (call: ModelCall, omit: Omissions): Promise<Reply> => {
    const { body, holds } = await buildRequest(call, omit);
    const reader = new CompletionReader(call);
    const result = await post(body, reader, call.signal);
    if (!('status' in result)) return 'failure' in result ? { ...result, usage: reader.usage() } : result;
    const usage = reader.usage();
    const repair = usage ? undefined : repairFor(result, holds);
    if (repair === 'reasoning') unreasoning.add(call.model);
    if (repair) return answer(call, { ...omit, [repair]: true });
    return { ...mishapOf(result, call.model, VENDOR, openai.apiKey), usage };
  };

  return (call) =>
    answer(call, {
      pdfs: false,
      images: false,
      earlierMedia: false,
      echoes: false,
      reasoning: unreasoning.has(call.model),
    });
}

export function addressOf({ baseUrl, apiKey }: NonNullable<Config['openai']>, path: string): Address {
  const url = new URL(baseUrl);
  url.pathname = `${url.pathname.replace(/\/+$/, '')}/${path}`;
  return { url, headers: apiKey ? { authorization: `Bearer ${apiKey}` } : {} };
}

/** What the request may pass without. Only a refusal tells what a model cannot read, and its status varies. */
function repairFor(error: ApiError, holds: Omissions): keyof Omissions | undefined {
  const lacks = (kind: RegExp): boolean => kind.test(error.clues) && UNSUPPORTED.test(error.clues);
  if (holds.reasoning && /reasoning_effort to 'none'/.test(error.clues)) return 'reasoning';
  if (
    holds.echoes &&
    error.status === 400 &&
    /(invalid|corrupt).{0,20}signature|signature is not valid/i.test(error.clues)
  )
    return 'echoes';
  if (holds.images && lacks(/image.(input|url)|images|vision|multimodal/i)) return 'images';
  if (holds.pdfs && (lacks(/\bfiles?\b|pdf/i) || UNKNOWN_PART.test(error.clues))) return 'pdfs';
  if (holds.images && UNKNOWN_PART.test(error.clues)) return 'images';
  return holds.earlierMedia && isAboutMedia(error) ? 'earlierMedia' : undefined;
}
