import { type Db, json, sql } from '../../../platform/db/database.ts';
import { type Actor, actorJson } from '../../accounts/actor.ts';
import { RUN, type Run } from '../run.ts';

/** A run with its creator, and the chat that gets its answer. */
type ChatRun = Run & { actor: Actor; address: string; topic: string };

/** Those whose chat has an address that starts with `scheme`. */
export function unfinishedChatRuns(db: Db, scheme: string): Promise<ChatRun[]> {
  return db.rows<ChatRun>(sql`
    select ${RUN}, ${actorJson(sql`runs.space_id`)} as actor, s.address, c.topic
    from runs join chats c on c.id = runs.chat_id join spaces s on s.id = c.space_id join users u on u.id = runs.created_by
    where runs.chat_id is not null and runs.finished_at is null and (runs.status <> 'waiting' or runs.question is null)
      and starts_with(s.address, ${scheme})`);
}

/** Whether the run is running, and its chat has been sent all that came before. */
export async function mayShowPreview(db: Db, runId: string): Promise<boolean> {
  const rows = await db.rows(sql`
    select from runs r
    where id = ${runId} and status = 'running' and not exists (select from deliveries where chat_id = r.chat_id)`);
  return rows.length > 0;
}

export async function savePreview(db: Db, runId: string, preview: unknown): Promise<void> {
  await db.rows(sql`update runs set preview = ${json(preview)} where id = ${runId}`);
}

export async function readPreview(db: Db, runId: string): Promise<unknown> {
  const [run] = await db.rows<{ preview: unknown }>(sql`select preview from runs where id = ${runId}`);
  return run?.preview;
}
