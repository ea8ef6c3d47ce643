import type { Turn } from '../core/runs/runtime.ts';
import { filesOf } from '../core/sessions/message.ts';
import type { Failure } from '../platform/errors.ts';
import { clean, cutPoint, fold } from '../platform/text/text.ts';
import type { ProviderFailure } from './provider-errors.ts';

// A provider's error text may quote keys or the conversation. These functions make it safe to show.

const LONGEST_QUOTE = 500;

/** Keys by their usual prefixes (also half masked), credentials in headers and URLs, and long random strings. */
const SECRETS =
  /\b(?:sk-|gsk_|xai-|hf_|AIza)[\w*.-]{6,}|(?<=\bBearer )\S{8,}|(?<=:\/\/)[^\s/@]+(?=@)|(?<=[?&][\w-]{0,20}(?:key|token)=)[^\s&]+|[A-Za-z0-9+]{32,}/g;

/**
 * Ends a failure's message with the provider's own words, without secrets. They may quote the request, so the message
 * is only for the person whose run it is. `wordsForAdmins` makes the version that others may read.
 */
export function quoteProvider({ code, message }: Failure, words: string, apiKey?: string): ProviderFailure {
  const quote = withoutSecrets(words, apiKey);
  return quote ? { code, message: `${message} The provider said: ${quote}`, quote } : { code, message };
}

/** A provider's words as one short line, with no key in it. */
export function withoutSecrets(words: string, apiKey: string | undefined): string {
  const keyless = apiKey ? words.replaceAll(apiKey, '[key]') : words;
  const line = clean(keyless).replace(SECRETS, '[key]').replace(/\s+/g, ' ').trim();
  return line.length > LONGEST_QUOTE ? `${line.slice(0, cutPoint(line, LONGEST_QUOTE))}…` : line;
}

/** A provider's words, without anything from the conversation. */
export async function wordsForAdmins(quote: string, turn: Turn): Promise<string> {
  const { agent, history } = turn;
  const texts = agent.visibility === 'private' ? [agent.name, agent.systemPrompt] : [];
  const blocks = history.flatMap(({ content }) => content);
  for (const part of blocks) {
    if ('text' in part) texts.push(part.text);
    else if (part.type === 'tool_call') texts.push(JSON.stringify(part.input ?? ''));
    else if (part.type === 'provider') texts.push(JSON.stringify(part.data ?? ''));
  }
  const { partsOf } = await turn.viewFiles(history, { withoutPdfs: true });
  for (const part of filesOf(blocks).flatMap(partsOf)) if (part.type === 'text') texts.push(part.text);
  return withoutPrivateText(quote, texts.join('\n'), agent.model);
}

/** This many words in a row that the conversation also has are a quotation, however ordinary each one is. */
const QUOTATION_WORDS = 4;
const WORD = /[\p{L}\p{N}\p{M}]+/gu;
/** The index of the tool that an error is about, as in `tools.3.input_schema`. */
const TOOL_INDEX = /(?<=\b(?:tools|function_declarations)[.[])\d{1,3}(?=[.\]])/g;

/**
 * Replaces with "[…]" each word of `words` that `privateText` has too, so it does not matter how a provider marks,
 * escapes or shortens a quotation. `ERROR_WORDS` stay, unless they are part of a longer match. The model's name and
 * a tool's index always stay.
 */
