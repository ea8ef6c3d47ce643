import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import { fold } from './text/text.ts';

/** Each run needs a formatter. Making one takes ten times as long as using it, and 5,000 of them held 30 MB. */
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

/** Places that people name, and that the time zone database does not list. */
const ALIASES = new Map(['hanoi', 'vietnam', 'hochiminhcity'].map((place) => [place, 'Asia/Ho_Chi_Minh']));

/** The zone for an IANA name, a city in one, or a whole-hour offset such as UTC+7. */
export function findTimeZone(place: string): string | undefined {
  const [, sign, hours] = /^(?:utc|gmt)? ?([+-])0?(\d{1,2})(?::00)?$/i.exec(place) ?? [];
  const city = fold(place)
    .replace(/(?<=^|[\s_/])\p{L}/gu, (letter) => letter.toUpperCase())
    .replace(/\s+/g, '_');
  // The database writes offsets with the opposite sign.
  if (hours) return [`Etc/GMT${sign === '+' ? '-' : '+'}${hours}`].find(isTimeZone);
  // Bare abbreviations are left out: IST and CST each stand for several zones.
  if (/^(utc|gmt)$/i.test(place)) return 'UTC';
  const regions = ['Asia', 'Europe', 'America', 'Africa', 'Australia', 'Pacific', 'Atlantic', 'Indian'];
  const candidates = place.includes('/') ? [city] : regions.map((region) => `${region}/${city}`);
  return ALIASES.get(city.toLowerCase().replaceAll('_', '')) ?? candidates.find(isTimeZone);
}
