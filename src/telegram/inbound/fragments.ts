import type { Message } from 'grammy/types';

// Albums, long pastes and forwards come as several messages, and nothing marks the last.

const LONGEST_MESSAGE = 4096;
/** Telegram's apps cut a paste at a break anywhere in the second half of a full message. */
const SHORTEST_PIECE = 2000;
const SECONDS_APART = 2;
const ALBUM_WAIT_MS = 2000;
const WAIT_MS = 1000;

function mayBeCut({ text = '' }: Message): boolean {
  return text.length >= SHORTEST_PIECE;
}

function isSoonAfter(previous: Message, next: Message): boolean {
  return next.from?.id === previous.from?.id && next.date - previous.date <= SECONDS_APART;
}

export function continuesPaste(previous: Message, next: Message): boolean {
  return mayBeCut(previous) && next.text !== undefined && isSoonAfter(previous, next);
}

/** Whether two messages that follow each other in a chat were sent as one. */
export function belongTogether(previous: Message, next: Message): boolean {
  if (next.media_group_id && next.media_group_id === previous.media_group_id) return true;
  // More than ten photos come as several albums.
  const related = previous.forward_origin ?? next.forward_origin ?? (previous.media_group_id && next.media_group_id);
  return (Boolean(related) && isSoonAfter(previous, next)) || continuesPaste(previous, next);
}

/** How long to wait for more after `message`. An ordinary one waits for nothing. */
export function patienceAfter(message: Message): number {
  if (message.media_group_id) return ALBUM_WAIT_MS;
  return message.forward_origin || mayBeCut(message) ? WAIT_MS : 0;
}

/** What goes between `message` and the next: a full one was cut in the middle of a line. */
export function seamAfter({ text = '' }: Message): string {
  return text.length >= LONGEST_MESSAGE ? '' : '\n';
}
