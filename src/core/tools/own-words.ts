import type { Claim } from '../runs/queue/claim.ts';
import { isFromPerson } from '../runs/run.ts';
import type { Message } from '../sessions/message.ts';

const WORD_PART = /[\p{L}\p{M}\p{N}]/u;

/**
 * Whether the person has written `words` in this turn, as whole words. A model may add a capital and a full stop.
 * Any other difference, even of case or spacing, could carry a secret.
 */
export function arePersonsOwnWords(words: string, run: Claim, history: readonly Message[]): boolean {
  // A wake-up, a task or a message between sessions starts with text from another turn, which may hold a secret.
  const written = history
    .filter(({ role, runId }) => isFromPerson(run.origin) && role === 'user' && runId === run.id)
    .flatMap(({ content }) => content.flatMap((part) => (part.type === 'text' && !part.provenance ? part.text : [])));
  if (run.answer?.typed) written.push(run.answer.text);
  const exact = words.normalize().replace(/(?<=.)[.!]$/, '');
  const forms = [exact, exact.charAt(0).toLowerCase() + exact.slice(1)];
  return !exact || written.some((text) => forms.some((form) => hasWholeWords(text.normalize(), form)));
}

function hasWholeWords(text: string, words: string): boolean {
  for (let at = text.indexOf(words); at >= 0; at = text.indexOf(words, at + 1))
    if (!WORD_PART.test(text.charAt(at - 1) + text.charAt(at + words.length))) return true;
  return false;
}
