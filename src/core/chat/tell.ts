import { type Db, sql } from '../../platform/db/database.ts';
import { type Actor, isInPrivate } from '../accounts/actor.ts';
import { deliver, type Outbox } from '../outbox/outbox.ts';
import type { Marks } from '../sessions/message.ts';
import { addNote } from '../sessions/notes.ts';
import { type Chat, openChat, startSession } from './chats.ts';

/** The chat `chatId`; or if that is null, the actor's private chat. Undefined if no channel reaches it. */
export async function chatFor(db: Db, actor: Actor, chatId: string | null): Promise<Chat | undefined> {
  const [chat] = await db.rows<{ topic: string }>(sql`
    select c.topic from chats c join spaces s on s.id = c.space_id
    where s.id = ${actor.spaceId} and s.address is not null
      and (c.id = ${chatId} or (${chatId === null && isInPrivate(actor)} and c.topic = ''))`);
  return chat && openChat(db, actor, chat.topic);
}

export interface Announcement {
  chatId: string | null;
  /** Another session that gets the note, besides the chat's. */
  sessionId: string | null;
  /** For the person. */
  text: string;
  /** For the model, so that it understands a reply such as "done". */
  note: string;
  /** The person who wrote the text, or null if hango did. */
  authorId: string | null;
  /** Where the words in the note came from. */
  marks: Marks;
}

/** Says something to a person without a run, and puts it in the history of the conversation where they read it. */
export async function tell(outbox: Outbox, ownerId: string | null, to: Actor, message: Announcement): Promise<void> {
  const { db } = outbox;
  const chat = await chatFor(db, to, message.chatId);
  await deliver(
    outbox,
    { userId: to.userId, chatId: chat?.id },
    { type: 'text', text: message.text, senderId: message.authorId ?? undefined },
  );
  // Starting a session fails if there is no agent. Then the note is skipped, and the person still gets the text.
  const chatSessionId =
    chat && (chat.sessionId ?? (await startSession(db, ownerId, to, chat).catch(() => undefined))?.sessionId);
  for (const id of new Set([chatSessionId, message.sessionId]))
    if (id) await addNote(db, id, message.note, message.authorId, message.marks);
}
