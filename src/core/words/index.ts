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

/** In hango's languages. */
const YES = /^(y|yes|ok|okay|sure|allow|approve|có|co|vâng|dạ|ừ|đồng ý|dong y|được|duoc|cho phép|cho phep)[.!]?$/;
const ALWAYS = /^(always|always allow|luôn|luon|luôn cho phép|luon cho phep)[.!]?$/;

/** Reads an answer to an approval. Anything unclear is a no. In a group, the answer may name the bot. */
export function readApproval(answer: string): 'yes' | 'always' | 'no' {
  const plain = answer
    .normalize()
    .toLowerCase()
    .replace(/@\w+bot\b,?/, '')
    .trim();
  return YES.test(plain) ? 'yes' : ALWAYS.test(plain) ? 'always' : 'no';
}
