import { z } from 'zod';
import { type Actor, inSpaceOf } from '../accounts/actor.ts';
import type { ProviderName } from '../agents/agent.ts';
import { notFound } from '../../platform/errors.ts';
import { type Db, empty, type Sql, sql } from '../../platform/db/database.ts';
import { exactly, type Page, type PageRequest, paged, toPage } from '../../platform/db/page.ts';

export type Lane = 'main' | 'claude_cli';
export type RunKind = 'turn' | 'compaction';
export type Origin = 'api' | 'telegram' | 'wakeup' | 'peer' | 'parent';

export function laneOf(provider: ProviderName): Lane {
  return provider === 'claude_cli' ? 'claude_cli' : 'main';
}

const runUsage = z.object({
  input_tokens: z.number().describe('Without the cached ones.'),
  output_tokens: z.number(),
  cache_read_input_tokens: z.number(),
  cache_creation_input_tokens: z.number(),
  cost_usd: z.number(),
  cost_estimated: z.boolean().describe('A model without a known price was counted at the highest.'),
  tasks_cost_usd: z.number().optional().describe('What its tasks cost besides.'),
  num_turns: z.number().optional().describe('On the subscription, as the CLI counts them.'),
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
export const RUN: Sql = sql`id, session_id, status, output, stop_reason, iterations, usage, error, trace_id, trace_url, created_at,
  finished_at, case when status = 'waiting' then question - 'fingerprint' end as question`;

export async function getRun(db: Db, actor: Actor, id: string): Promise<Run> {
  const [run] = await db.rows<Run>(sql`select ${RUN} from runs where id = ${id} and ${inSpaceOf(actor, 'runs')}`);
  if (!run) throw notFound('run');
  return run;
}

export async function listRuns(db: Db, actor: Actor, page: PageRequest, sessionId?: string): Promise<Page<Run>> {
  const rows = await db.rows<Run>(sql`
    select ${RUN} from runs where ${inSpaceOf(actor, 'runs')}
    ${sessionId ? sql`and ${exactly('session_id', sessionId)}` : empty}
    ${paged(page, 'newest', sessionId ? 'session_id' : 'space_id')}`);
  return toPage(rows, page);
}
