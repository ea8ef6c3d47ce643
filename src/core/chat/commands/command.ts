import { truncate } from '../../../platform/text/text.ts';
import type { Actor } from '../../accounts/actor.ts';
import type { Button, ChatText } from '../../outbox/outbox.ts';
import type { Services } from '../../runs/services.ts';
import { type Words, wordsIn } from '../../words/index.ts';
import type { Chat } from '../chats.ts';

/** A known person in one of their chats. */
export interface ChatContext {
  /** Its `db` is the transaction that also marks the incoming message as handled. */
  services: Services;
  /** The person, acting in the chat's space. */
  actor: Actor;
  chat: Chat;
  words: Words;
}

/** A command that was typed, or whose button was pressed. */
export interface CommandCall extends ChatContext {
  /** What follows the command's name, trimmed. */
  argument: string;
  /** Every command, in the order of the menu. */
  commands: readonly Command[];
  /** The link that redeems an invite in this chat's channel. */
  inviteUrl: (code: string) => string;
}

/** Null for no reply, as when a run that is being stopped will say so itself. */
export type ChatReply = string | ChatText | null;

export interface Command {
  /** Without the slash. */
  name: string;
  /** Its line in the menu. A command without one is only for buttons. */
  describe?(language: string | null): string;
  /** `private` is for a private chat only, and `admin` for an admin's private chat. */
  scope: 'anywhere' | 'private' | 'admin';
  run(call: CommandCall): Promise<ChatReply>;
}

/** A command whose line in the menu is among the core's words. */
export function coreCommand(name: keyof Words['menu'], scope: Command['scope'], run: Command['run']): Command {
  return { name, scope, run, describe: (language) => wordsIn(language).menu[name] };
}

const LONGEST_ITEM = 300;

/** A numbered list with a button for each item. */
export function numbered(
  heading: string,
  items: { text: string; command: string }[],
  label: (number: number) => string,
  more: Button | undefined,
): ChatReply {
  const lines = items.map(
    ({ text }, index) => `${index + 1}. ${truncate(text, LONGEST_ITEM)}${text.length > LONGEST_ITEM ? '…' : ''}`,
  );
  const buttons = items.map(({ command }, index) => ({ label: label(index + 1), command }));
  return { text: [heading, ...lines].join('\n'), buttons: more ? [...buttons, more] : buttons };
}
