import { existsSync } from 'node:fs';
import { readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { tenantIds } from '../core/accounts/tenants.ts';
import { resolveAlerts, tellAdminsOnce } from '../core/outbox/tell-once.ts';
import type { Services } from '../core/runs/services.ts';
import type { Job } from '../platform/jobs.ts';
import { backupFolder, writeBackup } from '../platform/postgres/backup.ts';

/** The backup waits, so that it does not slow down the runs that a restart has interrupted. */
const FIRST_LOOK_MS = 15_000;
const LOOK_MS = 15 * 60_000;
const KEPT = 7;
const DAILY = /^daily-\d{4}-\d\d-\d\d\.dump$/;
const ALERT_KEY = 'backup_failed';

/** Backs up once each UTC day. The files are its only state, so restarts and sleep do not upset it. */
export function dailyBackup(services: Services, url: string): Job {
  return {
    name: 'the daily backup',
    everyMs: LOOK_MS,
    firstAfterMs: FIRST_LOOK_MS,
    run: (stopping) => backUpIfDue(services, url, stopping),
  };
}

export async function backUpIfDue(services: Services, url: string, signal: AbortSignal): Promise<void> {
  const { config, db, log } = services;
  const folder = backupFolder(config.dataDir);
  const today = `daily-${new Date().toISOString().slice(0, 10)}.dump`;
  if (existsSync(join(folder, today))) return;
  try {
    const earlier = existsSync(folder) ? (await readdir(folder)).filter((name) => DAILY.test(name)).sort() : [];
    await writeBackup({ url, env: config.env, signal }, join(folder, today));
    // Old backups go by count and only after a success, so failures and days without power cost no good one.
    for (const name of earlier.slice(0, 1 - KEPT)) await rm(join(folder, name));
  } catch (err) {
    if (signal.aborted) return;
    log.warn({ err }, 'the daily backup failed');
    for (const id of await tenantIds(db))
      await tellAdminsOnce(services, id, ALERT_KEY, (words) => words.alerts[ALERT_KEY]);
    return;
  }
  await resolveAlerts(db, [ALERT_KEY]);
}
