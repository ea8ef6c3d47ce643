import { z } from 'zod';
import { type Actor, inSpaceOf } from '../accounts/actor.ts';
import type { Agent } from '../agents/agent.ts';
import { agentJson, getAgent, visibleTo } from '../agents/agents.ts';
import { mayUseProvider, providerNotAllowed } from '../agents/owner-rule.ts';
import { HangoError, notFound } from '../common/errors.ts';
import { newId, randomHex, sha256 } from '../common/ids.ts';
import { localTime } from '../common/time.ts';
import { type Db, empty, isUniqueViolation, json, sql } from '../db/database.ts';
import type { Block } from '../sessions/message.ts';
import { insertSession } from '../sessions/sessions.ts';
import { laneOf, NO_USAGE, type Origin, RUN, type Run } from './run.ts';
import type { Services } from './services.ts';

const LONGEST_INPUT = 500_000;

export const inputText = z
  .string()
  .max(LONGEST_INPUT, `must be at most ${LONGEST_INPUT} characters`)
  .regex(/\S/, 'must not be blank');

export interface RunRequest {
  /** An agent starts a new session. */
  target: { agentId: string } | { sessionId: string };
  text: string;
  origin: Origin;
  idempotencyKey?: string | undefined;
}

/** An accepted message that has not joined the history yet. It will do so under the same id. */
export interface Input {
  id: string;
  authorId: string;
  content: Block[];
}

/** Accepts a message in one commit. Repeating a request with its idempotency key returns the run that it made. */
export async function createRun(services: Services, actor: Actor, request: RunRequest): Promise<Run> {
  try {
    return await enqueue(services, actor, request);
  } catch (error) {
    // A repeat is answered even where a new request would by now be refused.
    const refused = error instanceof HangoError || isUniqueViolation(error);
    const earlier = refused && request.idempotencyKey ? await findRepeated(services.db, actor, request) : undefined;
    if (earlier) return earlier;
    throw error;
  }
}

async function enqueue({ config, db, bus }: Services, actor: Actor, request: RunRequest): Promise<Run> {
  const { target, origin, idempotencyKey = null } = request;
  const agent =
    'agentId' in target ? await getAgent(db, actor, target.agentId) : await agentOfSession(db, actor, target.sessionId);
  const { ownerId } = config.claudeCli;
  if (!mayUseProvider(ownerId, actor, agent)) throw ownerId ? notFound('agent') : providerNotAllowed(ownerId);

  const lane = laneOf(agent.provider);
  const sessionId = 'sessionId' in target ? target.sessionId : newId();
  const [run] = await db.rows<Run>(sql`
    with admitted as (
      select greatest(
        max(round) filter (where lane = ${lane}) + 1,
        (select min(round) from runs where status = 'queued' and lane = ${lane}),
        0) as round
      from runs where status = 'queued' and created_by = ${actor.userId} having count(*) < ${config.runs.maxQueued}
    ) ${'agentId' in target ? sql`, session as (${insertSession(actor, sessionId, agent.id, sql`exists (table admitted)`)})` : empty}
    insert into runs (id, tenant_id, space_id, session_id, created_by, origin, lane, round, inputs, usage, trace_id,
      idempotency_key, request_hash)
    select ${newId()}, ${actor.tenantId}, ${actor.spaceId}, ${sessionId}, ${actor.userId}, ${origin}, ${lane}, round,
      ${json([inputOf(actor, request)])}, ${json(NO_USAGE)}, ${randomHex()},
      ${idempotencyKey}, ${idempotencyKey && hashOf(request)}
    from admitted returning ${RUN}`);
  if (!run) {
    throw new HangoError(
      'queue_full',
      `You have ${config.runs.maxQueued} runs queued. Wait for some to finish, or cancel them.`,
      429,
    );
  }
  db.afterCommit(() => bus.publish('queue', lane));
  return run;
}

/** The time goes with the message, not in the system prompt, which has to stay the same to be cached. */
function inputOf(actor: Actor, { text }: RunRequest): Input {
  const note = `[From ${actor.name}, ${localTime(new Date(), actor.timezone ?? 'UTC')}]`;
  return {
    id: newId(),
    authorId: actor.userId,
    content: [
      { type: 'note', text: note },
      { type: 'text', text },
    ],
  };
}

async function agentOfSession(db: Db, actor: Actor, sessionId: string): Promise<Agent> {
  const [session] = await db.rows<{ agent: Agent | null }>(sql`
    select (select ${agentJson} from agents a where a.id = s.agent_id and ${visibleTo(actor)}) as agent
    from sessions s where id = ${sessionId} and ${inSpaceOf(actor, 's')}`);
  if (!session) throw notFound('session');
  if (!session.agent) {
    throw new HangoError(
      'not_found',
      'The agent of this session is no longer available to you. Start a new session.',
      404,
    );
  }
  return session.agent;
}

function hashOf({ target, text }: RunRequest): Buffer {
  return sha256(JSON.stringify([target, text]));
}

async function findRepeated(db: Db, actor: Actor, request: RunRequest): Promise<Run | undefined> {
  const [found] = await db.rows<Run & { same: boolean }>(sql`
    select ${RUN}, request_hash = ${hashOf(request)} as same from runs
    where created_by = ${actor.userId} and idempotency_key = ${request.idempotencyKey}`);
  if (!found) return undefined;
  const { same, ...run } = found;
  if (same) return run;
  throw new HangoError(
    'idempotency_conflict',
    'This Idempotency-Key was used for a different request. Send a new key.',
    409,
  );
}
