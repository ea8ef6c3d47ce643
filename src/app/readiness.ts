import { setTimeout as sleep } from 'node:timers/promises';
import type { Services } from '../core/runs/services.ts';
import type { Readiness } from '../http/routes/health.ts';
import { type Database, isOutage } from '../platform/db/database.ts';
import type { OutageReason } from '../platform/db/outage.ts';
import type { Telegram } from '../telegram/telegram.ts';
import { measureDisk } from './disk.ts';

const PATIENCE_MS = 2000;
const DATABASE_STATES: Partial<Record<OutageReason, string>> = { full: 'out of space', read_only: 'read-only' };

export type Phase = 'starting' | 'ok' | 'draining';

interface Parts {
  phase(): Phase;
  telegram: Telegram | undefined;
  /** Has the disk warning look at once, so that it agrees with what `/readyz` says. */
  checkDisk(): void;
}

export function readiness({ config, db, bus }: Services & { db: Database }, parts: Parts): Readiness {
  const { telegram } = parts;
  return async () => {
    const probe = db.checkWritable().then(
      () => 'ok',
      (error: unknown) => (isOutage(error) ? (DATABASE_STATES[error.reason] ?? 'out of reach') : 'refuses writes'),
    );
    parts.checkDisk();
    const checks = {
      database: await Promise.race([probe, sleep(PATIENCE_MS, 'not answering', { ref: false })]),
      disk: measureDisk(config.dataDir)?.state ?? 'ok',
      notifications: bus.connected ? 'ok' : 'reconnecting',
      scheduler: parts.phase(),
      ...(telegram && { telegram: telegram.health() }),
    };
    // A node whose disk is nearly full still works, so a load balancer should keep it.
    return { ready: Object.values(checks).every((state) => state === 'ok' || state === 'nearly full'), checks };
  };
}
