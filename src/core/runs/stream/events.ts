import { type Db, json, type Sql, sql } from '../../../platform/db/database.ts';
import type { FileInfo, ToolCallBlock } from '../../sessions/message.ts';
import type { Fence } from '../queue/fence.ts';
import { prunableRuns, type Question, type Run } from '../run.ts';

export type CallData = Pick<ToolCallBlock, 'id' | 'name' | 'input'>;
export type ResultData = { id: string; name: string; text: string; is_error: boolean; diff?: string };

/** What a subagent does. Its id is that of the call that started it. */
export type Activity =
  | { type: 'subagent-started'; data: { id: string; description: string } }
  | { type: 'subagent-tool-call'; data: CallData & { subagent_id: string } }
  | { type: 'subagent-tool-result'; data: ResultData & { subagent_id: string } }
  | { type: 'subagent-finished'; data: { id: string; status: string; report: string } };

/** An event as an attempt reports and stores it, without an id. Text deltas are by far the most, so they are bare strings. */
export type Report =
  | string
  | { type: 'text-reset'; data: object }
  | { type: 'tool-call'; data: CallData }
  | { type: 'tool-result'; data: ResultData }
  | { type: 'file'; data: FileInfo }
  | Activity
  | { type: 'question'; data: Question }
  | { type: 'notice'; data: { code: string; message: string } };

/** The first and last events are not stored: they follow from the run, so every stream has them exactly once. */
export type RunEvent = { id: string } & (
  | Exclude<Report, string>
  | { type: 'text-delta'; data: { text: string } }
  | { type: 'run-started'; data: { run_id: string; session_id: string } }
  | { type: 'run-finished'; data: Run }
);

/** A place in a run's stream: after report `seq`, counted from 1, of `attempt`. */
export interface StreamPosition {
  attempt: number;
  seq: number;
}

export const STARTED_ID = '0-0';
export const FINISHED_ID = 'end';
export const EVENT_ID = /^(\d{1,9}-\d{1,9}|end)$/;

export function positionOf(eventId: string): StreamPosition {
  const [attempt = 0, seq = 0] = eventId.split('-').map(Number);
  return { attempt, seq };
}

/** `reports` are those that come right after `from`. */
export function eventsOf(from: StreamPosition, reports: readonly Report[]): RunEvent[] {
  return reports.map((report, index) => {
    const id = `${from.attempt}-${from.seq + index + 1}`;
    return typeof report === 'string' ? { id, type: 'text-delta', data: { text: report } } : { id, ...report };
  });
}

const ROWS_PER_READ = 8;
/** A batch is stored in rows of at most this many reports, which bounds what a follower holds at once. */
const REPORTS_PER_ROW = 500;

export function insertReports(run: Fence, lastSeq: number, reports: readonly Report[], condition: Sql): Sql {
  const rows: { last_seq: number; events: Report[] }[] = [];
  for (let end = reports.length; end > 0; end -= REPORTS_PER_ROW) {
    rows.push({
      last_seq: lastSeq - reports.length + end,
      events: reports.slice(Math.max(0, end - REPORTS_PER_ROW), end),
    });
  }
  return sql`insert into run_events (run_id, attempt, last_seq, events)
    select ${run.id}, ${run.attempt}, last_seq, events from json_populate_recordset(null::run_events, ${json(rows)})
    where ${condition} on conflict do nothing`;
}

/** The next stored events after `after`; empty when there are no more. */
export async function readEvents(db: Db, runId: string, after: StreamPosition): Promise<RunEvent[]> {
  const batches = await db.rows<{ attempt: number; last_seq: number; events: Report[] }>(sql`
    select attempt, last_seq, events from run_events
    where run_id = ${runId} and (attempt, last_seq) > (${after.attempt}, ${after.seq})
    order by attempt, last_seq limit ${ROWS_PER_READ}`);
  return batches.flatMap(({ attempt, last_seq, events }) => {
    const before = last_seq - events.length;
    const seq = attempt === after.attempt ? Math.max(before, after.seq) : before;
    return eventsOf({ attempt, seq }, events.slice(seq - before));
  });
}

/** Deletes one batch of the events of runs that ended long ago, and returns whether there were any. */
export async function pruneEvents(db: Db): Promise<boolean> {
  const deleted = await db.rows(
    sql`delete from run_events where run_id = any(${prunableRuns('run_events')}) returning 1`,
  );
  return deleted.length > 0;
}
