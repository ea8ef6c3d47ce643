import { type Db, json, type Sql, sql } from '../../platform/db/database.ts';
import { newId } from '../../platform/ids.ts';
import type { Block, Marks } from './message.ts';

// Only a run may move a session's head, so what hango says by itself waits here, and joins the history with the next run.

/** A reminder may fire for months in a chat where nobody writes, so only the newest notes are kept. */
const MOST_NOTES = 20;

export interface PendingNote {
  id: string;
  authorId: string | null;
  content: Block[];
}

/** Does nothing if the session is gone. `authorId` is the person whose words the note carries. */
export async function addNote(
  db: Db,
  sessionId: string,
  text: string,
  authorId: string | null,
  marks: Marks = {},
): Promise<void> {
  await db.rows(sql`
    insert into session_notes (id, session_id, author_id, content)
    select ${newId()}, id, ${authorId}, ${json([{ type: 'note', text: `[${text}]`, ...marks }])} from sessions where id = ${sessionId}`);
  await db.rows(sql`delete from session_notes where id in (
    select id from session_notes where session_id = ${sessionId} order by id desc offset ${MOST_NOTES})`);
}

/** The JSON of a session's `PendingNote`s, oldest first; null if it has none. */
export function notesJson(sessionId: Sql): Sql {
  return sql`(select json_agg(json_build_object('id', n.id, 'authorId', author_id, 'content', content) order by n.id)
    from session_notes n where n.session_id = ${sessionId})`;
}

/** Deletes the notes that have become these messages. */
export function deleteNotes(messages: { id: string }[], condition: Sql): Sql {
  return sql`delete from session_notes where id = any(${messages.map(({ id }) => id)}) and ${condition}`;
}

export async function clearNotes(db: Db, sessionId: string): Promise<void> {
  await db.rows(sql`delete from session_notes where session_id = ${sessionId}`);
}

export async function moveNotes(db: Db, fromSessionId: string, toSessionId: string): Promise<void> {
  await db.rows(sql`update session_notes set session_id = ${toSessionId} where session_id = ${fromSessionId}`);
}
