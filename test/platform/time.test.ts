import { expect, test } from 'vitest';
import { findTimeZone } from '../../src/platform/time.ts';

test.each([
  ['Hồ Chí Minh', 'Asia/Ho_Chi_Minh'],
  ['hà nội', 'Asia/Ho_Chi_Minh'],
  ['new york', 'America/New_York'],
  ['europe/london', 'Europe/London'],
  ['UTC+7', 'Etc/GMT-7'],
  ['gmt -05:00', 'Etc/GMT+5'],
  ['utc', 'UTC'],
  ['IST', undefined],
  ['UTC+99', undefined],
  ['constructor', undefined],
])('%s is %s', (place, zone) => {
  expect(findTimeZone(place)).toBe(zone);
});
