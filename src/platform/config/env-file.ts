import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { parseEnv } from 'node:util';
import { codeOf, invalidSettings } from '../errors.ts';
import { type Environment, SETTING_NAMES } from './config.ts';
import { checkNearMisses, isServiceLink, misspelledSetting } from './near-misses.ts';

const ASSIGNMENT = /^(?:export\s+)?([A-Za-z_][\w.-]*)\s*=(.*)$/s;

/**
 * Merges the `.env` file in `folder`, if there is one, with `env`, which wins. A blank variable counts as unset. Throws
 * `invalid_settings` naming every line that would be misread and every unknown `HANGO_*` name.
 */
export function loadEnvironment(folder: string, env: Environment): Environment {
  const file = join(folder, '.env');
  const { values, problems } = readSettings(readText(file), file);
  for (const [name, value] of Object.entries(env)) {
    if (!value?.trim()) continue;
    values.set(name, value);
    const problem = name.startsWith('HANGO_') && !isServiceLink(name, value) && misspelledSetting(name, SETTING_NAMES);
    if (problem) problems.push(`In the environment, ${problem}`);
  }
  if (problems.length > 0) throw invalidSettings(...problems);
  return Object.fromEntries(values);
}

/** Returns a warning for each near miss in `.env` or `env`, or throws if one of them would misdirect data. */
export function checkNames(folder: string, env: Environment): string[] {
  const file = loadEnvironment(folder, {});
  const inFile = Object.keys(file).filter((name) => file[name]);
  return checkNearMisses(loadEnvironment(folder, env), SETTING_NAMES, inFile);
}

/** Parses `text` in the format of `.env`. `source` names it in errors. */
export function parseSettings(text: string, source: string): Map<string, string> {
  const { values, problems } = readSettings(text, source);
  if (problems.length > 0) throw invalidSettings(...problems);
  return values;
}

/** Quotes `value` if it needs that to be read back unchanged. */
function quoteValue(name: string, value: string): string {
  const bare = /^[\w@%+=:,./-]*$/.test(value) ? [value] : [];
  const written = [...bare, `'${value}'`, `"${value}"`, `\`${value}\``].find((text) => {
    const { values, problems } = readSettings(`${name}=${text}`, name);
    return problems.length === 0 && values.get(name) === value;
  });
  if (written !== undefined) return written;
  throw invalidSettings(`${name} cannot be written on one line of .env. Leave it in the environment.`);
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
    text = fs.readFileSync(file, 'utf8');
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return '';
    throw invalidSettings(`${file} must be a file that this account can read (${codeOf(error)}).`);
  }
  if (text.includes('\0')) throw invalidSettings(`${file} is not UTF-8 text. Save it as UTF-8.`);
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
  const problem = misspelledSetting(name, SETTING_NAMES) ?? valueProblem(name, text);
  if (problem) return problem;
  const value = (parseEnv(`VALUE=${text.trim()}`) as Environment).VALUE?.trim() ?? '';
  const earlier = values.get(name);
  if (earlier && value && earlier !== value) return `${name} already has another value. Delete one of the two lines.`;
  values.set(name, earlier || value);
  return undefined;
}

function valueProblem(name: string, text: string): string | undefined {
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

/** Saving treats the file as one character a byte, so that comments survive in whatever encoding they have. */
const BYTES = 'latin1';
const BYTE_ORDER_MARK = '\xEF\xBB\xBF';

/** Sets `changes` in the `.env` in `folder`, atomically and readable only by its owner. Other lines stay as they are. */
export function saveSettings(folder: string, changes: Record<string, string>): void {
  const before = loadEnvironment(folder, {});
  const link = join(folder, '.env');
  const file = fs.existsSync(link) ? fs.realpathSync(link) : link;
  let text = fs.existsSync(file) ? fs.readFileSync(file, BYTES) : '';
  for (const [name, value] of Object.entries(changes))
    if (before[name] !== value) text = assign(text, name, Buffer.from(quoteValue(name, value)).toString(BYTES));
  replaceFile(file, text);
}

function assign(text: string, name: string, written: string): string {
  const start = `^((?:${BYTE_ORDER_MARK})?[ \\t]*(?:export[ \\t]+)?${name.replaceAll('.', '\\.')}[ \\t]*=)`;
  const line = new RegExp(`${start}(?:[ \\t]*(["'\`]).*?\\2|.*?(?=[ \\t]+#|$))`, 'gm');
  if (line.test(text)) return text.replace(line, (_, head: string) => head + written);
  const newline = text.includes('\r\n') ? '\r\n' : '\n';
  return `${text}${/[^\r\n]$/.test(text) ? newline : ''}${name}=${written}${newline}`;
}

function replaceFile(file: string, text: string): void {
  const draft = `${file}.${randomUUID()}`;
  try {
    fs.writeFileSync(draft, text, { encoding: BYTES, mode: 0o600, flag: 'wx', flush: true });
    // Under sudo, the account that runs hango must still be able to read it.
    const old = fs.statSync(file, { throwIfNoEntry: false });
    if (old && old.uid !== process.getuid?.()) fs.chownSync(draft, old.uid, old.gid);
    fs.renameSync(draft, file);
  } catch (error) {
    fs.rmSync(draft, { force: true });
    throw invalidSettings(
      `${file} cannot be written (${codeOf(error)}). Run this as its owner, in a folder that they can write to.`,
    );
  }
}
