import { moveBlockedRuns } from '../core/chat/blocked-runs.ts';
import { readUnread } from '../core/files/unread.ts';
import { sweepThrowaways } from '../core/runs/queue/throwaway.ts';
import { expireQuestions } from '../core/runs/queue/waiting.ts';
import type { Services } from '../core/runs/services.ts';
import { pruneEvents } from '../core/runs/stream/events.ts';
import { pruneCalls } from '../core/tools/idempotency.ts';
import type { Job } from '../platform/jobs.ts';

const HOUR_MS = 3_600_000;
const MINUTE_MS = 60_000;

/** The core's background jobs, besides the scheduler's own. */
export function housekeeping(services: Services): Job[] {
  const { config, db } = services;
  const prune = async (): Promise<unknown> => ((await pruneEvents(db)) || (await pruneCalls(db))) && 'again';
  return [
    { name: 'pruning old runs', everyMs: HOUR_MS, run: prune },
    { name: 'reading migrated files', everyMs: HOUR_MS, run: (stopping) => readUnread(db, stopping) },
    { name: 'deleting throwaway sessions', everyMs: MINUTE_MS, run: () => sweepThrowaways(services) },
    {
      name: 'expiring questions',
      everyMs: Math.min(MINUTE_MS, config.runs.questionMs),
      run: () => expireQuestions(services),
    },
    { name: 'moving blocked runs', everyMs: 1000, wakeOn: 'waiting', run: () => moveBlockedRuns(services) },
  ];
}
