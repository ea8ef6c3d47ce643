import { throughOutage } from '../../platform/db/database.ts';
import { type Disclosure, SUSPEND, type ToolResult } from './tool.ts';
import { saveConsent, trustsServer } from './consents.ts';
import { areOwnWords } from './own-words.ts';
import { type Handler, type Invocation, refusal } from './chain.ts';

/** The person must see all that they approve. */
const LONGEST_SHOWN = 20_000;
/** In the catalog's languages. Anything else is a no, and the model is given the words. */
const YES = /^(y|yes|ok|okay|sure|allow|approve|có|co|vâng|dạ|ừ|đồng ý|dong y|được|duoc|cho phép|cho phep)[.!]?$/;
const ALWAYS = /^(always|always allow|luôn|luon|luôn cho phép|luon cho phep)[.!]?$/;
/** Characters that a screen does not show, other than those that style or join an emoji. */
const INVISIBLE =
  /(?<!\p{Extended_Pictographic}[\p{Emoji_Modifier}\uFE0F]?(?=\u200D)|\p{Emoji}(?=\uFE0F))\p{Default_Ignorable_Code_Point}|[^\P{Cc}\n\t]/gu;

const NOBODY_TO_ASK =
  "This call needs the person's approval, and they cannot be asked in this run. Say in your answer what you wanted to do.";

/** In a group, an answer may name the bot. */
function plain(answer: string): string {
  return answer
    .normalize()
    .toLowerCase()
    .replace(/@\w+bot\b,?/, '')
    .trim();
}

export function isApproval(answer: string): boolean {
  return YES.test(plain(answer)) || ALWAYS.test(plain(answer));
}

export function denial(answer: string): ToolResult {
  return refusal(`The person did not allow this call, so it did not run. They said: ${answer}`);
}

/**
 * Has the person approve a call, if its tool always needs that or if it would disclose words that someone else could
 * have chosen. The run waits meanwhile, and comes back here with the answer.
 */
export function approval(next: Handler): Handler {
  return async (call) => {
    const { tool, context } = call;
    const { db, actor, run, signal } = context;
    const wholeCall = `${tool.name} ${JSON.stringify(call.input, null, 2)}`;
    const { answer: given } = run;
    if (!tool.asks && given?.callId === call.id && given.fingerprint === call.fingerprint) {
      // A no stands, even if the call would by now need no approval. So does a yes to the whole call.
      if (!isApproval(given.text)) return denial(given.text);
      if (given.asked === wholeCall && !ALWAYS.test(plain(given.text))) return next(call);
    }

    const disclosure = tool.needsApproval ? undefined : await throughOutage(signal, () => needingConsent(call));
    if (!tool.needsApproval && !disclosure) return next(call);
    if (run.unattended) return refusal(NOBODY_TO_ASK);
    const text = withNothingHidden(disclosure?.summary ?? wholeCall);
    if (text.length > LONGEST_SHOWN)
      return refusal('The arguments are too long for a person to approve. Do it in smaller steps.');
    const server = disclosure?.server;
    const answer = context.ask({ text, choices: server ? ['yes', 'no', 'always'] : ['yes', 'no'], approval: true });
    if (answer === SUSPEND) return 'suspended';
    if (server && ALWAYS.test(plain(answer))) await throughOutage(signal, () => saveConsent(db, actor, server));
    return next(call);
  };
}

/**
 * The one rule for words that leave a person's space. They leave unasked if nobody else could have chosen them, if
 * they are the person's own from this turn, or if the person trusts the server that gets them.
 */
async function needingConsent({ tool, input, context }: Invocation): Promise<Disclosure | undefined> {
  if (!context.influenced) return undefined;
  const disclosure = await tool.discloses?.(input, context);
  if (!disclosure || disclosure.words.every((words) => areOwnWords(words, context))) return undefined;
  return disclosure.server && (await trustsServer(context, disclosure.server)) ? undefined : disclosure;
}

function withNothingHidden(text: string): string {
  return text.replace(INVISIBLE, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}
