import { truncate } from '../../../platform/text/text.ts';
import type { Actor } from '../../accounts/actor.ts';
import type { Button } from '../../outbox/outbox.ts';
import type { Services } from '../../runs/services.ts';
import { type Words, wordsIn } from '../../words/index.ts';
import type { Chat } from '../chats.ts';

/** A command from a known person, typed or pressed. */
export interface CommandCall {
  /** Its `db` is the transaction that also marks the update as handled. */
  services: Services;
  /** In the chat's space. */
  actor: Actor;
  chat: Chat;
  /** What follows the command's name, trimmed. */
  argument: string;
  words: Words;
  /** Every command, in the order of the menu. */
  commands: readonly Command[];
  /** The link that redeems an invite in this chat's channel. */
  inviteUrl: (code: string) => string;
}

/** Null when something else will speak, as a stopped run does. */
export type Reply = string | { text: string; buttons: Button[] } | null;

export interface Command {
  /** Without the slash. */
  name: string;
  /** Its line in the menu. A command without one is only for buttons. */
  describe?(language: string | null): string;
  /** `private`: it shows or changes what is one person's. `admin` is private too. */
  scope: 'anywhere' | 'private' | 'admin';
  run(call: CommandCall): Promise<Reply>;
}

/** The name and description of one of the core's commands. */
export function inMenu(name: keyof Words['menu']): Pick<Command, 'name' | 'describe'> {
  return { name, describe: (language) => wordsIn(language).menu[name] };
}

const LONGEST = 300;

/** A numbered list with a button for each item. */
export function numbered(
  heading: string,
  items: { text: string; command: string }[],
  label: (number: number) => string,
  more: Button | undefined,
): Reply {
  const lines = items.map(
    ({ text }, index) => `${index + 1}. ${truncate(text, LONGEST)}${text.length > LONGEST ? '…' : ''}`,
  );
  const buttons = items.map(({ command }, index) => ({ label: label(index + 1), command }));
  return { text: [heading, ...lines].join('\n'), buttons: more ? [...buttons, more] : buttons };
}
