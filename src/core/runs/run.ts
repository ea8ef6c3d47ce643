import { z } from 'zod';
import { type Db, empty, json, one, raw, type Sql, sql } from '../../platform/db/database.ts';
import { type Page, type PageRequest, paged, toPage } from '../../platform/db/page.ts';
import { notFound } from '../../platform/errors.ts';
import { firstIdAt } from '../../platform/ids.ts';
import { type Actor, inSpaceOf } from '../accounts/actor.ts';
import { type ProviderName, SUBSCRIPTION } from '../agents/agent.ts';
import { type FileInfo, fileInfo } from '../sessions/message.ts';

/** Runs queue in lanes, each with its own runtime and its own cap on how many run at once. */
export const LANES = ['main', SUBSCRIPTION] as const;
export type Lane = (typeof LANES)[number];
export type RunKind = 'turn' | 'compaction';
export type Origin = 'api' | 'telegram' | 'wakeup' | 'peer' | 'parent';

/** Whether a person has just written the run's input. Any other run starts with a text that a model wrote earlier. */
export function isFromPerson(origin: Origin): boolean {
  return origin === 'api' || origin === 'telegram';
}

export function laneOf(provider: ProviderName): Lane {
  return provider === SUBSCRIPTION ? provider : 'main';
}

const runUsage = z.object({
  input_tokens: z.number().describe('Without the cached ones.'),
  output_tokens: z.number(),
  cache_read_input_tokens: z.number(),
  cache_creation_input_tokens: z.number(),
  cost_usd: z.number(),
  cost_estimated: z.boolean().describe('A model without a known price was counted at the highest.'),
  tasks_cost_usd: z.number().optional().describe('What its tasks cost besides.'),
  num_turns: z.number().optional().describe('On the subscription, as its runtime counts them.'),
  api_equivalent_cost_usd: z.number().optional().describe('On the subscription, what the API would have cost.'),
});

const question = z.object({
  id: z.string(),
  call_id: z.string(),
  text: z.string().describe('For an approval, exactly what would be done or sent.'),
  choices: z.array(z.string()),
  approval: z.boolean(),
  expires_at: z.string(),
});

export const runSchema = z.object({
  id: z.string(),
  session_id: z.string(),
  status: z.enum(['queued', 'running', 'waiting', 'succeeded', 'failed', 'cancelled']),
  output: z.string().nullable().describe('All that the assistant said in this run, its messages a blank line apart.'),
  files: z.array(fileInfo).describe('The files that the assistant sent in this run.'),
  stop_reason: z.string().nullable(),
  iterations: z.number(),
  usage: runUsage,
  error: z
    .object({
      code: z.string(),
      message: z.string(),
      provider_said: z
        .string()
        .optional()
        .describe("The provider's words as admins get them, with none of the conversation."),
      resets_at: z.string().optional().describe('For a limit that has been reached: when it resets.'),
    })
    .nullable(),
  question: question.nullable().describe('What a waiting run needs answered.'),
  trace_id: z.string(),
  trace_url: z.string().nullable().describe('Its trace in Langfuse.'),
  created_at: z.date(),
  finished_at: z.date().nullable(),
});

export type Question = z.infer<typeof question>;
export type RunUsage = z.infer<typeof runUsage>;
export type Run = z.infer<typeof runSchema>;
export type RunStatus = Run['status'];

export const NO_USAGE: RunUsage = {
  input_tokens: 0,
  output_tokens: 0,
  cache_read_input_tokens: 0,
  cache_creation_input_tokens: 0,
  cost_usd: 0,
  cost_estimated: false,
};

/** The columns of a `Run`. */
export const RUN: Sql = sql`runs.id, runs.session_id, runs.status, runs.output, runs.files, runs.stop_reason, runs.iterations, runs.usage,
  runs.error, runs.trace_id, runs.trace_url, runs.created_at, runs.finished_at,
  case when runs.status = 'waiting' then runs.question - 'fingerprint' end as question`;

export async function getRun(db: Db, actor: Actor, id: string): Promise<Run> {
  const [run] = await db.rows<Run>(sql`select ${RUN} from runs where id = ${id} and ${inSpaceOf(actor, 'runs')}`);
  if (!run) throw notFound('run');
  return run;
}

export async function listRuns(db: Db, actor: Actor, page: PageRequest, sessionId?: string): Promise<Page<Run>> {
  const rows = await db.rows<Run>(sql`
    select ${RUN} from runs where ${inSpaceOf(actor, 'runs')}
    ${sessionId ? sql`and session_id = ${sessionId}` : empty}
    ${paged(page, 'newest')}`);
  return toPage(rows, page);
}

/**
 * Adds one to a counter of the run, such as of the messages that it has sent, and returns the new count. In a tool's
 * transaction, a call that then fails is not counted.
 */
export async function countInRun(db: Db, runId: string, name: string): Promise<number> {
  const { count } = await one<{ count: number }>(
    db,
    sql`
    update runs set counters = jsonb_set(counters, array[${name}], to_jsonb(coalesce((counters ->> ${name})::int, 0) + 1))
    where id = ${runId} returning counters -> ${name} as count`,
  );
  return count;
}

/** Adds to the files that the run has sent. False if it has sent this one already. */
export async function addSentFile(db: Db, runId: string, file: FileInfo): Promise<boolean> {
  const added = await db.rows(
    sql`update runs set files = files || ${json([file])}::jsonb where id = ${runId} and not files @> ${json([file])}::jsonb returning id`,
  );
  return added.length > 0;
}

/** Whether what the run says goes to the outbox. An API client reads it from the run, but a wake-up has no client. */
export function isDelivered({ chatId, origin }: { chatId: string | null; origin: Origin }): boolean {
  return chatId !== null || origin === 'wakeup';
}

/** A finished run's events and tool calls are kept this long. Its messages stay. */
const KEEP_WORKING_DATA_MS = 86_400_000;

/** Selects a batch of the runs that have rows in `table`, and finished long enough ago for those rows to be deleted. */
export function prunableRuns(table: 'run_events' | 'tool_calls'): Sql {
  const before = new Date(Date.now() - KEEP_WORKING_DATA_MS);
  return sql`array(
    select t.run_id from ${raw(table)} t
    where t.run_id < ${firstIdAt(before)} and (select runs.finished_at from runs where runs.id = t.run_id) < ${before}
    order by t.run_id limit 2000)`;
}
