import { z } from 'zod';
import { type Db, empty, isUniqueViolation, json, prepared, sql } from '../../../platform/db/database.ts';
import { HangoError, notFound } from '../../../platform/errors.ts';
import { newId, sha256 } from '../../../platform/ids.ts';
import { newTraceId, type SpanIds } from '../../../platform/telemetry/span.ts';
import { nameForModel } from '../../../platform/text/text.ts';
import { localTime } from '../../../platform/time.ts';
import { type Actor, inSpaceOf } from '../../accounts/actor.ts';
import { type Agent, mayUseProvider, providerNotAllowed } from '../../agents/agent.ts';
import { agentJson, getAgent, visibleTo } from '../../agents/agents.ts';
import { UPLOAD_LIMITS } from '../../files/file.ts';
import { attachmentOf, type NewFile } from '../../files/intake.ts';
import { reusingStored, storeFiles } from '../../files/store.ts';
import type { Block, Marks } from '../../sessions/message.ts';
import { OTHER_PERSON } from '../../sessions/provenance.ts';
import { insertSession } from '../../sessions/sessions.ts';
import { laneOf, NO_USAGE, type Origin, RUN, type Run } from '../run.ts';
import type { Services } from '../services.ts';
import { interruptTurn } from './cancel.ts';

const LONGEST_INPUT = 500_000;

export const inputText = z.string().max(LONGEST_INPUT, `must be at most ${LONGEST_INPUT} characters`);

export interface RunRequest {
  /** An agent starts a new session. */
  target: { agentId: string } | { sessionId: string };
  origin: Origin;
  text: string;
  /** For a text that a model wrote. */
  marks?: Marks;
  files?: readonly NewFile[];
  /** What the model should know beside the text. */
  notes?: readonly string[];
  /** Notes with someone else's words, such as a forward. */
  quotes?: readonly string[];
  /** The chat that gets the answer. There, messages that pile up behind a running run are answered together. */
  chatId?: string | undefined;
  /** For a task: the run and the call that start it. */
  parent?: { id: string; call: string };
  /** What the person is sent if the run does not succeed, such as the reminder behind a wake-up. */
  failureNotice?: string;
  /** How many tasks or messages between sessions lie between a person and this run. */
  depth?: number;
  /** Interrupts the session's turn in progress. */
  steer?: boolean;
  /** The caller's span, whose trace the run joins. */
  traceParent?: SpanIds | undefined;
  /** When the message reached hango, if work was done on it since. */
  receivedAt?: Date;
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
  const { target, files = [], text, quotes = [] } = request;
  if (files.length === 0 && !text.trim()) {
    throw new HangoError('invalid_request', 'The input is blank. Send some text, or an attachment.');
  }
  try {
    if (files.length === 0 && !request.steer)
      return await accept(services, actor, request, inputOf(actor, request, []));
    return await services.db.transaction(async (db) => {
      const attached = 'sessionId' in target ? await reusingStored(db, files, target.sessionId) : files;
      const run = await accept({ ...services, db }, actor, request, inputOf(actor, request, attached));
      await storeFiles({ ...services, db }, attached, run.session_id, [text, ...quotes].join('\n'));
      if (request.steer) await interruptTurn({ ...services, db }, actor, run.session_id);
      return run;
    });
  } catch (error) {
    // A repeat is answered even where a new request would by now be refused.
    const refused = error instanceof HangoError || isUniqueViolation(error);
    const earlier = refused && request.idempotencyKey ? await findRepeated(services.db, actor, request) : undefined;
    if (earlier) return earlier;
    throw error;
  }
}

/** Queues a run that replaces the session's history by a summary. */
export function createCompaction(
  services: Services,
  actor: Actor,
  sessionId: string,
  from: Pick<RunRequest, 'origin' | 'chatId'>,
): Promise<Run> {
  return accept(services, actor, { ...from, target: { sessionId }, text: '' }, null);
}

/** A run without input is a compaction. */
async function accept(services: Services, actor: Actor, request: RunRequest, input: Input | null): Promise<Run> {
  const { config, db } = services;
  const { target } = request;
  const agent =
    'agentId' in target ? await getAgent(db, actor, target.agentId) : await agentOfSession(db, actor, target.sessionId);
  const { ownerId } = config;
  if (!mayUseProvider(ownerId, actor, agent)) throw ownerId ? notFound('agent') : providerNotAllowed(ownerId);
  return (input && (await joinQueued(db, actor, request, input))) ?? enqueue(services, actor, request, agent, input);
}

/**
 * In a chat, messages that pile up are answered together. This adds the input to the session's last run, if that run
 * is the same person's, has not started, and stays within the limits on size.
 */
