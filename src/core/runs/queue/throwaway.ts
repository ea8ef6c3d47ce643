import type { Actor } from '../../accounts/actor.ts';
import type { Agent } from '../../agents/agent.ts';
import { newId } from '../../../platform/ids.ts';
import { type Db, json, sql } from '../../../platform/db/database.ts';
import { checkUploads, referenceTo, storeAttachments, type Upload } from '../../files/attachments.ts';
import { insertMessages } from '../../sessions/history.ts';
import type { Block, Message } from '../../sessions/message.ts';
import { createRun, type RunRequest } from './create.ts';
import type { Run } from '../run.ts';
import type { Services } from '../services.ts';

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
export function createThrowawayRun(
  services: Services,
  actor: Actor,
  { agent, model }: Choice,
  seeds: Seed[],
  request: Omit<RunRequest, 'target'>,
): Promise<Run> {
  const sessionId = newId();
  const files = seeds.map(({ uploads }) => checkUploads(uploads));
  const messages: Message[] = [];
  for (const [index, { role, content }] of seeds.entries()) {
    const references = (files[index] ?? []).map(referenceTo);
    const [parentId, authorId] = [messages.at(-1)?.id ?? null, role === 'user' ? actor.userId : null];
    messages.push({ id: newId(), parentId, runId: null, role, authorId, content: [...references, ...content] });
  }
  return services.db.transaction(async (db) => {
    await db.rows(sql`
      with seeded as (${insertMessages(sessionId, messages, sql`true`)})
      insert into sessions (id, tenant_id, space_id, agent_id, head_id, throwaway, model)
      values (${sessionId}, ${actor.tenantId}, ${actor.spaceId}, ${agent.id}, ${messages.at(-1)?.id ?? null}, true, ${json(model)})`);
    await storeAttachments(db, actor, sessionId, files.flat());
    return createRun({ ...services, db }, actor, { ...request, target: { sessionId } });
  });
}

export async function throwAway({ db, bus }: Services, sessionId: string): Promise<void> {
  await db.rows(sql`delete from sessions where id = ${sessionId} and throwaway`);
  bus.publish('deletion', sessionId);
}

/** For those whose client hung up, or whose node died. */
export async function sweepThrowaways(db: Db): Promise<void> {
  await db.rows(sql`delete from sessions s where throwaway and not exists (
    select from runs where session_id = s.id and coalesce(finished_at, now()) > now() - interval '1 minute')`);
}
