import type { Failure } from '../common/errors.ts';
import { clean, cutPoint, fold } from '../common/text.ts';
import type { Turn } from '../runs/runtime.ts';
import { faultOf } from './provider-errors.ts';

type Conversation = Pick<Turn, 'agent' | 'history' | 'readAttachment'>;

const LEAD_IN = ' The provider said: ';
const LONGEST_QUOTE = 500;

/** Keys by their usual prefixes (also half masked), credentials in headers and URLs, and long random strings. */
const SECRETS =
  /\b(?:sk-|gsk_|xai-|hf_|AIza)[\w*.-]{6,}|(?<=\bBearer )\S{8,}|(?<=:\/\/)[^\s/@]+(?=@)|(?<=[?&][\w-]{0,20}(?:key|token)=)[^\s&]+|[A-Za-z0-9+]{32,}/g;

/**
 * Ends a failure's message with the provider's own words, less secrets. They may quote the request, so the message is
 * only for the person whose run it is. `withWordsForAdmins` makes the version that others may read.
 */
export function quoteProvider({ code, message }: Failure, words: string, apiKey?: string): Failure {
  const quote = withoutSecrets(words, apiKey);
  return { code, message: quote ? message + LEAD_IN + quote : message };
}

/** A provider's words as one short line, with no key in it. */
export function withoutSecrets(words: string, apiKey: string | undefined): string {
  const keyless = apiKey ? words.replaceAll(apiKey, '[key]') : words;
  const line = clean(keyless).replace(SECRETS, '[key]').replace(/\s+/g, ' ').trim();
  return line.length > LONGEST_QUOTE ? `${line.slice(0, cutPoint(line, LONGEST_QUOTE))}…` : line;
}

/** For a failure from `quoteProvider`, sets `provider_said`: the same words, less anything from the conversation. */
export async function withWordsForAdmins(failure: Failure, turn: Conversation): Promise<Failure> {
  const start = failure.message.indexOf(LEAD_IN);
  if (start < 0 || faultOf(failure.code) === 'message') return failure;
  const words = failure.message.slice(start + LEAD_IN.length);
  return { ...failure, provider_said: withoutPrivateText(words, await privateTextOf(turn), turn.agent.model) };
}

async function privateTextOf({ agent, history, readAttachment }: Conversation): Promise<string> {
  const texts = agent.visibility === 'private' ? [agent.name, agent.systemPrompt] : [];
  for (const part of history.flatMap(({ content }) => content)) {
    if ('text' in part) texts.push(part.text);
    else if (part.type === 'tool_call') texts.push(JSON.stringify(part.input ?? ''));
    else if (part.type === 'provider') texts.push(JSON.stringify(part.data ?? ''));
    else texts.push(part.name, part.media_type.startsWith('text/') ? String(await readAttachment(part.id)) : '');
  }
  return texts.join('\n');
}

/** Words that errors are made of. Alone they give nothing away, and an error without them cannot be read. */
const ERROR_WORDS = new Set(
  `a an and are as at be been but by can cannot do does for from go has have if in is it its may more must no not of on
  only or please s t than that the this to too try up use used was when which will with you your
  access account again allowed anthropic api available balance billing claude com content country credit credits current
  data details disabled enable enabled error exceeded expected failed field found function http https input invalid key
  limit limits location low message messages mode model models name openai organization parameter plan plans project
  provider purchase quota reached region request required requires retention schema set settings support supported text
  tool tools type unknown unsupported upgrade usage user valid value workspace`.split(/\s+/),
);
/** This many words in a row that the conversation also has are a quotation, however ordinary each one is. */
const QUOTED_RUN = 4;
const WORD = /[\p{L}\p{N}\p{M}]+/gu;

/**
 * Replaces with "[…]" each word of `words` that `privateText` has too, so it does not matter how a provider marks,
 * escapes or shortens a quotation. Error words stay, unless they are part of a longer match. So does the model's name.
 */
export function withoutPrivateText(words: string, privateText: string, model: string): string {
  const text = unescaped(words);
  const known = fold(` ${privateText} ${unescaped(privateText)} `).replace(/[^\p{L}\p{N}]+/gu, ' ');
  const found = [...text.matchAll(WORD)].map(({ 0: word, index }) => ({
    word: fold(word),
    index,
    end: index + word.length,
  }));
  const isShared = (from: number, count: number): boolean => {
    const run = found.slice(from, from + count).map(({ word }) => word);
    return from >= 0 && run.length === count && known.includes(` ${run.join(' ')} `);
  };

  // Part of a word counts too: a quotation may be cut inside one, and some scripts have no spaces between words.
  const hidden = found.map(({ word }) => !ERROR_WORDS.has(word) && known.includes(word));
  for (const at of found.keys()) if (isShared(at, QUOTED_RUN)) hidden.fill(true, at, at + QUOTED_RUN);
  // An error word is hidden where it continues a hidden word, in either direction, as it does in the conversation.
  for (const at of found.keys()) hidden[at] ||= Boolean(hidden[at - 1]) && isShared(at - 1, 2);
  for (const at of [...found.keys()].reverse()) hidden[at] ||= Boolean(hidden[at + 1]) && isShared(at, 2);

  const modelAt = model ? text.indexOf(model) : -1;
  let shown = '';
  let copied = 0;
  for (const [at, { index, end }] of found.entries()) {
    if (!hidden[at] || (modelAt >= 0 && index >= modelAt && end <= modelAt + model.length)) continue;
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