async function joinQueued(
  db: Db,
  actor: Actor,
  { target, chatId, origin }: RunRequest,
  input: Input,
): Promise<Run | undefined> {
  if (!chatId || origin !== 'telegram' || !('sessionId' in target)) return undefined;
  const joined = sql`inputs || ${json([input])}::jsonb`;
  const [run] = await db.rows<Run>(sql`
    update runs set inputs = ${joined}
    where id = (select id from runs where session_id = ${target.sessionId} and finished_at is null order by seq desc limit 1)
      and status = 'queued' and attempt = 0 and kind = 'turn'
      and created_by = ${actor.userId} and chat_id = ${chatId} and origin = ${origin}
      and length(inputs::text) < ${LONGEST_INPUT}
      and (select count(*) <= ${UPLOAD_LIMITS.count} and coalesce(sum(size::int), 0) <= ${UPLOAD_LIMITS.totalBytes}
        from jsonb_path_query(${joined}, '$[*].content[*].size') size)
    returning ${RUN}`);
  return run;
}

/**
 * Inserts the run as queued, unless its creator has too many waiting. For fairness, runs start in the order of their
 * `round`: each of a person's queued runs is one round after their last, and their first joins the round in progress.
 */
async function enqueue(
  { config, db, bus }: Services,
  actor: Actor,
  request: RunRequest,
  agent: Agent,
  input: Input | null,
): Promise<Run> {
  const { target, origin, traceParent, parent, depth = 0, chatId = null, idempotencyKey = null } = request;
  const traceId = traceParent?.traceId ?? newTraceId();
  const traceUrl = config.telemetry.langfuse ? `${config.telemetry.langfuse.baseUrl}/trace/${traceId}` : null;
  const lane = laneOf(agent.provider);
  const sessionId = 'sessionId' in target ? target.sessionId : newId();
  const [run] = await db.rows<Run>(
    prepared(sql`
    with admitted as (
      select greatest(
        max(round) filter (where lane = ${lane}) + 1,
        (select min(round) from runs where status = 'queued' and lane = ${lane}),
        0) as round
      from runs where status = 'queued' and created_by = ${actor.userId} having count(*) < ${config.runs.maxQueued}
    ) ${'agentId' in target ? sql`, session as (${insertSession(actor, sessionId, agent.id, sql`exists (table admitted)`)})` : empty}
    insert into runs (id, tenant_id, space_id, session_id, created_by, origin, chat_id, kind, lane, round, inputs, usage,
      parent_id, parent_call, depth, created_at, trace_id, trace_url, parent_span_id, idempotency_key, request_hash,
      failure_notice)
    select ${newId()}, ${actor.tenantId}, ${actor.spaceId}, ${sessionId}, ${actor.userId}, ${origin}, ${chatId},
      ${input ? 'turn' : 'compaction'}, ${lane}, round, ${json(input ? [input] : [])}, ${json(NO_USAGE)},
      ${parent?.id ?? null}, ${parent?.call ?? null}, ${depth}, coalesce(${request.receivedAt ?? null}, now()),
      ${traceId}, ${traceUrl}, ${traceParent?.spanId ?? null},
      ${idempotencyKey}, ${idempotencyKey && hashOf(request)},
      ${request.failureNotice ?? null}
    from admitted returning ${RUN}`),
  );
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
function inputOf(actor: Actor, { text, marks, notes = [], quotes = [] }: RunRequest, files: readonly NewFile[]): Input {
  const stamp = `From ${nameForModel(actor.name)}, ${localTime(new Date(), actor.timezone ?? 'UTC')}`;
  const content: Block[] = [stamp, ...notes].map((note) => ({ type: 'note', text: `[${note}]` }));
  content.push(...quotes.map((quote): Block => ({ type: 'note', text: `[${quote}]`, ...OTHER_PERSON })));
  content.push(...files.map(attachmentOf));
  if (text) content.push({ type: 'text', text, ...marks });
  return { id: newId(), authorId: actor.userId, content };
}

async function agentOfSession(db: Db, actor: Actor, sessionId: string): Promise<Agent> {
  const [session] = await db.rows<{ agent: Agent | null }>(
    prepared(sql`
    select (select ${agentJson} from agents a where a.id = s.agent_id and ${visibleTo(actor)}) as agent
    from sessions s where id = ${sessionId} and ${inSpaceOf(actor, 's')}`),
  );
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

function hashOf({ target, text, files = [] }: RunRequest): Buffer {
  return sha256(JSON.stringify([target, text, files.map(({ name, reading }) => [name, reading.digest])]));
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
