/** The languages of hango's own messages. */
export const LANGUAGES = ['en', 'vi'] as const;
export type Language = (typeof LANGUAGES)[number];

/** The language for a tag such as `vi-VN`, if hango speaks it. */
export function languageOf(tag: string | null | undefined): Language | undefined {
  return LANGUAGES.find((language) => language === tag?.toLowerCase().split('-')[0]);
}

/** Gives a lookup by language tag, with English as the default. The type makes each language define every English entry. */
export function translations<Words>(
  all: { en: Words } & Record<Language, NoInfer<Words>>,
): (tag: string | null | undefined) => Words {
  return (tag) => all[languageOf(tag) ?? 'en'];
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
