import { type Db, sql } from '../../platform/db/database.ts';
import { type Actor, isInPrivate } from '../accounts/actor.ts';
import { deliver, type Outbox } from '../outbox/outbox.ts';
import type { Marks } from '../sessions/message.ts';
import { addNote } from '../sessions/notes.ts';
import { type Chat, openChat, startSession } from './chats.ts';

/** The chat `chatId`, or else the actor's private chat if they have one. */
export async function chatFor(db: Db, actor: Actor, chatId: string | null): Promise<Chat | undefined> {
  const [chat] = await db.rows<{ topic: string }>(sql`
    select topic from chats c join spaces s on s.id = c.space_id
    where s.id = ${actor.spaceId} and address is not null
      and (c.id = ${chatId} or (${chatId === null && isInPrivate(actor)} and topic = ''))`);
  return chat && openChat(db, actor, chat.topic);
}

export interface Telling {
  chatId: string | null;
  /** A session that is to know of it, besides the chat's. */
  sessionId: string | null;
  /** For the person. */
  text: string;
  /** For the model, so that it understands a reply such as "done". */
  note: string;
  /** Whose words it carries, if a person's. */
  authorId: string | null;
  /** Where the words in the note came from. */
  marks: Marks;
}

/** Says something to a person without a run, and puts it in the history of the conversation where they read it. */
export async function tell(outbox: Outbox, ownerId: string | null, to: Actor, telling: Telling): Promise<void> {
  const { db } = outbox;
  const chat = await chatFor(db, to, telling.chatId);
  await deliver(
    outbox,
    { userId: to.userId, chatId: chat?.id },
    { type: 'text', text: telling.text, senderId: telling.authorId ?? undefined },
  );
  // With no agent to start a session there is no history to enter, and the person has still been told.
  const chatSessionId =
    chat && (chat.sessionId ?? (await startSession(db, ownerId, to, chat).catch(() => undefined))?.sessionId);
  for (const id of new Set([chatSessionId, telling.sessionId]))
    if (id) await addNote(db, id, telling.note, telling.authorId, telling.marks);
}
