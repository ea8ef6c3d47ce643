import { setTimeout as sleep } from 'node:timers/promises';
import { sql } from '../db/database.ts';
import type { Readiness } from '../http/routes/health.ts';
import type { Services } from '../runs/services.ts';
import type { Telegram } from '../telegram/telegram.ts';

const PATIENCE_MS = 2000;

export type Phase = 'starting' | 'ok' | 'draining';

export function readiness({ db, bus }: Services, phase: () => Phase, telegram: Telegram | undefined): Readiness {
  return async () => {
    const probe = db.rows(sql`select`).then(
      () => 'ok',
      () => 'out of reach',
    );
    const checks = {
      database: await Promise.race([probe, sleep(PATIENCE_MS, 'not answering', { ref: false })]),
      notifications: bus.connected ? 'ok' : 'reconnecting',
      scheduler: phase(),
      ...(telegram && { telegram: telegram.health() }),
    };
    return { ready: Object.values(checks).every((state) => state === 'ok'), checks };
  };
}
