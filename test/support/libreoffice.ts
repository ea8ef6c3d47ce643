import { execFile } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { scratchDir } from './postgres.ts';

const profile = scratchDir();
let last: Promise<unknown> = Promise.resolve();

/**
 * Has LibreOffice open `files` and save them in `format`, an argument of its `--convert-to`. Gives what it wrote, by
 * name. A start takes seconds, so convert many files in one call.
 */
export function convert(files: Record<string, Buffer | string>, format: string): Promise<Record<string, Buffer>> {
  const [from, to] = [scratchDir(), scratchDir()];
  for (const [name, content] of Object.entries(files)) writeFileSync(join(from, name), content);
  const args = [`-env:UserInstallation=file://${profile}`, '--headless', '--convert-to', format, '--outdir', to];
  const options = { cwd: from, env: { PATH: process.env.PATH, HOME: profile, LANG: 'C.UTF-8' } };
  // A profile serves one LibreOffice at a time.
  const done = last.then(() => promisify(execFile)('soffice', [...args, ...Object.keys(files)], options));
  last = done.catch(() => {});
  return done.then(() => Object.fromEntries(readdirSync(to).map((name) => [name, readFileSync(join(to, name))])));
}
