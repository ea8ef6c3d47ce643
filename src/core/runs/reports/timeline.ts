import { z } from 'zod';
import { type Db, sql } from '../../../platform/db/database.ts';
import { HangoError } from '../../../platform/errors.ts';
import { timeOf } from '../../../platform/ids.ts';
import type { Block, Message } from '../../sessions/message.ts';
import type { TokenColumns } from '../../usage/tokens.ts';
import { type Origin, RUN, type Run, type RunStatus, type RunUsage } from '../run.ts';
import { type ContentLevel, type ContentRule, visibleContent } from './content-rule.ts';

type BilledCall = TokenColumns & { provider: string; model: string; cost_usd: number };

interface ToolCall {
  name: string;
  status: string;
  duration_ms: number | null;
}

/** A tool call stands at its start, and a model call at its end. */
export type Step = { at: Date } & (
  | { type: 'accepted'; origin: Origin }
  | { type: 'attempt'; attempt: number; queue_wait_ms: number | null }
  | ({ type: 'model_call' } & BilledCall)
  | ({ type: 'tool_call' } & ToolCall)
  | { type: 'message'; role: Message['role']; content: Block[] }
  | { type: 'end'; status: RunStatus; stop_reason: string | null; error: { code: string; message?: string } | null }
);

export interface Timeline extends Pick<Run, 'id' | 'session_id' | 'status' | 'trace_id' | 'trace_url'> {
  attempts: number;
  crashes: number;
  usage: RunUsage;
  content: ContentLevel;
  steps: Step[];
}

interface StoredRun extends Run {
  userId: string;
  spaceId: string;
  origin: Origin;
  attempt: number;
  crashes: number;
  queued_at: Date;
  claimed_at: Date | null;
}

/** Anybody's run, for the operator: `rule` alone decides how much of its content is in it. */
export async function readTimeline(db: Db, runId: string, rule: ContentRule): Promise<Timeline> {
  const [run] = await db.rows<StoredRun>(sql`
    select ${RUN}, created_by as "userId", space_id as "spaceId", origin, attempt, crashes, queued_at, claimed_at
    from runs where id = ${runId}`);
  if (!run)
    throw new HangoError('not_found', `There is no run ${runId}. Check the id; a run is deleted with its session.`);
  const content = rule(run);
  const steps: Step[] = [
    { at: run.created_at, type: 'accepted', origin: run.origin },
    ...[...lastAttempt(run), ...(await recordedSteps(db, run, content))].sort(
      (a, b) => a.at.getTime() - b.at.getTime(),
    ),
    ...end(run, content),
  ];
  const { id, session_id, status, trace_id, trace_url, attempt: attempts, crashes, usage } = run;
  return { id, session_id, status, trace_id, trace_url, attempts, crashes, usage, content, steps };
}

export function requireRunId(text: string): void {
  if (z.guid().safeParse(text).success) return;
  throw new HangoError('invalid_id', 'That is not a run id. Give the UUID in a run’s `id`, or in `run_id` in the log.');
}

/** Only the last claim's time is stored. If the run has been queued again since, its wait before that claim is unknown. */
function lastAttempt({ attempt, queued_at, claimed_at }: StoredRun): Step[] {
  if (!claimed_at) return [];
  const waited = claimed_at.getTime() - queued_at.getTime();
  return [{ at: claimed_at, type: 'attempt', attempt, queue_wait_ms: waited < 0 ? null : waited }];
}

/** Rows are committed in batches, so it is their ids that tell when things happened. */
async function recordedSteps(db: Db, run: StoredRun, level: ContentLevel): Promise<Step[]> {
  const [modelCalls, toolCalls, messages] = await Promise.all([
    db.rows<BilledCall & { id: string; type: 'model_call' }>(sql`
      select id, 'model_call' as type, provider, model, input_tokens, output_tokens, cache_read_input_tokens,
        cache_creation_input_tokens, cost_usd
      from usage_records where run_id = ${run.id}`),
    db.rows<ToolCall & { id: string; type: 'tool_call' }>(sql`
      select id, 'tool_call' as type, target as name, status, duration_ms
      from audit_log where run_id = ${run.id} and action = 'tool_call'`),
    db.rows<Pick<Message, 'id' | 'role' | 'authorId' | 'content'>>(sql`
      select id, role, author_id as "authorId", content from messages
      where session_id = ${run.session_id} and run_id = ${run.id}`),
  ]);
  const shown = messages.flatMap((message) => {
    const content = visibleContent(message, level, run.userId);
    return content.length > 0 ? [{ id: message.id, type: 'message' as const, role: message.role, content }] : [];
  });
  return [...modelCalls, ...toolCalls, ...shown]
    .sort((a, b) => (a.id < b.id ? -1 : 1))
    .map(({ id, ...step }) => ({ at: timeOf(id), ...step }));
}

/** A provider's error may quote the request, so its message counts as content. */
function end({ finished_at: at, status, stop_reason, error }: StoredRun, level: ContentLevel): Step[] {
  const shown = error && level === 'none' ? { code: error.code } : error;
  return at ? [{ at, type: 'end', status, stop_reason, error: shown }] : [];
}
