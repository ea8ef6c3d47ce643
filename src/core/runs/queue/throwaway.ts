import { sql } from '../../../platform/db/database.ts';
import { newId } from '../../../platform/ids.ts';
import type { Actor } from '../../accounts/actor.ts';
import type { Agent } from '../../agents/agent.ts';
import type { Upload } from '../../files/file.ts';
import { attachmentOf, type NewFile, readFiles } from '../../files/intake.ts';
import { storeFiles } from '../../files/store.ts';
import type { Outbox } from '../../outbox/outbox.ts';
import { insertMessages } from '../../sessions/history.ts';
import type { Block, Message } from '../../sessions/message.ts';
import { deleteSessions, insertThrowawaySession } from '../../sessions/sessions.ts';
import type { Run } from '../run.ts';
import type { Services } from '../services.ts';
import { createRun, type RunRequest } from './create.ts';

/** A message of a conversation that the client keeps. */
export interface Seed {
  role: 'user' | 'assistant';
  content: Block[];
  uploads: Upload[];
}

export interface Choice {
  agent: Agent;
  /** In place of the agent's own. */
  model?: Pick<Agent, 'provider' | 'model'>;
}

/** An ordinary run, in an unlisted session that starts with `seeds` and is deleted once the run has ended. */
export async function createThrowawayRun(
  services: Services,
  actor: Actor,
  { agent, model }: Choice,
  seeds: Seed[],
  request: Omit<RunRequest, 'target'>,
): Promise<Run> {
  const sessionId = newId();
  const files: NewFile[] = [];
  const messages: Message[] = [];
  for (const { role, content, uploads } of seeds) {
    const own = await readFiles(uploads, { owner: actor.userId });
    files.push(...own);
    const [parentId, authorId] = [messages.at(-1)?.id ?? null, role === 'user' ? actor.userId : null];
    messages.push({
      id: newId(),
      parentId,
      runId: null,
      role,
      authorId,
      content: [...own.map(attachmentOf), ...content],
    });
  }
  return services.db.transaction(async (db) => {
    await insertThrowawaySession(db, actor, {
      id: sessionId,
      agentId: agent.id,
      headId: messages.at(-1)?.id ?? null,
      model,
    });
    await db.rows(insertMessages(sessionId, messages, sql`true`));
    await storeFiles({ ...services, db }, files, sessionId);
    return createRun({ ...services, db }, actor, { ...request, target: { sessionId } });
  });
}

export async function throwAway({ db, bus }: Outbox, sessionId: string): Promise<void> {
  await deleteSessions(db, [sessionId]);
  bus.publish('deletion', sessionId);
}

/** Deletes the throwaway sessions that were left behind, because their client hung up or their node died. */
export async function sweepThrowaways({ db, bus }: Services): Promise<void> {
  const stale = await db.rows<{ id: string }>(sql`
    select s.id from sessions s where s.throwaway and not exists (
      select from runs where runs.session_id = s.id and coalesce(runs.finished_at, now()) > now() - interval '1 minute')`);
  for (const { id } of stale) await throwAway({ db, bus }, id);
}
