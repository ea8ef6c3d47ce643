import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { codeOf, HangoError } from '../errors.ts';
import { loadEnvironment, spell } from './env-file.ts';

/** One character a byte, so that comments survive in whatever encoding they have. */
const BYTES = 'latin1';
const BYTE_ORDER_MARK = '\xEF\xBB\xBF';

/** Sets `changes` in the `.env` in `folder`, in one step and for its owner's eyes only. All else in it stays as it is. */
export function saveSettings(folder: string, changes: Record<string, string>): void {
  const before = loadEnvironment(folder, {});
  const link = join(folder, '.env');
  const file = fs.existsSync(link) ? fs.realpathSync(link) : link;
  let text = fs.existsSync(file) ? fs.readFileSync(file, BYTES) : '';
  for (const [name, value] of Object.entries(changes))
    if (before[name] !== value) text = assign(text, name, Buffer.from(spell(name, value)).toString(BYTES));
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
    throw new HangoError(
      'invalid_settings',
      `${file} cannot be written (${codeOf(error)}). Run this as its owner, in a folder that they can write to.`,
    );
  }
}
