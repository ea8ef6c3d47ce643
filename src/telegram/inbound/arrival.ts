import type { Message, Update, User } from 'grammy/types';
import { isPrivate, type Place } from '../addresses.ts';

interface Origin {
  /** Telegram's `update_id`. */
  id: number;
  place: Place;
}

interface ParsedCommand {
  name: string;
  /** The bot that it is for. */
  botUsername: string;
  argument: string;
}

export type Said = Origin & { kind: 'message'; senderId: number; message: Message };
export type Commanded = Origin & ParsedCommand & { kind: 'command'; senderId: number };
type Stopped = Origin & { kind: 'stop'; senderId: number };
type Moved = Origin & { kind: 'moved'; to: number };

/** An update that may concern hango, as the inbox keeps it. */
export type Arrival = Said | Commanded | Stopped | Moved;

export interface Identity {
  id: number;
  username: string;
}

/** What people can send and no model can read. */
export const UNSUPPORTED = ['video', 'video_note', 'animation', 'sticker', 'story', 'dice', 'game', 'paid_media'];
const WORDS = ['text', 'rich_message', 'location', 'contact', 'poll', 'checklist'];
/** A message with none of these is Telegram's own notice, such as of a pin or a new member. */
const CONTENT = [...WORDS, 'photo', 'live_photo', 'document', 'voice', 'audio', ...UNSUPPORTED];

/** Undefined for what hango ignores: edits, notices, bots, anonymous senders and other bots' commands. */
export function readUpdate(update: Update, me: Identity): Arrival | undefined {
  const { update_id: id, message, callback_query: press, stopped_message_generation: stop } = update;
  if (stop) {
    const place = { chatId: stop.chat.id, threadId: stop.message_thread_id };
    return { kind: 'stop', id, place, senderId: stop.chat.id };
  }
  if (press?.message) {
    const command = parseCommand(`/${press.data ?? ''}`, me);
    return (
      command && { kind: 'command', id, place: placeOfMessage(press.message), senderId: press.from.id, ...command }
    );
  }
  return message && readMessage(id, message, me);
}

function readMessage(id: number, message: Message, me: Identity): Arrival | undefined {
  const { chat, from, migrate_from_chat_id: before, migrate_to_chat_id: after } = message;
  if (before || after)
    return { kind: 'moved', id, place: { chatId: before ?? chat.id, threadId: undefined }, to: after ?? chat.id };
  if (!from || from.is_bot || message.sender_chat || !CONTENT.some((key) => key in message)) return undefined;

  const origin = { id, place: placeOfMessage(message), senderId: from.id };
  const command = message.forward_origin ? undefined : parseCommand(message.text ?? '', me);
  if (command && isNamed(me, command.botUsername)) return { kind: 'command', ...origin, ...command };
  return command && !isPrivate(origin.place) ? undefined : { kind: 'message', ...origin, message };
}

/** A path such as /etc/hosts is no command. */
function parseCommand(text: string, me: Identity): ParsedCommand | undefined {
  const [head, name, botUsername = me.username] = /^\/(\w+)(?:@(\w+))?(?=\s|$)/.exec(text) ?? [];
  return head && name ? { name: name.toLowerCase(), botUsername, argument: text.slice(head.length).trim() } : undefined;
}

/** Outside topics, `message_thread_id` only names a chain of replies. */
function placeOfMessage(message: Pick<Message, 'chat' | 'is_topic_message' | 'message_thread_id'>): Place {
  return { chatId: message.chat.id, threadId: message.is_topic_message ? message.message_thread_id : undefined };
}

function isNamed(me: Identity, username: string): boolean {
  return username.toLowerCase() === me.username.toLowerCase();
}

export function isSaid(arrival: Arrival): arrival is Said {
  return arrival.kind === 'message';
}

export function senderOf(update: Update): User | undefined {
  return (update.message ?? update.callback_query)?.from;
}

/** Every message in a topic counts as a reply to the topic's creation. */
export function repliedTo({ reply_to_message: replied }: Message): Message | undefined {
  return replied?.forum_topic_created ? undefined : replied;
}

export function isAddressed({ place, message }: Said, me: Identity): boolean {
  if (isPrivate(place) || repliedTo(message)?.from?.id === me.id) return true;
  if (message.forward_origin) return false;
  const text = message.text ?? message.caption ?? '';
  return (message.entities ?? message.caption_entities ?? []).some((entity) =>
    entity.type === 'text_mention'
      ? entity.user.id === me.id
      : entity.type === 'mention' && isNamed(me, text.slice(entity.offset + 1, entity.offset + entity.length)),
  );
}
