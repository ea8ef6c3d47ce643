import { setTimeout as sleep } from 'node:timers/promises';
import { sql } from '../db/database.ts';
import type { Readiness } from '../http/routes/health.ts';
import type { Services } from '../runs/services.ts';

const PATIENCE_MS = 2000;

export function readiness({ db, bus }: Services, stopping: AbortSignal): Readiness {
  return async () => {
    const probe = db.rows(sql`select`).then(
      () => 'ok',
      () => 'out of reach',
    );
    const checks = {
      database: await Promise.race([probe, sleep(PATIENCE_MS, 'not answering', { ref: false })]),
      notifications: bus.connected ? 'ok' : 'reconnecting',
      scheduler: stopping.aborted ? 'draining' : 'ok',
    };
    return { ready: Object.values(checks).every((state) => state === 'ok'), checks };
  };
}
