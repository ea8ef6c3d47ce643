import { Cron } from 'croner';
import { z } from 'zod';
import { HangoError } from '../../platform/errors.ts';
import { localTime, timeZone } from '../../platform/time.ts';

export const when = z.object({
  at: z
    .union(
      [z.iso.datetime({ local: true, offset: true }), z.iso.datetime({ local: true, offset: true, precision: -1 })],
      'must be like 2027-01-31T07:00',
    )
    .optional()
    .describe('Once, at a local time such as 2027-01-31T07:00.'),
  in_minutes: z.number().positive().max(5e6).optional().describe('Once, this long from now.'),
  cron: z.string().max(100).optional().describe('Recurring, in local time: minute hour day month weekday.'),
  timezone: timeZone.optional().describe("Only if not the person's known zone."),
});

export type When = z.infer<typeof when>;

export interface Schedule {
  dueAt: Date;
  cron: string | null;
  timezone: string | null;
}

/** Throws `timezone_unknown` rather than guess, and `invalid_schedule` for what would never fire. */
export function scheduleOf({ at, in_minutes, cron, timezone }: When, ownZone: string | null, now: Date): Schedule {
  const invalid = (message: string): HangoError => new HangoError('invalid_schedule', message, 422);
  if ([at, in_minutes, cron].filter((given) => given !== undefined).length !== 1)
    throw invalid('Give exactly one of at, in_minutes and cron.');
  const zone = timezone ?? ownZone;
  let dueAt: Date | null;
  if (in_minutes) dueAt = new Date(now.getTime() + in_minutes * 60_000);
  else if (at && /(Z|[+-]\d\d:\d\d)$/.test(at)) dueAt = new Date(at);
  else if (!zone) {
    throw new HangoError(
      'timezone_unknown',
      "The person's time zone is not known. Ask where they are, and give it as timezone.",
      422,
    );
  } else {
    try {
      // The library reads anything with a colon as a date.
      if (cron?.includes(':')) throw new Error('not a pattern');
      dueAt = nextAfter(now, at ?? cron ?? '', zone);
    } catch {
      throw invalid('That is not a time, or a cron pattern of five fields such as "0 7 * * 1-5".');
    }
  }
  if (!dueAt || dueAt <= now)
    throw invalid(`That time is past, or never comes. It is now ${localTime(now, zone ?? 'UTC')}.`);
  return { dueAt, cron: cron ?? null, timezone: zone };
}

const HOUR_MS = 3_600_000;

/** Each wake-up is a paid run, so one that recurs, or that sets the next, comes at most this often. */
export const WAKE_UP_INTERVAL_MS = HOUR_MS;

/** The run's counter of the wake-ups that it has set. */
export const WAKE_UPS = 'wake_ups';

/** A pattern that is too frequent names two minutes of one hour, which shows among any three occurrences in a row. */
export function requireWakeUpInterval(first: Date, cron: string, zone: string): void {
  const isTooSoon = (time: Date | null): boolean =>
    time !== null && (nextAfter(time, cron, zone)?.getTime() ?? Infinity) - time.getTime() < WAKE_UP_INTERVAL_MS;
  if (!isTooSoon(first) && !isTooSoon(nextAfter(first, cron, zone))) return;
  const message = 'A wake-up can recur at most once an hour. Give cron a single minute, or set a plain reminder.';
  throw new HangoError('invalid_schedule', message, 422);
}

/** A time that daylight saving skips comes when the clocks have jumped; one that it repeats comes once. */
export function nextAfter(time: Date, pattern: string, zone: string): Date | null {
  const times = new Cron(pattern, { timezone: zone, mode: '5-part' });
  // Within a repeated hour the library can answer with the first pass through it, which is over.
  for (let from = time.getTime(); ; from += HOUR_MS / 4) {
    const next = times.nextRun(new Date(from));
    if (!next || next > time) return next;
  }
}
