import { translations } from '../../platform/languages.ts';
import { en, type Words } from './en.ts';
import { vi } from './vi.ts';

export type { Words };

/** What the core says to people, in their language. A feature keeps its own words. */
export const wordsIn = translations({ en, vi });

/** Plain words for a failure or refusal, by its code. */
export function explain(words: Words, code: string): string {
  const known: Record<string, string | (() => string)> = words.failures;
  const text = (Object.hasOwn(known, code) && known[code]) || words.failures.internal_error;
  return typeof text === 'string' ? text : text();
}
