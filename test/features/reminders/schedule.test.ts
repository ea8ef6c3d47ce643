import fc from 'fast-check';
import { expect, test } from 'vitest';
import { nextAfter, scheduleOf } from '../../../src/features/reminders/schedule.ts';
import { localTime } from '../../../src/platform/time.ts';

const now = new Date('2027-01-02T12:00:00Z');
const NEW_YORK = 'America/New_York';

function occurrences(pattern: string, zone: string, from: string, count: number) {
  let time = new Date(from);
  return Array.from({ length: count }, () => (time = nextAfter(time, pattern, zone)!).toISOString().slice(5, 16));
}

test.each([
  [{ at: '2027-01-03T07:00' }, 'Asia/Ho_Chi_Minh', '2027-01-03T00:00:00.000Z'],
  [{ at: '2027-07-01T07:00:00' }, NEW_YORK, '2027-07-01T11:00:00.000Z'],
  [{ at: '2027-01-03T07:00:00+01:00' }, null, '2027-01-03T06:00:00.000Z'],
  [{ at: '2027-03-14T02:30' }, NEW_YORK, '2027-03-14T07:30:00.000Z'],
  [{ in_minutes: 90 }, null, '2027-01-02T13:30:00.000Z'],
  [{ cron: '0 7 * * 1', timezone: 'Asia/Tokyo' }, NEW_YORK, '2027-01-03T22:00:00.000Z'],
])('%j in %s is due at %s', (when, zone, due) => {
  expect(scheduleOf(when, zone, now).dueAt.toISOString()).toBe(due);
});

test.each([
  [{ at: '2027-01-03T07:00' }, null, 'time zone is not known'],
  [{ at: '2026-01-03T07:00' }, 'UTC', 'is past'],
  [{ cron: '0 0 30 2 *' }, 'UTC', 'never comes'],
  [{ cron: '* * * * * *' }, 'UTC', 'five fields'],
  [{ cron: '07:00 * * *' }, 'UTC', 'five fields'],
  [{ cron: '2027-05-05T07:00:00' }, 'UTC', 'five fields'],
  [{ cron: '0 7 * * *', in_minutes: 1 }, 'UTC', 'exactly one'],
])('%j in %s is refused', (when, zone, cause) => {
  expect(() => scheduleOf(when, zone, now)).toThrow(cause);
});

test('a time that daylight saving skips or repeats fires once that day', () => {
  expect(occurrences('30 2 * * *', NEW_YORK, '2027-03-13T00:00Z', 3)).toEqual([
    '03-13T07:30',
    '03-14T07:00',
    '03-15T06:30',
  ]);
  expect(occurrences('30 1 * * *', NEW_YORK, '2027-11-06T00:00Z', 3)).toEqual([
    '11-06T05:30',
    '11-07T05:30',
    '11-08T06:30',
  ]);
});

test('a daily reminder fires on each local day exactly once, across every change of the clocks', () => {
  const changes = fc.constantFrom(
    [NEW_YORK, '2027-03-12'],
    [NEW_YORK, '2027-11-05'],
    ['Europe/Berlin', '2027-03-26'],
    ['Europe/Berlin', '2027-10-29'],
    ['Australia/Lord_Howe', '2027-04-01'],
  );
  fc.assert(
    fc.property(
      changes,
      fc.nat(5),
      fc.constantFrom(0, 15, 30, 45),
      fc.nat(90_000),
      ([zone, from], hour, minute, lateMs) => {
        let time = new Date(from);
        const days = Array.from({ length: 5 }, () => {
          time = nextAfter(new Date(time.getTime() + lateMs), `${minute} ${hour} * * *`, zone)!;
          return Date.parse(localTime(time, zone).split(' ')[1]) / 86_400_000;
        });
        expect(days.map((day) => day - days[0])).toEqual([0, 1, 2, 3, 4]);
      },
    ),
    { seed: 1, numRuns: 120 },
  );
});
