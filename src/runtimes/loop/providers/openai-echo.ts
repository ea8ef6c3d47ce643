import type { Block } from '../../../sessions/message.ts';

/** One entry of OpenRouter's `reasoning_details`, or a fragment of one. */
export interface ReasoningDetail {
  type?: string;
  index?: number;
  text?: string | null;
  summary?: string | null;
  signature?: string | null;
}

/** What a message with calls must carry when it is sent back: Gemini refuses calls without their signatures. */
export interface Echo {
  type: 'echo';
  details: ReasoningDetail[];
  /** Each call's `extra_content`, in order; null for a call without. */
  extras: unknown[];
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
export function echoBlocks(model: string, details: ReasoningDetail[], extras: unknown[]): Block[] {
  if (details.length === 0 && !extras.some(Boolean)) return [];
  const data: Echo = { type: 'echo', details, extras };
  return [{ type: 'provider', provider: 'openai', binding: bindingOf(model), data }];
}

export function echoIn(content: readonly { type: string }[]): Echo | undefined {
  return content.find((part): part is Echo => part.type === 'echo');
}
