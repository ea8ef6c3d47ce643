import type { Sender } from '../core/chat/incoming.ts';

/** A Telegram chat, or one topic of it. */
export interface Place {
  chatId: number;
  threadId: number | undefined;
}

export const SCHEME = 'telegram:';

/** The core's address for a chat or a person. A private chat has the same id as its person. */
export function addressOf(chatId: number): string {
  return `${SCHEME}${chatId}`;
}

export function senderOf({ senderId, place }: { senderId: number; place: Place }): Sender {
  return { address: addressOf(senderId), chatAddress: addressOf(place.chatId), topic: String(place.threadId ?? '') };
}

export function placeOf(address: string, topic: string): Place {
  return { chatId: Number(address.slice(SCHEME.length)), threadId: topic ? Number(topic) : undefined };
}

export function isPrivate({ chatId }: Pick<Place, 'chatId'>): boolean {
  return chatId > 0;
}

export function inviteLink(botUsername: string, code: string): string {
  return `https://t.me/${botUsername}?start=${code}`;
}