export function withoutPrivateText(words: string, privateText: string, model: string): string {
  const text = unescaped(words);
  const known = fold(` ${privateText} ${unescaped(privateText)} `).replace(/[^\p{L}\p{N}]+/gu, ' ');
  const found = [...text.matchAll(WORD)].map(({ 0: word, index }) => ({
    word: fold(word),
    index,
    end: index + word.length,
  }));

  // Parts of words count too: a quotation may be cut inside one, and some scripts have no spaces between words.
  const hidden = found.map(() => false);
  for (const from of found.keys()) {
    for (let to = from + 1; to <= Math.min(from + QUOTATION_WORDS, found.length); to++) {
      const phrase = found.slice(from, to).map(({ word }) => word);
      if (!known.includes(phrase.join(' '))) break;
      if (phrase.length === QUOTATION_WORDS || phrase.some((word) => !ERROR_WORDS.has(word)))
        hidden.fill(true, from, to);
    }
  }

  const modelAt = model ? text.indexOf(model) : -1;
  const toolIndexes = [...text.matchAll(TOOL_INDEX)].map(({ index }) => index);
  let shown = '';
  let copied = 0;
  for (const [at, { index, end }] of found.entries()) {
    const isInModel = modelAt >= 0 && index >= modelAt && end <= modelAt + model.length;
    if (!hidden[at] || isInModel || toolIndexes.includes(index)) continue;
    if (copied === 0 || copied !== found[at - 1]?.end) shown += `${text.slice(copied, index)}[…]`;
    copied = end;
  }
  // Emoji come from people, not from error messages.
  return (shown + text.slice(copied)).replace(/\p{Extended_Pictographic}/gu, '');
}

/** Undoes the escapes of JSON, Python and URLs, behind which a quoted word would not be recognised. */
function unescaped(text: string): string {
  const decoded = text
    .replace(/(?:(?:\\{1,4}x|%)[0-9a-f]{2})+/gi, (bytes) => String(Buffer.from(bytes.replace(/[\\x%]/gi, ''), 'hex')))
    .replace(/\\{1,4}u([0-9a-fA-F]{4})/g, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)))
    .replace(/\\{1,4}(?:[nrt]|U[0-9a-fA-F]{8})/g, ' ');
  return clean(decoded);
}

/**
 * The ordinary words of providers' errors: grammar, verbs, nouns and adjectives. One of them alone reveals nothing
 * about a conversation, and an error without them cannot be read, so they are not redacted.
 */
const ERROR_WORDS: ReadonlySet<string> = new Set(
  `a about after again all already also an and another any are as at be because been before being below between both but by
  can cannot could did do does each either else few fewer first for from had has have here how however if in instead into is it its
  just least less may might more most must new next no none nor not nothing now of off on once one only or other our out
  over own per please re s same should since so some something still such t than that the their them then there these they
  this those through to too under unless until up us via was we were when where whether which while will with within without
  would yet you your
  accept accepted add added allow allowed appear apply call called change check choose configure configured contact contain
  continue create created denied deprecated disable disabled enable enabled ensure exceed exceeded exceeds exist exists
  expect expected expired fail failed find flagged follow forbidden found generate get given go got include increase learn
  make manage match matching need needed needs pass permitted propagate provide provided purchase raise reached read receive
  received recognized reduce refused regain rejected rejects remove renew request requested require required requires reset
  resets retry returned review see seen select send sent set sign specified specify start support supported supports
  suspended take try update upgrade use used using verified verify visit wait
  access account admin administrator amount anthropic api argument array balance beta billing block blocks body budget cap
  claude code com configuration console content context countries country credentials credit credits dashboard data day
  details docs documentation endpoint endpoints error errors feature field flag format function functions gateway google
  header help hour http https id ids image information input inputs issue item items json key keys length limit limits list
  location maximum memory message messages method minimum minute minutes mode model models month name number object openai
  option order org organization output parameter parameters pattern payload payment permission permissions plan plans
  platform policy project prompt properties property provider quota rate reason region regions requests resource response
  result retention role route rule schema seconds server service setting settings size status stream string subscription
  system team template terms territories territory text tier time token tokens tool tools type url usage user utc value
  version workspace
  active additional auto automatically available bad correct current currently custom daily default different empty enough
  extra free full high higher immediately incorrect insufficient internal invalid large later long longer low malformed many
  max missing monthly paid temporarily total unable unauthorized unavailable unexpected unique unknown unrecognized
  unsupported valid wrong`.split(/\s+/),
);
