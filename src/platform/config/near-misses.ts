// A near miss is a variable that hango does not read but that was probably meant for it: a typo, or another tool's name.

import { closest, distance } from 'fastest-levenshtein';
import { invalidSettings } from '../errors.ts';
import { COMMON_NAMES, OTHER_NAMES } from './other-names.ts';
import type { Environment } from './values.ts';

const PROXIES = ['HTTPS_PROXY', 'HTTP_PROXY', 'ALL_PROXY', 'NO_PROXY'];
/** Settings that are read from the environment where they are used, and so are not in the schema. */
const OUTSIDE_SCHEMA = ['OTEL_EXPORTER_OTLP_HEADERS', ...PROXIES, ...PROXIES.map((name) => name.toLowerCase())];
const EXPORTING = ['LANGFUSE_SECRET_KEY', 'OTEL_EXPORTER_OTLP_ENDPOINT', 'OTEL_EXPORTER_OTLP_TRACES_ENDPOINT'];

/** The settings whose default decides where data goes: always, or once one of the listed settings is set. */
const DIRECTS_DATA: Record<string, 'always' | string[]> = {
  DATABASE_URL: 'always',
  HANGO_DATA_DIR: 'always',
  ANTHROPIC_BASE_URL: ['ANTHROPIC_API_KEY'],
  OPENAI_BASE_URL: ['OPENAI_API_KEY'],
  HANGO_SEARXNG_URL: ['ANTHROPIC_API_KEY'],
  HANGO_TELEGRAM_API_ROOT: ['HANGO_TELEGRAM_TOKEN'],
  HANGO_TRANSCRIBE_BASE_URL: ['OPENAI_API_KEY', 'OPENAI_BASE_URL'],
  LANGFUSE_BASE_URL: ['LANGFUSE_SECRET_KEY'],
  HANGO_TRACE_CONTENT: EXPORTING,
  OTEL_SDK_DISABLED: EXPORTING,
  OTEL_TRACES_EXPORTER: EXPORTING,
  OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: ['OTEL_EXPORTER_OTLP_ENDPOINT'],
  OTEL_EXPORTER_OTLP_METRICS_ENDPOINT: ['OTEL_EXPORTER_OTLP_ENDPOINT'],
};

/** A variable with one of these two kinds of value is harmless: it names the default, or another kind of database. */
const DEFAULT_SERVER =
  /^(https:\/\/)?(api\.(openai|anthropic)\.com|api\.telegram\.org|cloud\.langfuse\.com)(\/v1)?\/*$/;
const OTHER_DATABASE = /^(jdbc:)?(mysql|mariadb|sqlite|libsql|file|mongodb|redis|mssql|sqlserver)[\w+]*:(?!\d)/;
/** Products whose names are one letter away from a word in a setting's. */
const OTHER_PRODUCT = /^(POSTGREST|[MT]ANGO)_/;
/** A shorter name is one letter away from too many others, such as PG_URL from PR_URL. */
const SHORTEST_FOR_TYPOS = 11;

/**
 * Returns a warning for each near miss, or throws `invalid_settings` if ignoring one would send data somewhere that the
 * person did not choose. `settings` are the names that hango reads, and `inFile` the names that come from `.env`.
 */
export function checkNearMisses(env: Environment, settings: string[], inFile: string[] = []): string[] {
  const findSetting = settingFinder(settings);
  const given = (name: string): string | undefined =>
    env[name]?.trim() || (name === 'LANGFUSE_BASE_URL' ? given('LANGFUSE_HOST') : undefined);
  const misses = Object.keys(env).flatMap((name) => {
    const value = given(name);
    if (!value || settings.includes(name) || OUTSIDE_SCHEMA.includes(name) || isServiceLink(name, value)) return [];
    const setting = findSetting(name, inFile.includes(name));
    if (!setting || value === given(setting) || DEFAULT_SERVER.test(value) || OTHER_DATABASE.test(value)) return [];
    const needs = DIRECTS_DATA[setting] ?? [];
    const misdirects = !given(setting) && (needs === 'always' || needs.some(given));
    const advice = misdirects
      ? `Without it, data would go to the default place. Set ${setting}, or remove ${name}.`
      : `hango ignores ${name}.`;
    return { message: `${didYouMean(name, setting)} ${advice}`, misdirects };
  });
  const messages = misses.map(({ message }) => message);
  if (misses.some(({ misdirects }) => misdirects)) throw invalidSettings(...messages);
  return messages;
}

