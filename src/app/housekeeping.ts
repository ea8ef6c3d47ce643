import { repeat } from '../common/repeat.ts';
import { reportTo } from '../db/database.ts';
import { pruneRuns } from '../runs/pruning.ts';
import type { Services } from '../runs/services.ts';
import type { ClaudeCli } from '../runtimes/claude-cli/engine.ts';
import { SessionFiles } from '../runtimes/claude-cli/files.ts';
import { deletedSessions } from '../sessions/sessions.ts';

const HOUR_MS = 3_600_000;
const FILES_MS = 60_000;

/** Prunes old events, and deletes the CLI's files of deleted sessions, also while that runtime is off. Returns its stop. */
export function startHousekeeping(
  { config, db, bus, log }: Services,
  cli: ClaudeCli | undefined,
): () => Promise<unknown> {
  const report = reportTo(log, 'housekeeping failed');
  const stopping = new AbortController();
  const files = new SessionFiles(config);
  const forgetDeleted = async (): Promise<void> => {
    for (const id of await deletedSessions(db, await files.sessions())) await (cli ? cli.forget(id) : files.delete(id));
  };
  const pruning = repeat(HOUR_MS, () => pruneRuns(db, stopping.signal), report);
  const forgetting = repeat(FILES_MS, forgetDeleted, report);
  bus.on('deletion', forgetting.wake);
  return () => {
    stopping.abort();
    return Promise.all([pruning.stop(), forgetting.stop()]);
  };
}
