import { type Db, type Sql, sql } from '../../../platform/db/database.ts';
import { metrics } from '../../../platform/telemetry/metrics.ts';
import { Span, type SpanIds, type TraceScope } from '../../../platform/telemetry/span.ts';
import type { Lane, Origin } from '../run.ts';

export interface Traced {
  id: string;
  sessionId: string;
  userId: string;
  origin: Origin;
  lane: Lane;
  traceId: string;
  parentSpanId: string | null;
}

export interface Ended extends Traced {
  status: string;
  errorCode: string | null;
  createdAt: number;
}

/** For `returning` on `runs`, by whatever ends a run outside an attempt: an `Ended`, or null for a run that goes on. */
export const ENDED: Sql = sql`case when runs.finished_at is not null then json_build_object('id', runs.id,
  'sessionId', session_id, 'userId', created_by, 'origin', origin, 'lane', lane, 'traceId', trace_id,
  'parentSpanId', parent_span_id, 'status', status, 'errorCode', error ->> 'code',
  'createdAt', extract(epoch from runs.created_at) * 1000) end as ended`;

/** Counts a run's end, and records the root of its trace, which reaches back to when its message arrived. */
export function observeEnd(run: Ended, content?: { input: () => unknown; output: string | null }): void {
  const { lane, status } = run;
  metrics.runs.add(1, { lane, status });
  metrics.runDuration.record(Math.max(0, Date.now() - run.createdAt) / 1000, { lane, status });
  const attributes = { 'hango.run.status': status, 'hango.run.origin': run.origin };
  const span = Span.root(
    traceName(run),
    rootOf(run),
    run.parentSpanId,
    scopeOf(run, Boolean(content)),
    attributes,
    run.createdAt,
  );
  span.content('input', () => content?.input()).content('output', () => content?.output);
  span.end(run.errorCode ?? undefined);
}

/** Has the depth of each lane's queue read whenever metrics are exported. */
export function observeQueues(db: Db): void {
  metrics.queueDepth.addCallback(async (gauge) => {
    const lanes = db.rows<{ lane: Lane; depth: number }>(sql`
      select lane, (select count(*) from runs where status = 'queued' and runs.lane = lanes.lane) as depth
      from unnest(array['main', 'claude_cli']) as lanes (lane)`);
    // The last export comes after the database has closed, and an outage is logged elsewhere.
    for (const { lane, depth } of await lanes.catch(() => [])) gauge.observe(depth, { lane });
  });
}

/** Any node can derive it. The end of a run's id is random. */
export function rootOf({ id, traceId }: Traced): SpanIds {
  return { traceId, spanId: id.replaceAll('-', '').slice(16) };
}

function traceName({ origin }: Traced): string {
  return `${origin} run`;
}

/** Langfuse reads the user, the session and the trace's name from each span. */
export function scopeOf(run: Traced, withContent: boolean): TraceScope {
  const attributes = {
    'user.id': run.userId,
    'session.id': run.sessionId,
    'hango.run.id': run.id,
    'langfuse.trace.name': traceName(run),
  };
  return { attributes, withContent };
}
