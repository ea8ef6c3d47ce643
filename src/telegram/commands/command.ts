import type { Actor } from '../../accounts/actor.ts';
import type { Words } from '../../deliveries/catalog/index.ts';
import type { Chat } from '../../deliveries/chats.ts';
import type { Button } from '../../deliveries/outbox.ts';
import type { Services } from '../../runs/services.ts';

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
  botUsername: string;
}

/** Null when something else will speak, as a stopped run does. */
export type Reply = string | { text: string; buttons: Button[] } | null;

export interface Command {
  /** `private`: it shows or changes what is one person's. `admin` is private too. */
  scope: 'anywhere' | 'private' | 'admin';
  run(call: CommandCall): Promise<Reply>;
}