/** Returns an error's text if `name` starts with `HANGO_` but is no setting, or is a setting in the wrong case. */
export function misspelledSetting(name: string, settings: string[]): string | undefined {
  if (settings.includes(name) || name.startsWith('HANGO_TEST_')) return undefined;
  const capitals = name.toUpperCase();
  if (!/^HANGO[_.-]/.test(capitals) && !settings.includes(capitals)) return undefined;
  return didYouMean(name, settingFinder(settings)(name, true) ?? closest(capitals, settings));
}

function didYouMean(name: string, setting: string): string {
  return `${name} is not a setting. Did you mean ${setting}?`;
}

/** Kubernetes and Docker's links give every container such variables for each service, also for one named hango. */
export function isServiceLink(name: string, value: string): boolean {
  return (
    /_SERVICE_(HOST|PORT)(_|$)|_PORT_\d+_(TCP|UDP)/.test(name) || (name.endsWith('_PORT') && /^(tcp|udp):/.test(value))
  );
}

interface Name {
  words: string[];
  letters: string;
}

function split(name: string): Name {
  const words = name.toUpperCase().match(/[A-Z0-9]+/g) ?? [];
  return { words, letters: words.join('') };
}

function spellingsIn(table: Record<string, string[]>): (Name & { setting: string })[] {
  return Object.entries(table).flatMap(([setting, names]) => names.map((name) => ({ ...split(name), setting })));
}

const OTHER_SPELLINGS = spellingsIn(OTHER_NAMES);
const COMMON_SPELLINGS = spellingsIn(COMMON_NAMES);

/** Returns a function that finds the setting that a name stands for. `isForHango` allows looser matches. */
function settingFinder(settings: string[]): (name: string, isForHango: boolean) => string | undefined {
  const own = [...settings, ...OUTSIDE_SCHEMA].filter((name) => name !== 'LANGFUSE_HOST');
  const exact = own.map((setting) => ({ ...split(setting), setting }));
  const unprefixed = own.flatMap((setting) => {
    const name = setting.replace(/^HANGO_/, '');
    return name === setting || COMMON_NAMES[setting]?.includes(name) ? [] : { ...split(name), setting };
  });
  const distinctive = [...exact, ...unprefixed, ...OTHER_SPELLINGS];
  const long = distinctive.filter(({ letters }) => letters.length >= SHORTEST_FOR_TYPOS);
  return (name, isForHango) => {
    if (OTHER_PRODUCT.test(name)) return undefined;
    const forms = [...new Set([name, name.replace(/^HANGO_/i, '')])].map(split);
    const isSame = ({ letters }: Name): boolean => forms.some((form) => form.letters === letters);
    const isSimilar = (spelling: Name): boolean => forms.some((form) => isTypo(form, spelling));
    const found = distinctive.find(isSame) ?? long.find(isSimilar);
    return (found ?? (isForHango ? (COMMON_SPELLINGS.find(isSame) ?? exact.find(isSimilar)) : undefined))?.setting;
  };
}

/** A typo is one edit in the whole name, its words in another order, or at most one edit a word (two in a long word). */
function isTypo(typed: Name, right: Name): boolean {
  if (Math.abs(typed.letters.length - right.letters.length) > 2) return false;
  if (isWithinOneEdit(typed.letters, right.letters)) return true;
  if (typed.words.length !== right.words.length) return false;
  return (
    right.words.every((word) => typed.words.includes(word)) ||
    right.words.every((word, index) => {
      const other = typed.words[index] ?? '';
      return isWithinOneEdit(other, word) || (word.length > 6 && other[0] === word[0] && distance(other, word) === 2);
    })
  );
}

/** At most one letter added, dropped, changed or moved. */
function isWithinOneEdit(a: string, b: string): boolean {
  const edits = distance(a, b);
  return edits < 2 || (edits === 2 && a.split('').sort().join() === b.split('').sort().join());
}
