import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { scratchDir } from './postgres.ts';

/** A command that runs the fake CLI. `notes(field)` gives what it has noted with that field, oldest first. */
export function writeFakeClaude(fault: 'none' | 'old' | 'no-bridge' = 'none') {
  const dir = scratchDir();
  const [path, notes] = [join(dir, 'claude'), join(dir, 'notes')];
  const program = fileURLToPath(new URL('fake-claude.mjs', import.meta.url));
  writeFileSync(notes, '');
  writeFileSync(path, `#!/bin/sh\nexec "${process.execPath}" "${program}" "${notes}" ${fault} "$@"\n`, { mode: 0o755 });
  const read = () => readFileSync(notes, 'utf8').split('\n').slice(0, -1);
  return {
    path,
    notes: (field: string) =>
      read()
        .map((line) => JSON.parse(line))
        .filter((note) => field in note),
  };
}
