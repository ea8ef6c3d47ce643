import { lstatSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { loadEnvironment, saveSettings } from '../../../src/platform/config/env-file.ts';
import { scratchDir } from '../../support/postgres.ts';

it('changes only the values, through a link, whatever the file looks like', () => {
  const folder = scratchDir();
  const file = join(folder, 'real');
  const text = (a: string, b: string) =>
    `\xEF\xBB\xBFexport A=${a} # caf\xE9\r\n# A=example\r\nB=${b} # why\r\nA=${a}\r\nAB=stays`;
  writeFileSync(file, text('"old # one"', ''), { encoding: 'latin1', mode: 0o644 });
  symlinkSync(file, join(folder, '.env'));
  saveSettings(folder, { A: 'new', B: '$&', C: 'added' });
  expect(readFileSync(file, 'latin1')).toBe(`${text('new', "'$&'")}\r\nC=added\r\n`);
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect(lstatSync(join(folder, '.env')).isSymbolicLink()).toBe(true);
  expect(readdirSync(folder).sort()).toEqual(['.env', 'real']);
});

it('reads back what it saved, or refuses and leaves the file alone', () => {
  const folder = scratchDir();
  const values = fc.string({ unit: fc.constantFrom(...'an#$\'"`\\ =à\n'.split('')), maxLength: 6 });
  let kept = { A: 'first', B: 'stays' };
  saveSettings(folder, kept);
  fc.assert(
    fc.property(values, (value) => {
      let isRefused = false;
      try {
        saveSettings(folder, { A: value });
        kept = { ...kept, A: value };
      } catch {
        isRefused = true;
      }
      expect(isRefused && !/['\n]|^ | $/.test(value)).toBe(false);
      expect(loadEnvironment(folder, {})).toEqual(kept);
    }),
    { seed: 1, numRuns: 50 },
  );
});
