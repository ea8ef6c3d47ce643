import { realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { findBinaries } from '../../../src/platform/postgres/binaries.ts';
import { scratchDir } from '../../support/postgres.ts';

function installation(version, programs = ['postgres', 'initdb']) {
  const folder = realpathSync(scratchDir());
  const script = `#!/bin/sh\necho 'postgres (PostgreSQL) ${version}'\n`;
  for (const program of programs) writeFileSync(join(folder, program), script, { mode: 0o755 });
  return folder;
}

const [v14, v15, v17] = ['14.9', '15.4 (Debian 15.4-1)', '17beta1'].map((version) => installation(version));

test('passes over lone wrappers and old versions', () => {
  const lone = [installation('17.0', ['pg_ctl']), installation('17.0', ['postgres'])];
  expect(findBinaries([...lone, v14, v15, v17], {})).toBe(v15);
});

test('follows a link to the real installation', () => {
  const links = scratchDir();
  symlinkSync(join(v17, 'postgres'), join(links, 'postgres'));
  expect(findBinaries([links], {})).toBe(v17);
});

test('an existing cluster gets the version that made it, or the command to install that', () => {
  expect(findBinaries([v17, v15], {}, 15)).toBe(v15);
  expect(() => findBinaries([v17, v15], {}, 16)).toThrow(/made by PostgreSQL 16.*only 17 and 15.*\n.*postgresql.16$/);
});

test('without binaries, prints the one command that installs them', () => {
  expect(() => findBinaries([scratchDir()], {})).toThrow(/Install it with:\n.*(install|create) .*postgresql\S*$/);
});
