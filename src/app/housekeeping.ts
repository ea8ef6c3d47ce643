import { repeat } from '../platform/jobs.ts';
import { reportTo } from '../platform/db/database.ts';
import { pruneRuns } from '../core/runs/queue/pruning.ts';
import { expireQuestions } from '../core/runs/queue/questions.ts';
import type { Services } from '../core/runs/services.ts';
import { sweepThrowaways } from '../core/runs/queue/throwaway.ts';
import type { ClaudeCli } from '../runtimes/claude-cli/engine.ts';
import { SessionFiles } from '../runtimes/claude-cli/files.ts';
import { deletedSessions } from '../core/sessions/sessions.ts';

const HOUR_MS = 3_600_000;
const MINUTE_MS = 60_000;

/** Prunes old events, expires questions, and deletes the CLI's files of deleted sessions, also while that runtime is off. Returns its stop. */
export function startHousekeeping(services: Services, cli: ClaudeCli | undefined): () => Promise<unknown> {
  const { config, db, bus, log } = services;
  const report = reportTo(log, 'housekeeping failed');
  const stopping = new AbortController();
  const files = new SessionFiles(config);
  const forgetDeleted = async (): Promise<void> => {
    await sweepThrowaways(db);
    for (const id of await deletedSessions(db, await files.sessions())) await (cli ? cli.forget(id) : files.delete(id));
  };
  const pruning = repeat(HOUR_MS, () => pruneRuns(db, stopping.signal), report);
  const forgetting = repeat(MINUTE_MS, forgetDeleted, report);
  const expiring = repeat(Math.min(MINUTE_MS, config.runs.questionMs), () => expireQuestions(services), report);
  bus.on('deletion', forgetting.wake);
  return () => {
    stopping.abort();
    return Promise.all([pruning.stop(), forgetting.stop(), expiring.stop()]);
  };
}
