/** Where in Telegram a message goes. */
export interface Place {
  chatId: number;
  threadId: number | undefined;
}

export const SCHEME = 'telegram:';

/** The address of a space. A private chat has its person's id. */
export function addressOf(chatId: number): string {
  return `${SCHEME}${chatId}`;
}

export function topicOf({ threadId }: Place): string {
  return threadId === undefined ? '' : String(threadId);
}

export function placeOf(address: string, topic: string): Place {
  return { chatId: Number(address.slice(SCHEME.length)), threadId: topic ? Number(topic) : undefined };
}

export function isPrivate({ chatId }: Place): boolean {
  return chatId > 0;
}

export function inviteLink(botUsername: string, code: string): string {
  return `https://t.me/${botUsername}?start=${code}`;
}
