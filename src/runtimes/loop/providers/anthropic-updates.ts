import type { BetaThinkingConfigAdaptive } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import { z } from 'zod';
import type { Block } from '../../../core/sessions/message.ts';
import { classifyError, type ProviderError } from '../../provider-errors.ts';

// With these two, a progress update holds a summary for the person, and blocks of real reasoning stay empty.
export const UPDATES_BETA = 'thinking-display-updates-2026-08-18';
export const SHOW_UPDATES: BetaThinkingConfigAdaptive = { type: 'adaptive', display: 'updates' };

/** Whether a model or a gateway has refused the `thinking` parameter or the beta header. */
export function refusesUpdates(error: ProviderError): boolean {
  const namesThem = /\b(display|adaptive|betas?|anthropic_beta)\b|(?<![.\w])thinking\b(?!`? block)/i.test(error.text);
  return namesThem && classifyError(error) !== 'provider_unavailable';
}

const thinkingBlock = z.object({ type: z.literal('thinking'), thinking: z.string() });

/**
 * An update is stored twice just before its call: as the signed thinking block, and as a text block for people and
 * for other models. Returns whether the block at `index` is that copy, which must not go back beside the original.
 */
export function isCopyOfUpdate(content: readonly Block[], index: number, binding: string | null): boolean {
  const [before, part, after] = [content[index - 1], content[index], content[index + 1]];
  if (before?.type !== 'provider' || part?.type !== 'text' || after?.type !== 'tool_call') return false;
  return before.binding === binding && thinkingBlock.safeParse(before.data).data?.thinking.trim() === part.text;
}
