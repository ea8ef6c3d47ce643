import { throughOutage } from '../../platform/db/database.ts';
import { readApproval } from '../words/index.ts';
import { answerTo, contextOf, type Handler, type Invocation, suspend } from './invocation.ts';
import { arePersonsOwnWords } from './own-words.ts';
import { saveConsent, trustsServer } from './servers.ts';
import { type Disclosure, errorResult } from './tool.ts';

/** The person must see all that they approve. */
const LONGEST_SHOWN = 20_000;
/** Characters that a screen does not show, other than those that style or join an emoji. */
const INVISIBLE =
  /(?<!\p{Extended_Pictographic}[\p{Emoji_Modifier}\uFE0F]?(?=\u200D)|\p{Emoji}(?=\uFE0F))\p{Default_Ignorable_Code_Point}|[^\P{Cc}\n\t]/gu;

const NOBODY_TO_ASK =
  "This call needs the person's approval, and they cannot be asked in this run. Say in your answer what you wanted to do.";

/**
 * Has the person approve a call, if its tool always needs that or if it would disclose words that someone else could
 * have chosen. The run waits meanwhile, and comes back here with the answer. A no never gets this far:
 * `decide` turns it into `deny`, which `policy` returns.
 */
export function approval(next: Handler): Handler {
  return async (call) => {
    const { tool, claim, services, signal } = call;
    const wholeCall = `${tool.name} ${JSON.stringify(call.input, null, 2)}`;
    // A yes to the whole call stands, even if by now the person would be asked in other words.
    if (!tool.asks && readApproval(answerTo(call, wholeCall) ?? '') === 'yes') return next(call);

    const disclosure = tool.needsApproval ? undefined : await throughOutage(signal, () => needingConsent(call));
    if (!tool.needsApproval && !disclosure) return next(call);
    if (claim.unattended) return errorResult(NOBODY_TO_ASK);
    const text = withNothingHidden(disclosure?.summary ?? wholeCall);
    if (text.length > LONGEST_SHOWN)
      return errorResult('The arguments are too long for a person to approve. Do it in smaller steps.');
    const server = disclosure?.server;
    const answer = answerTo(call, text);
    if (answer === undefined) {
      const choices = server ? ['yes', 'no', 'always'] : ['yes', 'no'];
      return suspend(call, { waitsFor: { question: { text, choices, approval: true } } });
    }
    if (server && readApproval(answer) === 'always')
      await throughOutage(signal, () => saveConsent(services.db, claim.actor, server));
    return next(call);
  };
}

/**
 * The one rule for words that leave a person's space. They leave unasked if nobody else could have chosen them, if
 * they are the person's own from this turn, or if the person trusts the server that gets them.
 */
async function needingConsent(call: Invocation): Promise<Disclosure | undefined> {
  const { tool, claim, recorder } = call;
  if (!call.influenced) return undefined;
  const disclosure = await tool.discloses?.(call.input, contextOf(call));
  if (!disclosure || disclosure.words.every((words) => arePersonsOwnWords(words, claim, recorder.history)))
    return undefined;
  return disclosure.server && (await trustsServer(call.services, claim, disclosure.server)) ? undefined : disclosure;
}

function withNothingHidden(text: string): string {
  return text.replace(INVISIBLE, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}
