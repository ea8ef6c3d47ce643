import type { Turn } from '../../core/runs/runtime.ts';
import { currentRequest } from '../../core/runs/worker/compaction.ts';
import type { Block, Message } from '../../core/sessions/message.ts';

export const CHARACTERS_PER_TOKEN = 4;
const TOKENS_PER_MEDIUM = 1600;

/** Whether the prompt has passed `limit` tokens, and a summary would shrink it by enough to pay for itself. */
export function needsCompaction(turn: Pick<Turn, 'history' | 'runId'>, limit: number): boolean {
  const { history } = turn;
  const size = sizeOf(history);
  if (size <= limit) return false;
  // No summary shortens the request, the system prompt or the tools. The first call after a summary shows their size.
  const floor = history[0]?.summary ? history.find(({ contextTokens }) => contextTokens)?.contextTokens : 0;
  return size - Math.max(floor ?? 0, estimateTokens(currentRequest(turn))) > limit / 2;
}

/** As the provider last counted it, plus an estimate of what has come since. */
export function sizeOf(history: readonly Message[]): number {
  return history.reduce(
    (size, { content, contextTokens }) => Math.max(size + estimateTokens(content), contextTokens ?? 0),
    0,
  );
}

export function estimateTokens(content: readonly Block[]): number {
  let characters = 0;
  for (const part of content) {
    if ('text' in part) characters += part.text.length;
    else if (part.type !== 'attachment') continue;
    else characters += part.media_type.startsWith('text/') ? part.size : TOKENS_PER_MEDIUM * CHARACTERS_PER_TOKEN;
  }
  return characters / CHARACTERS_PER_TOKEN;
}
