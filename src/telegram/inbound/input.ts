import type { Message } from 'grammy/types';
import { inputText, type RunRequest } from '../../core/runs/queue/create.ts';
import { explain, wordsIn } from '../../core/words/index.ts';
import { HangoError } from '../../platform/errors.ts';
import { nameForModel, truncate } from '../../platform/text/text.ts';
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
  /** It has no file and no forward, and so can be the answer to a question. */
  isOnlyText: boolean;
  inReplyTo: Replied | undefined;
  /** Of its first message. The ids in a chat count up. */
  messageId: number;
}

/** The message that a message replies to. */
interface Replied {
  text: string;
  /** What the model is told of it. */
  note: string;
  /** Whose it is. */
  from: 'sender' | 'bot' | 'other';
  sentAt: Date;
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
  const refusals = new Set<string>();
  let text = '';
  let usable = false;
  for (const [index, message] of messages.entries()) {
    const file = files[index];
    const words = wordsOf(message, file);
    if (file?.refusal) refusals.add(file.refusal);
    usable ||= !file?.refusal || Boolean(words);
    if (message.forward_origin) {
      quotes.push(`Forwarded from ${quoted(authorOf(message.forward_origin))}${describe(words, file)}`);
      continue;
    }
    if (file?.refusal) notes.push(`The message ${LEFT_OUT}${reasonFor(message, file.refusal)}`);
    if (file?.transcript) notes.push('The message is transcribed from speech');
    if (words) text += words + seamAfter(message);
  }

  const inReplyTo = reply && repliedIn(reply, files[messages.length], fetcher.bot.id);
  if (!inputText.safeParse([text, ...notes, ...quotes, inReplyTo?.note].join('')).success)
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
    isOnlyText: uploads.length === 0 && refusals.size === 0 && quotes.length === 0,
    inReplyTo,
    messageId: messages[0]?.message_id ?? 0,
  };
}

/**
 * The request's notes and quotes, with what it replies to. The bot passes on other people's words too, and only a
 * message from the present session has its provenance in the history.
 */
export function withReply(
  { notes = [], quotes = [] }: Pick<RunRequest, 'notes' | 'quotes'>,
  replied: Replied | undefined,
  sessionStart: Date,
): Pick<RunRequest, 'notes' | 'quotes'> {
  if (!replied) return { notes, quotes };
  const isKnown = replied.from === 'sender' || (replied.from === 'bot' && replied.sentAt >= sessionStart);
  return isKnown ? { notes: [replied.note, ...notes], quotes } : { notes, quotes: [replied.note, ...quotes] };
}

function reasonFor({ document }: Message, refusal: string): string {
  const name = document?.file_name ? ` (${quoted(nameForModel(document.file_name))})` : '';
  return `${name}. The person has been told: ${quoted(explain(wordsIn('en'), refusal))}`;
}

function wordsOf(message: Message | undefined, file: Fetched | undefined): string {
  return [message && textOf(message), file?.transcript].filter(Boolean).join('\n');
}

function repliedIn(message: Message, file: Fetched | undefined, botId: number): Replied {
  const replied = repliedTo(message);
  const authorId = replied?.forward_origin ? undefined : replied?.from?.id;
  const from = authorId === botId ? 'bot' : authorId === message.from?.id ? 'sender' : 'other';
  // Telegram gives whole seconds.
  const sentAt = new Date(((replied?.date ?? 0) + 1) * 1000);
  return { text: wordsOf(replied, undefined), note: replyNote(message, file, botId), from, sentAt };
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
