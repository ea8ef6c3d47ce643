import type { Message, MessageOrigin, User } from 'grammy/types';
import type { ReceivedMessage, RepliedMessage } from '../../core/chat/incoming.ts';
import { inputText } from '../../core/runs/queue/create.ts';
import { explain, wordsIn } from '../../core/words/index.ts';
import { HangoError } from '../../platform/errors.ts';
import { nameForModel, truncate } from '../../platform/text/text.ts';
import { splitPlain } from '../markdown/index.ts';
import { repliedTo } from './arrival.ts';
import { type DownloadContext, type FileResult, fetchFiles } from './files.ts';
import { separatorAfter } from './series.ts';

const LONGEST_QUOTE = 8000;
const NO_COMMENT = '(No comment was added.)';
const LEFT_OUT = 'came with an item that could not be read and is left out';

/** Other people's words are quoted as JSON, so that they cannot pass for the sender's or for hango's. */
const quoted = JSON.stringify;

interface ReadResult {
  /** Undefined when nothing usable is left. */
  message: ReceivedMessage | undefined;
  /** What the sender is told of their files, such as why one was left out, as codes for `explain`. */
  notices: string[];
}

/** Turns a series of Telegram's messages, with their files, into one message for the core. */
export async function readMessages(context: DownloadContext, messages: Message[]): Promise<ReadResult> {
  const receivedAt = new Date();
  // Each item of an album repeats what the album replies to.
  const reply = messages.find((message) => repliedTo(message) ?? message.external_reply);
  const replied = reply && (repliedTo(reply) ?? reply.external_reply);
  const files = await fetchFiles(context, replied ? [...messages, replied] : messages);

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
    if (words) text += words + separatorAfter(message);
  }

  const repliesTo = reply && repliedMessage(reply, files[messages.length], context.bot.id);
  if (!inputText.safeParse([text, ...notes, ...quotes, repliesTo?.note].join('')).success)
    throw new HangoError('attachment_too_large', 'The text is too long. Send less at a time.');
  const read = files.flatMap((result) => result?.file ?? []);
  text = text.trimEnd() || (read.length > 0 ? '' : NO_COMMENT);
  const isOnlyText = read.length === 0 && refusals.size === 0 && quotes.length === 0;
  const number = messages[0]?.message_id ?? 0;
  const message = { text, notes, quotes, files: read, receivedAt, number, isOnlyText, repliesTo };
  const warnings = read.some(({ reading }) => reading.isEncodingUnsure) ? ['encoding_unsure'] : [];
  return { message: usable ? message : undefined, notices: [...refusals, ...warnings] };
}

function reasonFor({ document }: Message, refusal: string): string {
  const name = document?.file_name ? ` (${quoted(nameForModel(document.file_name))})` : '';
  return `${name}. The person has been told: ${quoted(explain(wordsIn('en'), refusal))}`;
}

function wordsOf(message: Message | undefined, file: FileResult | undefined): string {
  return [message && textOf(message), file?.transcript].filter(Boolean).join('\n');
}

/** What `message` replies to. `file` is what became of that message's file. */
function repliedMessage(message: Message, file: FileResult | undefined, botId: number): RepliedMessage {
  const replied = repliedTo(message);
  const origin = replied?.forward_origin ?? message.external_reply?.origin;
  const name = origin ? authorOf(origin) : (replied?.sender_chat?.title ?? (replied?.from && nameOf(replied.from)));
  const whose = replied?.from?.id === botId ? 'your message' : `a message from ${quoted(name ?? 'someone')}`;
  const part = message.quote ? `; the part quoted is ${quoted(message.quote.text)}` : '';
  const authorId = replied?.forward_origin ? undefined : replied?.from?.id;
  return {
    note: `In reply to ${whose}${describe(truncate(wordsOf(replied, file), LONGEST_QUOTE), file)}${part}`,
    author: authorId === botId ? 'bot' : authorId === message.from?.id ? 'sender' : 'other',
    // Telegram gives whole seconds, so this rounds up.
    sentAt: new Date(((replied?.date ?? 0) + 1) * 1000),
    shows: (text) => wordsOf(replied, undefined).trim() === splitPlain(text).at(-1)?.text.trim(),
  };
}

function describe(words: string, result: FileResult | undefined): string {
  const parts = [
    result?.file && `, with the attached ${quoted(result.file.name)}`,
    result?.transcript && ', transcribed from speech',
    result?.refusal && `, which ${LEFT_OUT}`,
    words && `: ${quoted(words)}`,
  ];
  return parts.filter(Boolean).join('');
}

/** All that a message says in words, including what Telegram shows as a card or hides behind a link. */
function textOf(message: Message): string {
  const { rich_message: rich, location, venue, contact, poll, checklist } = message;
  if (rich) return flatten(rich);
  if (location) {
    const parts = [venue?.title, venue?.address, `latitude ${location.latitude}, longitude ${location.longitude}`];
    return `Location: ${parts.filter(Boolean).join(', ')}`;
  }
  if (contact) return `Contact: ${nameOf(contact)}, ${contact.phone_number}`;
  if (poll) return list(`Poll: ${poll.question}`, poll.options);
  if (checklist) return list(`Checklist: ${checklist.title}`, checklist.tasks);
  return withLinks(message);
}

function list(title: string, items: { text: string }[]): string {
  return [title, ...items.map(({ text }) => `- ${text}`)].join('\n');
}

function withLinks(message: Message): string {
  const text = message.text ?? message.caption ?? '';
  let result = '';
  let done = 0;
  for (const entity of message.entities ?? message.caption_entities ?? []) {
    if (entity.type !== 'text_link') continue;
    const end = entity.offset + entity.length;
    result += `${text.slice(done, end)} (${entity.url})`;
    done = end;
  }
  return result + text.slice(done);
}

/** The fields of rich blocks and spans that hold words, in reading order, with what separates their elements. */
const RICH_FIELDS = {
  summary: '',
  text: '',
  expression: '',
  alternative_text: '',
  blocks: '\n',
  items: '\n',
  cells: '\n',
  caption: '',
  url: '',
};

function flatten(node: unknown, separator = ''): string {
  if (typeof node === 'string') return node;
  // An array within an array is a table's row, whose cells go on one line.
  if (Array.isArray(node)) return node.map((child) => flatten(child, separator && ' | ')).join(separator);
  if (typeof node !== 'object' || node === null) return '';
  const fields = Object.entries(RICH_FIELDS).map(([key, between]) => flatten(Reflect.get(node, key), between));
  return fields.filter(Boolean).join(' ');
}

function nameOf({ first_name, last_name }: Pick<User, 'first_name' | 'last_name'>): string {
  return last_name ? `${first_name} ${last_name}` : first_name;
}

function authorOf(origin: MessageOrigin): string {
  if (origin.type === 'user') return nameOf(origin.sender_user);
  if (origin.type === 'hidden_user') return origin.sender_user_name;
  return (origin.type === 'chat' ? origin.sender_chat : origin.chat).title ?? 'a chat';
}
