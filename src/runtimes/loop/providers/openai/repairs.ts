import { classifyError, faultOf, isAboutMedia } from '../../../provider-errors.ts';
import type { ApiError } from '../api-errors.ts';
import type { FileOmissions } from '../history.ts';

/** The repairs that hold for every request to a model. The others may be due to one conversation. */
export const MODEL_REPAIRS = [
  'useResponses',
  'useChat',
  'reasoningOff', // For a model that takes tools on chat completions only if its reasoning is off.
  'omitInclude', // For a model that does not reason, and refuses to be asked for its encrypted reasoning.
  'omitReasoningText', // Leaves out the plain-text reasoning of earlier responses.
  'fillReasoningText', // Gives every earlier response a `reasoning_content`.
  'mistralRules', // Call ids of nine characters, and an assistant message between a tool's result and a user message.
] as const;

/**
 * A change to a request that a server's refusal calls for. Servers do not say beforehand what a model takes, so hango
 * sends the usual request first. `omitReasoning` leaves out all earlier reasoning, signed and encrypted included.
 */
type Repair = (typeof MODEL_REPAIRS)[number] | 'omitReasoning' | keyof FileOmissions;
export type Repairs = Partial<Record<Repair, boolean>>;

export interface OpenAiRequest {
  body: string;
  /** The repairs that would change this request. */
  applicable: Repairs;
}

export const POINTS_TO_RESPONSES = /\bv1\/responses\b|\s\/responses\b|responses (api|endpoint)/i;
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

/** The repairs that `error` calls for, likeliest first. Servers disagree on statuses, so its text counts most. */
export function repairsFor(error: ApiError): Repair[] {
  if (faultOf(classifyError(error)) === 'account') return [];
  const { status, text, message } = error;
  const isRefusal = status === 400 || status === 422;
  // Some servers' validation errors have no message that hango can read. Reasoning fields are the likeliest cause.
  const refusesReasoning = isRefusal && !WANTS_REASONING.test(text) && (!message || REFUSES_REASONING.test(text));
  const lacks = (kind: RegExp): boolean => kind.test(text) && UNSUPPORTED.test(text);
  const lacksPath = NO_SUCH_PATH.includes(status) && !/model_not_found/.test(text);
  const candidates: [Repair, boolean][] = [
    ['useResponses', POINTS_TO_RESPONSES.test(text)],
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
    ['omitEarlierFiles', isAboutMedia(error)],
    ['omitToolFiles', isAboutMedia(error)],
    ['useChat', lacksPath || NO_RESPONSES.test(text)],
  ];
  return candidates.flatMap(([repair, applies]) => (applies ? [repair] : []));
}
