import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseEnv } from 'node:util';
import { closest } from 'fastest-levenshtein';
import { codeOf, HangoError } from '../errors.ts';
import { checkNearMisses, type Environment, settings } from './config.ts';
import { didYouMean, isServiceLink, settingFinder } from './near-misses.ts';

const ASSIGNMENT = /^(?:export\s+)?([A-Za-z_][\w.-]*)\s*=(.*)$/s;

/**
 * `env` over the `.env` file in `folder`, if there is one. A blank variable counts as unset. Throws `invalid_settings`
 * naming every line that would be misread and every unknown `HANGO_*` name. Values are never quoted: they may be secrets.
 */
export function loadEnvironment(folder: string, env: Environment): Environment {
  const file = join(folder, '.env');
  const { values, problems } = readSettings(readText(file), file);
  for (const [name, value] of Object.entries(env)) {
    if (!value?.trim()) continue;
    values.set(name, value);
    const problem = name.startsWith('HANGO_') && !isServiceLink(name, value) && misspelling(name);
    if (problem) problems.push(`In the environment, ${problem}`);
  }
  if (problems.length > 0) throw new HangoError('invalid_settings', problems.join('\n'));
  return Object.fromEntries(values);
}

/** `checkNearMisses` for the settings that `loadEnvironment` gives. */
export function checkNames(folder: string, env: Environment): string[] {
  const inFile = Object.entries(loadEnvironment(folder, {})).filter(([, value]) => value);
  return checkNearMisses(
    loadEnvironment(folder, env),
    inFile.map(([name]) => name),
  );
}

/** `text` read as a `.env` file is. */
export function parseSettings(text: string, source: string): Map<string, string> {
  const { values, problems } = readSettings(text, source);
  if (problems.length > 0) throw new HangoError('invalid_settings', problems.join('\n'));
  return values;
}

/** `value` as it must be written to be read back unchanged. */
export function spell(name: string, value: string): string {
  const bare = /^[\w@%+=:,./-]*$/.test(value) ? [value] : [];
  const written = [...bare, `'${value}'`, `"${value}"`, `\`${value}\``].find((text) => {
    const { values, problems } = readSettings(`${name}=${text}`, name);
    return problems.length === 0 && values.get(name) === value;
  });
  if (written !== undefined) return written;
  throw new HangoError(
    'invalid_settings',
    `${name} cannot be written on one line of .env. Leave it in the environment.`,
  );
}

function readSettings(text: string, source: string): { values: Map<string, string>; problems: string[] } {
  const values = new Map<string, string>();
  const problems: string[] = [];
  for (const [index, line] of text.split(/\r\n?|\n/).entries()) {
    const problem = addLine(line.trim(), values);
    if (problem) problems.push(`${source}, line ${index + 1}: ${problem}`);
  }
  return { values, problems };
}

function readText(file: string): string {
  let text: string;
  try {
    text = readFileSync(file, 'utf8');
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return '';
    throw new HangoError('invalid_settings', `${file} must be a file that this account can read (${codeOf(error)}).`);
  }
  if (text.includes('\0')) throw new HangoError('invalid_settings', `${file} is not UTF-8 text. Save it as UTF-8.`);
  return text;
}

/**
 * Adds the line's setting to `values`, or returns what is wrong with it. Node's parser never complains, and lets one
 * odd line spoil the next, so it is given one checked line at a time.
 */
function addLine(line: string, values: Map<string, string>): string | undefined {
  if (line === '' || line.startsWith('#')) return undefined;
  const [, name, text = ''] = ASSIGNMENT.exec(line) ?? [];
  if (!name) return 'this is not NAME=value. Keep each setting on one line, and start a comment with #.';
  const problem = misspelling(name) ?? misreading(name, text);
  if (problem) return problem;
  const value = (parseEnv(`VALUE=${text.trim()}`) as Environment).VALUE?.trim() ?? '';
  const earlier = values.get(name);
  if (earlier && value && earlier !== value) return `${name} already has another value. Delete one of the two lines.`;
  values.set(name, earlier || value);
  return undefined;
}

function misreading(name: string, text: string): string | undefined {
  const written = text.trim();
  const quote = /^["'`]/.exec(written)?.[0];
  const value = quote ? written.split(quote, 2).join(quote) : text.replace(/\s#.*/s, '').trim();
  if (value.includes('\uFFFD')) return `${name} is not UTF-8 text. Save the file as UTF-8.`;
  if (quote !== "'" && /^"?\$[A-Z_]|\$[{(]/.test(value)) {
    return `${name} uses a variable, which is not expanded. Write the value out, or put it in single quotes to keep the $.`;
  }
  if (!quote) {
    if (/^[“”‘’„]/.test(value)) return `${name} has curly quotes. Use straight ones.`;
    return value.includes('#')
      ? `${name} would be cut at its #. Put the value in quotes, or a space before a comment.`
      : undefined;
  }
  if (value === written) return `${name} has no closing quote. Close it on the same line.`;
  return /^\s*(#|$)/.test(written.slice(value.length + 1))
    ? undefined
    : `${name} has text after its closing quote. Put the whole value in quotes of a kind that it does not contain.`;
}

function misspelling(name: string): string | undefined {
  const names = Object.keys(settings.shape);
  if (names.includes(name) || name.startsWith('HANGO_TEST_')) return undefined;
  const capitals = name.toUpperCase();
  if (!/^HANGO[_.-]/.test(capitals) && !names.includes(capitals)) return undefined;
  return didYouMean(name, settingFinder(names)(name, true) ?? closest(capitals, names));
}
