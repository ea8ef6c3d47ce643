import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { Turn } from '../../../core/runs/runtime.ts';
import type { Message } from '../../../core/sessions/message.ts';
import type { Db } from '../../../platform/db/database.ts';
import type { Pool } from '../process/pool.ts';
import type { SessionFiles } from '../process/session-files.ts';
import { type CliState, forkSource } from '../stored-sessions.ts';

export type TurnHistory = Pick<Turn, 'runId' | 'sessionId' | 'history'> & { cliState: CliState | null };
type RunHistory = Pick<Turn, 'runId' | 'history'>;

/** How to bring a CLI session in step with the log. */
export interface Sync {
  mode: 'new' | 'resume' | 'rebuild' | 'fork';
  cliSessionId: string;
  /** For a fork: the CLI session to copy. */
  forkOf?: string;
  /** The messages from before this run that the CLI lacks. */
  missing: readonly Message[];
}

/** Resumes the CLI's session if the log is what it holds plus new input, or plus more of this very run. */
export function planSync(turn: TurnHistory): Sync {
  const { cliState, history, runId } = turn;
  if (!cliState) return freshSync(turn, turn.sessionId);
  const head = history.findLastIndex(({ id }) => id === cliState.headId);
  const onlyInputFollows = history.slice(head + 1).every(({ role }) => role === 'user');
  const inStep = cliState.openRunId === null ? onlyInputFollows : cliState.openRunId === runId;
  if (head < 0 || !inStep) return freshSync(turn);
  return { mode: 'resume', cliSessionId: cliState.cliSessionId, missing: history.slice(head + 1, runStart(turn)) };
}

/** Copies the source's CLI session, if that holds exactly the history from before this run. */
export function forkSync(turn: TurnHistory, source: CliState): Sync | undefined {
  if (source.openRunId !== null || source.headId !== turn.history[runStart(turn) - 1]?.id) return undefined;
  return { mode: 'fork', cliSessionId: turn.sessionId, forkOf: source.cliSessionId, missing: [] };
}

export function freshSync(turn: TurnHistory, cliSessionId?: string): Sync {
  return newSessionWith(earlierMessages(turn), cliSessionId);
}

export function newSessionWith(missing: readonly Message[], cliSessionId: string = randomUUID()): Sync {
  return { mode: missing.length > 0 ? 'rebuild' : 'new', cliSessionId, missing };
}

/** The messages from before this run. */
export function earlierMessages(turn: RunHistory): readonly Message[] {
  return turn.history.slice(0, runStart(turn));
}

/** The run's input, and whatever its earlier attempts finished. */
export function runMessages(turn: RunHistory): readonly Message[] {
  return turn.history.slice(runStart(turn));
}

/** The run that the CLI session played last. */
export function lastCliRun({ cliState, history }: TurnHistory): string | null {
  return cliState?.openRunId ?? history.findLast(({ id }) => id === cliState?.headId)?.runId ?? null;
}

function runStart({ history, runId }: RunHistory): number {
  return history.findLastIndex((message) => message.runId !== runId) + 1;
}

export interface Fork {
  sync: Sync;
  /** Ask once the CLI has read the source's transcript: a run there may have added to it meanwhile. */
  isStillExact(): Promise<boolean>;
}

/** How the first run of a session that was forked at its end copies its source's CLI session, if it can. */
export async function planFork(
  { db, pool, files }: { db: Db; pool: Pool; files: SessionFiles },
  turn: TurnHistory,
): Promise<Fork | undefined> {
  const source = await forkSource(db, turn.sessionId);
  const sync = source && forkSync(turn, source.cliState);
  if (!sync) return undefined;
  // A live process writes its transcript with a delay.
  await pool.stopUnused(source.sessionId);
  const { cliSessionId } = source.cliState;
  if (pool.wasKilled(cliSessionId) || (await files.isTranscriptCut(source.sessionId, cliSessionId))) return undefined;
  return { sync, isStillExact: async () => isDeepStrictEqual(await forkSource(db, turn.sessionId), source) };
}
