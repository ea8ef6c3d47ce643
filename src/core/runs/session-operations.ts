import type { Actor } from '../accounts/actor.ts';
import { HangoError } from '../../platform/errors.ts';
import { type Db, sql } from '../../platform/db/database.ts';
import { undoEdits } from '../../runtimes/claude-cli/native/file-edits.ts';
import { type Link, pathTo } from '../sessions/history.ts';
import { clearNotes } from '../sessions/notes.ts';
import { getSession, insertFork, moveHead, type Session } from '../sessions/sessions.ts';
import type { Services } from './services.ts';
import { withdrawnBehind } from './worker/withdrawal.ts';

/** Tells whichever node runs Claude Code that a new session may soon need a process. */
export function expectRun({ config, db, bus }: Services, actor: Actor, sessionId: string): void {
  if (actor.spaceId === config.claudeCli.ownerId) db.afterCommit(() => bus.publish('session', sessionId));
}

// Each of these only moves or copies a pointer. No message is deleted, and a runtime sees the change in its history.

/** A new session with the same agent, and the history up to `messageId`, or all of it. */
export function forkSession({ db }: Services, actor: Actor, id: string, messageId?: string): Promise<Session> {
  return db.transaction(async (tx) => {
    const source = await getSession(tx, actor, id, sql`for key share`);
    if (messageId) indexIn(await pathTo(tx, source.head_id), messageId);
    const fork = await insertFork(tx, id, messageId ?? source.head_id);
    if (fork) return fork;
    throw new HangoError('invalid_request', "A task's or a completion's session cannot be forked. Fork a listed one.");
  });
}

/**
 * Makes `messageId` the last message. Without one, takes back the last turn, which has to be the actor's own unless
 * they are an admin; `askerId` is whose it was. File edits are undone too.
 */
export function rewindSession(
  { db, config }: Services,
  actor: Actor,
  id: string,
  messageId?: string,
): Promise<Session & { askerId?: string | null }> {
  return whileIdle(db, actor, id, async (tx, { head_id }) => {
    const path = await pathTo(tx, head_id);
    const asked = messageId ? undefined : lastTurnIn(path, actor);
    const kept = messageId ? indexIn(path, messageId) + 1 : path.findIndex(({ runId }) => runId === asked?.runId);
    const session = await moveHead(tx, id, path[kept - 1]?.id ?? null);
    const dropped = path.slice(kept);
    const messageIds = [...dropped.map((message) => message.id), ...(await withdrawnBehind(tx, id, dropped))];
    await undoEdits(tx, id, messageIds, config.claudeCli.serve);
    return { ...session, askerId: asked?.authorId };
  });
}

export function clearSession({ db }: Services, actor: Actor, id: string): Promise<Session> {
  return whileIdle(db, actor, id, async (tx) => {
    await clearNotes(tx, id);
    return moveHead(tx, id, null);
  });
}

/** The lock on the session also holds off new runs, whose foreign key waits for it. */
function whileIdle(
  db: Db,
  actor: Actor,
  id: string,
  change: (tx: Db, session: Session) => Promise<Session>,
): Promise<Session> {
  return db.transaction(async (tx) => {
    const session = await getSession(tx, actor, id, sql`for update`);
    const busy = await tx.rows(sql`select from runs where session_id = ${id} and finished_at is null limit 1`);
    if (busy.length > 0)
      throw new HangoError('session_busy', 'The session has an unfinished run. Wait for it, or cancel it.', 409);
    return change(tx, session);
  });
}

function indexIn(path: Link[], messageId: string): number {
  const index = path.findIndex(({ id }) => id === messageId);
  if (index < 0)
    throw new HangoError('not_found', 'That message is not in the history of this session. List its messages.', 404);
  return index;
}

function lastTurnIn(path: Link[], actor: Actor): Link {
  const asked = path.findLast(({ authorId, runId }) => authorId !== null && runId !== null);
  if (!asked) throw new HangoError('nothing_to_undo', 'The session has no turn to take back.', 409);
  if (asked.authorId === actor.userId || actor.role === 'admin') return asked;
  throw new HangoError('not_yours', "The last turn is someone else's. Ask them, or an admin, to take it back.", 403);
}
