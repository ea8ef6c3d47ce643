import { type Db, sql } from '../../../platform/db/database.ts';
import { metrics } from '../../../platform/telemetry/metrics.ts';
import { Span, type SpanIds, type TraceScope } from '../../../platform/telemetry/span.ts';
import { LANES, type Lane, type Origin, type Run } from '../run.ts';

export interface Traced {
  id: string;
  sessionId: string;
  userId: string;
  origin: Origin;
  lane: Lane;
  traceId: string;
  parentSpanId: string | null;
}

/** Counts a run's end, and records the root of its trace, which reaches back to when its message arrived. */
export function observeEnd(run: Traced, end: Run, content?: { input: () => unknown; output: string | null }): void {
  const [{ lane }, { status }, createdAt] = [run, end, end.created_at.getTime()];
  metrics.runs.add(1, { lane, status });
  metrics.runDuration.record(Math.max(0, Date.now() - createdAt) / 1000, { lane, status });
  const attributes = { 'hango.run.status': status, 'hango.run.origin': run.origin };
  const span = Span.root(
    traceName(run),
    rootOf(run),
    run.parentSpanId,
    scopeOf(run, Boolean(content)),
    attributes,
    createdAt,
  );
  span.content('input', () => content?.input()).content('output', () => content?.output);
  span.end(end.error?.code);
}

/** Has the depth of each lane's queue read whenever metrics are exported. */
export function observeQueues(db: Db): void {
  metrics.queueDepth.addCallback(async (gauge) => {
    const lanes = db.rows<{ lane: Lane; depth: number }>(sql`
      select lane, (select count(*) from runs where status = 'queued' and runs.lane = lanes.lane) as depth
      from unnest(${LANES}::text[]) as lanes (lane)`);
    // The last export comes after the database has closed, and an outage is logged elsewhere.
    for (const { lane, depth } of await lanes.catch(() => [])) gauge.observe(depth, { lane });
  });
}

/** The ids of the run's root span. The span's is the random half of the run's id, so every node arrives at the same. */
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
