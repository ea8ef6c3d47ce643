import { randomUUID } from 'node:crypto';
import type { Turn } from '../../../core/runs/runtime.ts';
import type { Message } from '../../../core/sessions/message.ts';
import type { CliState } from '../stored-sessions.ts';

type RunHistory = Pick<Turn, 'runId' | 'history'>;
export type TurnHistory = RunHistory & { sessionId: string; cliState: CliState | null };

/** Which CLI session a turn uses, and what that must be sent so that it has the same history as hango's log. */
export interface SessionPlan {
  mode: 'new' | 'resume' | 'rebuild' | 'fork';
  cliSessionId: string;
  /** For a fork: the CLI session to copy. */
  forkOf?: string;
  /** The messages from before this run that the CLI lacks. */
  missing: readonly Message[];
}

/** Resumes the CLI session if the log has only gained new input since, or more of the run that the CLI was in. */
export function planSession(turn: TurnHistory): SessionPlan {
  const { cliState, history, runId } = turn;
  if (!cliState) return planNewSession(earlierMessages(turn), turn.sessionId);
  const head = history.findLastIndex(({ id }) => id === cliState.headId);
  const onlyInputFollows = history.slice(head + 1).every(({ role }) => role === 'user');
  const canResume = cliState.openRunId === null ? onlyInputFollows : cliState.openRunId === runId;
  if (head < 0 || !canResume) return planNewSession(earlierMessages(turn));
  return { mode: 'resume', cliSessionId: cliState.cliSessionId, missing: earlierMessages(turn).slice(head + 1) };
}

export function planNewSession(missing: readonly Message[], cliSessionId: string = randomUUID()): SessionPlan {
  return { mode: missing.length > 0 ? 'rebuild' : 'new', cliSessionId, missing };
}

/** The messages from before this run. */
export function earlierMessages({ history, runId }: RunHistory): readonly Message[] {
  return history.slice(0, history.findLastIndex((message) => message.runId !== runId) + 1);
}

/** The run's input, and whatever its earlier attempts finished. */
export function runMessages(turn: RunHistory): readonly Message[] {
  return turn.history.slice(earlierMessages(turn).length);
}
