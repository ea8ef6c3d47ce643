import type { Block } from '../../../core/sessions/message.ts';
import type { Repairs } from './openai-repairs.ts';

/** One entry of OpenRouter's `reasoning_details`, or a fragment of one. */
export interface ReasoningDetail {
  type?: string;
  index?: number;
  text?: string | null;
  summary?: string | null;
  signature?: string | null;
}

/** Reasoning as plain text, with the field that it came in. `parts` is Mistral's list of parts in `content`. */
export interface PlainReasoning {
  field: 'reasoning' | 'reasoning_content' | 'parts';
  text: string;
}

/**
 * The reasoning of an answer on chat completions, kept to go back in the form that it came in. Gemini refuses calls
 * without their signatures, DeepSeek and Kimi refuse them without their reasoning, and MiniMax works worse without it.
 */
export interface Echo {
  type: 'echo';
  details: ReasoningDetail[];
  /** Each call's `extra_content`, in order; null for a call without. */
  extras: unknown[];
  plain?: PlainReasoning;
  /** What stood in the text ahead of the answer, tags included. */
  tagged?: string;
}

/** A signature is valid only for the model that made it. */
export function bindingOf(model: string): string {
  return `openai:${model}`;
}

/** Text comes in fragments, and its signature holds only for the whole. Encrypted entries come whole. */
export function addDetail(details: ReasoningDetail[], fragment: ReasoningDetail): void {
  const last = details.at(-1);
  const field = fragment.type === 'reasoning.summary' ? 'summary' : 'text';
  const goesOn =
    fragment.type === `reasoning.${field}` && last?.type === fragment.type && last.index === fragment.index;
  if (!last || !goesOn) return void details.push(fragment);
  last[field] = (last[field] ?? '') + (fragment[field] ?? '');
  if (fragment.signature) last.signature = fragment.signature;
}

/** Empty when there is nothing to send back. */
export function echoBlocks(model: string, { details, extras, plain, tagged }: Omit<Echo, 'type'>): Block[] {
  if (details.length === 0 && !extras.some(Boolean) && !plain && !tagged) return [];
  // OpenRouter's `reasoning` only repeats its details.
  const isRepeat = details.length > 0 && plain?.field === 'reasoning';
  const data: Echo = {
    type: 'echo',
    details,
    extras,
    plain: isRepeat ? undefined : plain,
    tagged: tagged || undefined,
  };
  return [{ type: 'provider', provider: 'openai', binding: bindingOf(model), data }];
}

export function echoIn(content: readonly { type: string }[]): Echo | undefined {
  return content.find((part): part is Echo => part.type === 'echo');
}

/** The content of an earlier answer, and the fields that carry its reasoning. OpenAI's types have none of these. */
export function withReasoning(answer: string, echo: Echo | undefined, repairs: Repairs): object {
  const text = (echo?.tagged ?? '') + answer;
  const fields = {
    content: text,
    reasoning_details: echo?.details.length ? echo.details : undefined,
    // Kimi refuses an empty string.
    reasoning_content: repairs.has('fillReasoningText') ? ' ' : undefined,
  };
  const plain = repairs.has('omitReasoningText') ? undefined : echo?.plain;
  if (!plain) return fields;
  if (plain.field !== 'parts') return { ...fields, [plain.field]: plain.text };
  const thinking = { type: 'thinking', thinking: [{ type: 'text', text: plain.text }] };
  return { ...fields, content: text ? [thinking, { type: 'text', text }] : [thinking] };
}
