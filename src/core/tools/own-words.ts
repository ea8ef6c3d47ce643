import { deliver } from '../outbox/outbox.ts';
import type { ToolContext } from './tool.ts';
import type { Marks } from '../sessions/message.ts';
import { INFLUENCED } from '../sessions/provenance.ts';
import { givenAddressesIn } from './given-addresses.ts';

/**
 * Shows the person what has gone out in their name. A chat keeps no trace of tool calls, so there it always does;
 * elsewhere only if someone else could have steered the model.
 */
export async function sendReceipt(context: ToolContext, heading: string, words: string): Promise<void> {
  const { actor, run, influenced } = context;
  if (run.sandboxId || !(run.chatId || influenced)) return;
  await deliver(context, { userId: actor.userId, chatId: run.chatId }, { type: 'text', text: `${heading}\n${words}` });
}


const WORD_PART = /[\p{L}\p{M}\p{N}]/u;

/**
 * Whether the person has written `words` in this turn, as whole words. A model may add a capital and a full stop.
 * Any other difference, even of case or spacing, could carry a secret.
 */
export function areOwnWords(words: string, { history, run }: Pick<ToolContext, 'history' | 'run'>): boolean {
  // A wake-up, a task or a message between sessions starts with text from another turn, which may hold a secret.
  const isFromPerson = run.origin === 'api' || run.origin === 'telegram';
  const written = history
    .filter(({ role, runId }) => isFromPerson && role === 'user' && runId === run.id)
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

/** The marks for a text that a later run will read, such as a memory, a wake-up or a task. */
export async function marksFor(text: string, context: ToolContext): Promise<Marks> {
  const mayBeSteered = context.influenced && !areOwnWords(text, context);
  return mayBeSteered ? { ...INFLUENCED, addresses: await givenAddressesIn(text, context) } : {};
}
