import { LRUCache } from 'lru-cache';
import { z } from 'zod';

const formats = new LRUCache<string, Intl.DateTimeFormat>({
  max: 100,
  memoMethod: (zone) =>
    new Intl.DateTimeFormat('en-US', {
      timeZone: zone,
      weekday: 'long',
      year: 'numeric',
      month: '2-digit',
      day: '2-digit',
      hour: '2-digit',
      minute: '2-digit',
      hourCycle: 'h23',
      timeZoneName: 'longOffset',
    }),
});

export const timeZone = z.string().refine(isTimeZone, 'must be an IANA time zone such as Asia/Ho_Chi_Minh');

function isTimeZone(name: string): boolean {
  try {
    formats.memo(name);
    return true;
  } catch {
    return false;
  }
}

/** Such as "Saturday 2027-01-02 23:30 Asia/Ho_Chi_Minh (GMT+07:00)". */
export function localTime(time: Date, zone: string): string {
  const parts = formats.memo(zone).formatToParts(time);
  const at = Object.fromEntries(parts.map((part) => [part.type, part.value]));
  return `${at.weekday} ${at.year}-${at.month}-${at.day} ${at.hour}:${at.minute} ${zone} (${at.timeZoneName})`;
}
