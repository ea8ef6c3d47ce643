import type { Message, Update, User } from 'grammy/types';
import { isPrivate, type Place } from '../addresses.ts';
import type { BotIdentity } from '../bot.ts';

interface ArrivalBase {
  /** Telegram's `update_id`. */
  id: number;
  place: Place;
  /** Who sent a message or a command. */
  from?: User;
}

interface ParsedCommand {
  name: string;
  /** The bot that the command is for. */
  botUsername: string;
  argument: string;
}

export type MessageArrival = ArrivalBase & { kind: 'message'; senderId: number; message: Message };
export type CommandArrival = ArrivalBase & ParsedCommand & { kind: 'command'; senderId: number };

/** An update that may concern hango, as the inbox keeps it. `stop` is a draft's stop button; `moved` a group's new id. */
export type Arrival =
  | MessageArrival
  | CommandArrival
  | (ArrivalBase & { kind: 'stop'; senderId: number })
  | (ArrivalBase & { kind: 'moved'; to: number });

/** What people can send and no model can read. */
export const UNSUPPORTED = ['video_note', 'animation', 'sticker', 'story', 'dice', 'game', 'paid_media'];
const TEXTUAL = ['text', 'rich_message', 'location', 'contact', 'poll', 'checklist'];
/** A message with none of these is Telegram's own notice, such as of a pin or a new member. */
const CONTENT = [...TEXTUAL, 'photo', 'live_photo', 'document', 'voice', 'audio', 'video', ...UNSUPPORTED];

/** Undefined for what hango ignores: edits, notices, bots, anonymous senders and other bots' commands. */
export function readUpdate(update: Update, me: BotIdentity): Arrival | undefined {
  const { update_id: id, message, callback_query: press, stopped_message_generation: stop } = update;
  if (stop) {
    const place = { chatId: stop.chat.id, threadId: stop.message_thread_id };
    return { kind: 'stop', id, place, senderId: stop.chat.id };
  }
  if (press?.message) {
    const { from, data = '' } = press;
    const command = parseCommand(`/${data}`, me);
    return (
      command && { kind: 'command', id, place: placeOfMessage(press.message), senderId: from.id, from, ...command }
    );
  }
  return message && messageArrival(id, message, me);
}

function messageArrival(id: number, message: Message, me: BotIdentity): Arrival | undefined {
  const { chat, from, migrate_from_chat_id: before, migrate_to_chat_id: after } = message;
  if (before || after)
    return { kind: 'moved', id, place: { chatId: before ?? chat.id, threadId: undefined }, to: after ?? chat.id };
  if (!from || from.is_bot || message.sender_chat || !CONTENT.some((key) => key in message)) return undefined;

  const origin = { id, place: placeOfMessage(message), senderId: from.id, from };
  const command = message.forward_origin ? undefined : parseCommand(message.text ?? '', me);
  if (command && isNamed(me, command.botUsername)) return { kind: 'command', ...origin, ...command };
  return command && !isPrivate(origin.place) ? undefined : { kind: 'message', ...origin, message };
}

/** A path such as /etc/hosts is no command. */
function parseCommand(text: string, me: BotIdentity): ParsedCommand | undefined {
  const [head, name, botUsername = me.username] = /^\/(\w+)(?:@(\w+))?(?=\s|$)/.exec(text) ?? [];
  return head && name ? { name: name.toLowerCase(), botUsername, argument: text.slice(head.length).trim() } : undefined;
}

/** Outside topics, `message_thread_id` only names a chain of replies. */
function placeOfMessage(message: Pick<Message, 'chat' | 'is_topic_message' | 'message_thread_id'>): Place {
  return { chatId: message.chat.id, threadId: message.is_topic_message ? message.message_thread_id : undefined };
}

function isNamed(me: BotIdentity, username: string): boolean {
  return username.toLowerCase() === me.username.toLowerCase();
}

export function isMessage(arrival: Arrival): arrival is MessageArrival {
  return arrival.kind === 'message';
}

/** Telegram marks every message in a topic as a reply to the topic's creation, which does not count here. */
export function repliedTo({ reply_to_message: replied }: Message): Message | undefined {
  return replied?.forum_topic_created ? undefined : replied;
}

/** Whether it is meant for the bot. In a group, a message has to reply to the bot or mention it. */
export function isAddressed(arrival: Arrival, me: BotIdentity): boolean {
  if (arrival.kind !== 'message') return true;
  const { place, message } = arrival;
  if (isPrivate(place) || repliedTo(message)?.from?.id === me.id) return true;
  if (message.forward_origin) return false;
  const text = message.text ?? message.caption ?? '';
  return (message.entities ?? message.caption_entities ?? []).some((entity) =>
    entity.type === 'text_mention'
      ? entity.user.id === me.id
      : entity.type === 'mention' && isNamed(me, text.slice(entity.offset + 1, entity.offset + entity.length)),
  );
}
