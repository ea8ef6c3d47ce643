import { type Db, sql } from '../../platform/db/database.ts';
import { HangoError } from '../../platform/errors.ts';
import type { Actor } from '../accounts/actor.ts';
import { auditChange } from '../accounts/audit.ts';
import { handOverFiles } from '../files/store.ts';
import { deliver } from '../outbox/outbox.ts';
import { handOverMessages, type PathEntry, pathTo } from '../sessions/history.ts';
import { clearNotes } from '../sessions/notes.ts';
import { deleteSessions, getSession, insertFork, moveHead, type Session, sandboxForks } from '../sessions/sessions.ts';
import { wordsIn } from '../words/index.ts';
import { dropRuns } from './queue/cancel.ts';
import type { Services } from './services.ts';
import { withdrawnMessageIds } from './worker/withdrawal.ts';

/** Tells the node that serves the subscription that a new session may soon have a run, so that it can prepare. */
export function expectRun({ config, db, bus }: Services, actor: Actor, sessionId: string): void {
  if (actor.spaceId === config.ownerId) db.afterCommit(() => bus.publish('session', sessionId));
}

// Fork, rewind and clear only move or copy a pointer. No message is deleted, and a runtime sees the change in its history.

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
 * they are an admin; `askerId` is whose it was.
 */
export function rewindSession(
  services: Services,
  actor: Actor,
  id: string,
  messageId?: string,
): Promise<Session & { askerId?: string | null }> {
  return whileIdle(services.db, actor, id, async (tx, { head_id }) => {
    const path = await pathTo(tx, head_id);
    const asked = messageId ? undefined : lastTurnIn(path, actor);
    const kept = messageId ? indexIn(path, messageId) + 1 : path.findIndex(({ runId }) => runId === asked?.runId);
    const session = await moveHead(tx, id, path[kept - 1]?.id ?? null);
    const dropped = path.slice(kept);
    const messageIds = [...dropped.map((message) => message.id), ...(await withdrawnMessageIds(tx, id, dropped))];
    for (const hooks of services.hooks) await hooks.onRewind?.({ ...services, db: tx }, id, messageIds);
    return { ...session, askerId: asked?.authorId };
  });
}

export function clearSession({ db }: Services, actor: Actor, id: string): Promise<Session> {
  return whileIdle(db, actor, id, async (tx) => {
    await clearNotes(tx, id);
    return moveHead(tx, id, null);
  });
}

/** Deletes a session with its messages, files and runs, and stops what is running in it. Its forks stay whole. */
export async function deleteSession(services: Services, actor: Actor, id: string): Promise<void> {
  const { db, bus } = services;
  const { sandbox } = await getSession(db, actor, id);
  if (sandbox) for (const fork of await sandboxForks(db, id)) await deleteSession(services, actor, fork);
  await db.transaction(async (tx) => {
    const tell = (chatId: string | null, text: string): Promise<void> =>
      deliver({ db: tx, bus }, { userId: actor.userId, chatId }, { type: 'text', text });
    // A wake-up that went past a question runs in a child session, which is deleted with this one.
    const which = sql`session_id = any(array(select id from sessions where id = ${id} or parent_id = ${id}))
      and (session_id = ${id} or origin = 'wakeup')`;
    const dropped = await dropRuns({ db: tx, bus }, which);
    for (const chatId of new Set(dropped.flatMap(({ chatId }) => chatId ?? [])))
      await tell(chatId, wordsIn(actor.language).answers.stopped);
    for (const { chatId, failureNotice } of dropped) if (failureNotice) await tell(chatId, failureNotice);
    await getSession(tx, actor, id, sql`for update`);
    for (const handover of await handOverMessages(tx, id)) await handOverFiles(tx, id, handover);
    await deleteSessions(tx, [id]);
    await auditChange(tx, actor, 'session_deleted', id);
    tx.afterCommit(() => bus.publish('deletion', id));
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

function indexIn(path: PathEntry[], messageId: string): number {
  const index = path.findIndex(({ id }) => id === messageId);
  if (index < 0)
    throw new HangoError('not_found', 'That message is not in the history of this session. List its messages.', 404);
  return index;
}

function lastTurnIn(path: PathEntry[], actor: Actor): PathEntry {
  const asked = path.findLast(({ authorId, runId }) => authorId !== null && runId !== null);
  if (!asked) throw new HangoError('nothing_to_undo', 'The session has no turn to take back.', 409);
  if (asked.authorId === actor.userId || actor.role === 'admin') return asked;
  throw new HangoError('not_yours', "The last turn is someone else's. Ask them, or an admin, to take it back.", 403);
}
