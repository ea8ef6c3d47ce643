import { classifyError, faultOf, isAboutMedia } from '../../provider-errors.ts';
import type { ApiError } from './api-errors.ts';

/**
 * A change to a request that a server's refusal calls for. Servers do not say beforehand what a model takes, so hango
 * sends the usual request first.
 */
export type Repair =
  | 'useResponses'
  | 'useChat'
  /** For a model that takes tools only without reasoning on chat completions, where Responses is out of reach. */
  | 'reasoningOff'
  /** For a model that does not reason, and refuses to be asked for its encrypted reasoning. */
  | 'omitInclude'
  /** Leaves out the plain-text reasoning of earlier answers. */
  | 'omitReasoningText'
  /** Gives every earlier answer a `reasoning_content`. */
  | 'fillReasoningText'
  /** Call ids of nine characters, and an answer between a tool's result and a person's message. */
  | 'mistralRules'
  /** Leaves out all reasoning of earlier answers, signed and encrypted included. */
  | 'omitReasoning'
  | 'omitImages'
  | 'omitPdfs'
  /** Leaves out the attachments of other runs. */
  | 'omitEarlierMedia';

export type Repairs = ReadonlySet<Repair>;

export interface OpenAiRequest {
  body: string;
  /** Which repairs would change this request. */
  allows: Partial<Record<Repair, boolean>>;
}

/** These hold for every request to a model. The others may be due to one conversation. */
export const LASTING: readonly Repair[] = [
  'useResponses',
  'useChat',
  'reasoningOff',
  'omitInclude',
  'omitReasoningText',
  'fillReasoningText',
  'mistralRules',
];

const POINTS_TO_RESPONSES = /\bv1\/responses\b|\s\/responses\b|responses (api|endpoint)/i;
/** A gateway may answer an unknown path with its front page, which has the status 200. */
const NO_SUCH_PATH = [200, 403, 404, 405, 501];
const NO_RESPONSES =
  /not implemented|(unknown|unsupported|invalid) (endpoint|path|route)|api\.responses|not support.{0,30}responses/i;
const BAD_REASONING =
  /(invalid|corrupt).{0,20}signature|signature is not valid|encrypted.content|\bitem\b.{0,20}\brs_|of type 'reasoning'/i;
const WANTS_REASONING = /missing.{0,5}reasoning_content|reasoning_content.{0,40}(missing|passed back|is required)/i;
const REFUSES_REASONING = /reasoning|thinking|extra inputs|unknown field|additional propert/i;
/** Ollama says "invalid message format" of a part that it does not know. */
const UNKNOWN_PART = /invalid message format|content(\[\d*\])?\.type|content type|unknown (variant|part)/i;
const UNSUPPORTED = /support|multimodal/i;

export function pointsToResponses({ text }: ApiError): boolean {
  return POINTS_TO_RESPONSES.test(text);
}

/** The repairs that `error` calls for, likeliest first. Servers disagree on statuses, so its words count most. */
export function repairsFor(error: ApiError): Repair[] {
  if (faultOf(classifyError(error)) === 'account') return [];
  const { status, text, message } = error;
  const isRefusal = status === 400 || status === 422;
  // Some validators answer in a form that leaves no message.
  const refusesReasoning = isRefusal && !WANTS_REASONING.test(text) && (!message || REFUSES_REASONING.test(text));
  const lacks = (kind: RegExp): boolean => kind.test(text) && UNSUPPORTED.test(text);
  const lacksPath = NO_SUCH_PATH.includes(status) && !/model_not_found/.test(text);
  const candidates: [Repair, boolean][] = [
    ['useResponses', pointsToResponses(error)],
    ['reasoningOff', /reasoning_effort to 'none'/.test(text)],
    ['omitInclude', /encrypted content is not supported/i.test(text)],
    ['omitReasoning', status < 500 && BAD_REASONING.test(text)],
    ['fillReasoningText', WANTS_REASONING.test(text)],
    ['mistralRules', /with a length of 9|unexpected role 'user' after role 'tool'/i.test(text)],
    ['omitImages', lacks(/image.(input|url)|images|vision|multimodal/i)],
    ['omitPdfs', lacks(/\bfiles?\b|pdf/i) || UNKNOWN_PART.test(text)],
    ['omitImages', UNKNOWN_PART.test(text)],
    ['omitReasoningText', refusesReasoning],
    ['omitReasoning', refusesReasoning],
    ['omitEarlierMedia', isAboutMedia(error)],
    ['useChat', lacksPath || NO_RESPONSES.test(text)],
  ];
  return candidates.flatMap(([repair, applies]) => (applies ? [repair] : []));
}
