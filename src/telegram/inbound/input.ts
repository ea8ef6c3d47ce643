import type { Message } from 'grammy/types';
import { HangoError } from '../../common/errors.ts';
import { truncate } from '../../common/text.ts';
import { inputText, type RunRequest } from '../../runs/create.ts';
import { repliedTo } from './arrival.ts';
import { type Fetched, type Fetcher, fetchFiles } from './files.ts';
import { seamAfter } from './fragments.ts';
import { authorOf, nameOf, textOf } from './text.ts';

const LONGEST_QUOTE = 8000;
const NO_COMMENT = '(No comment was added.)';
const LEFT_OUT = 'came with an item that could not be read and is left out';

export interface Input {
  /** Undefined when nothing usable is left. */
  request: Pick<RunRequest, 'text' | 'notes' | 'quotes' | 'uploads' | 'receivedAt'> | undefined;
  /** Why items were left out, as codes for `explain`. */
  refusals: string[];
  forwarded: boolean;
  /** The words of the message that it replies to. */
  inReplyTo: string | undefined;
}

/** Other people's words are quoted as JSON, so that they cannot pass for the sender's or for hango's. */
const quoted = JSON.stringify;

/** Makes one input of messages that were sent as one. */
export async function readInput(fetcher: Fetcher, messages: Message[], signal: AbortSignal): Promise<Input> {
  const receivedAt = new Date();
  // Each item of an album repeats what the album replies to.
  const reply = messages.find((message) => repliedTo(message) ?? message.external_reply);
  const replied = reply && (repliedTo(reply) ?? reply.external_reply);
  const files = await fetchFiles(fetcher, replied ? [...messages, replied] : messages, signal);

  const notes: string[] = [];
  const quotes: string[] = [];
  if (reply)
    (isOwnTalk(reply, fetcher.bot.id) ? notes : quotes).push(replyNote(reply, files[messages.length], fetcher.bot.id));
  const refusals = new Set<string>();
  let text = '';
  let usable = false;
  for (const [index, message] of messages.entries()) {
    const file = files[index];
    const words = wordsOf(message, file);
    if (file?.refusal) refusals.add(file.refusal);
    // A caption is about its file, and no use without it; a forwarded post stands by itself.
    usable ||= !file?.refusal || Boolean(message.forward_origin && words);
    if (message.forward_origin) {
      quotes.push(`Forwarded from ${quoted(authorOf(message.forward_origin))}${describe(words, file)}`);
      continue;
    }
    if (file?.refusal) notes.push(`The message ${LEFT_OUT}`);
    if (file?.transcript) notes.push('The message is transcribed from speech');
    if (words) text += words + seamAfter(message);
  }

  if (!inputText.safeParse([text, ...notes, ...quotes].join('')).success)
    throw new HangoError('attachment_too_large', 'The text is too long. Send less at a time.');
  const uploads = files.flatMap((file) => file?.upload ?? []);
  const request = {
    text: text.trimEnd() || (uploads.length > 0 ? '' : NO_COMMENT),
    notes,
    quotes,
    uploads,
    receivedAt,
  };
  return {
    request: usable ? request : undefined,
    refusals: [...refusals],
    forwarded: messages.some((message) => message.forward_origin),
    inReplyTo: reply && wordsOf(repliedTo(reply), undefined),
  };
}

function wordsOf(message: Message | undefined, file: Fetched | undefined): string {
  return [message && textOf(message), file?.transcript].filter(Boolean).join('\n');
}

/** Whether `message` replies to its own sender or to the bot. */
function isOwnTalk(message: Message, botId: number): boolean {
  const replied = repliedTo(message);
  return replied !== undefined && !replied.forward_origin && [botId, message.from?.id].includes(replied.from?.id);
}

function replyNote(message: Message, file: Fetched | undefined, botId: number): string {
  const replied = repliedTo(message);
  const origin = replied?.forward_origin ?? message.external_reply?.origin;
  const author = origin ? authorOf(origin) : (replied?.sender_chat?.title ?? (replied?.from && nameOf(replied.from)));
  const whose = replied?.from?.id === botId ? 'your message' : `a message from ${quoted(author ?? 'someone')}`;
  const part = message.quote ? `; the part quoted is ${quoted(message.quote.text)}` : '';
  return `In reply to ${whose}${describe(truncate(wordsOf(replied, file), LONGEST_QUOTE), file)}${part}`;
}

function describe(words: string, file: Fetched | undefined): string {
  const parts = [
    file?.upload && `, with the attached ${quoted(file.upload.name)}`,
    file?.transcript && ', transcribed from speech',
    file?.refusal && `, which ${LEFT_OUT}`,
    words && `: ${quoted(words)}`,
  ];
  return parts.filter(Boolean).join('');
}
