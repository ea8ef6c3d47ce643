import { en, type Words } from './en.ts';
import { vi } from './vi.ts';

export type { Words };

/** Everything that hango itself says to people, by language. */
export const CATALOG = { en, vi };
export type Language = keyof typeof CATALOG;

/** The catalog's language for a tag such as `vi-VN`, if it has it. */
export function languageOf(tag: string | null | undefined): Language | undefined {
  return (Object.keys(CATALOG) as Language[]).find((language) => language === tag?.toLowerCase().split('-')[0]);
}

export function wordsIn(tag: string | null | undefined): Words {
  return CATALOG[languageOf(tag) ?? 'en'];
}

/** A time as its reader would write it. */
export function timeFor(reader: { language: string | null; timezone: string | null }, time: Date): string {
  return time.toLocaleString(languageOf(reader.language) ?? 'en', {
    timeZone: reader.timezone ?? 'UTC',
    month: 'short',
    day: 'numeric',
    hour: 'numeric',
    minute: '2-digit',
    timeZoneName: 'short',
  });
}

/** Plain words for a failure or refusal, by its code. */
export function explain(words: Words, code: string): string {
  const known: Record<string, string | (() => string)> = words.failures;
  const text = (Object.hasOwn(known, code) && known[code]) || words.failures.internal_error;
  return typeof text === 'string' ? text : text();
}
