import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { loadEnvironment } from '../../../src/platform/config/env-file.ts';
import { scratchDir } from '../../support/postgres.ts';

const folder = scratchDir();

function load(content, env = {}) {
  writeFileSync(join(folder, '.env'), content);
  return loadEnvironment(folder, env);
}

test('the real environment wins, and needs no file', () => {
  expect(load('A=file\nB=file\nC=file', { A: 'real', C: undefined })).toEqual({ A: 'real', B: 'file', C: 'file' });
  expect(loadEnvironment(scratchDir(), { A: 'real' })).toEqual({ A: 'real' });
});

test('a file reads the same however it was typed and saved', () => {
  const space = fc.constantFrom('', ' ', '\t', '  ', '\u00A0');
  const setting = fc.record({
    before: fc.constantFrom('', '', '   ', '# note', '  # A=1', "# it's"),
    prefix: fc.constantFrom('', 'export ', 'export\t', '\t'),
    spaces: fc.tuple(space, space, space),
    quote: fc.constantFrom('', '"', "'"),
    comment: fc.constantFrom('', ' # a "note"', "\t#it's"),
    value: fc.constantFrom('', 'x', 'two words', 'a=b==', 'postgres://u:pa$$@h/d?x=1', 'Việt'),
  });
  const file = fc.tuple(fc.constantFrom('', '\uFEFF'), fc.constantFrom('\n', '\r\n', '\r'), fc.array(setting));
  fc.assert(
    fc.property(file, ([mark, newline, lines]) => {
      const text = lines.flatMap(({ before, prefix, spaces: [a, b, c], quote, comment, value }, index) => [
        before,
        `${prefix}N${index}${a}=${b}${quote}${value}${quote}${c}${comment}`,
      ]);
      expect(load(mark + text.join(newline))).toEqual(Object.fromEntries(lines.map((l, i) => [`N${i}`, l.value])));
    }),
    { seed: 1, numRuns: 300 },
  );
});

test('quotes keep # and $, and a blank line of a template gives way to a filled one', () => {
  expect(load(`A="x#y"\nB='$HOME'\nC=\nC=1\nC=\nC=1`)).toEqual({ A: 'x#y', B: '$HOME', C: '1' });
});

test.each([
  ['hunter2', 'not NAME=value'],
  ['A: hunter2', 'not NAME=value'],
  ['=hunter2', 'not NAME=value'],
  ['A=hunter2#tail', 'A would be cut at its #'],
  ['A=#hunter2', 'A would be cut at its #'],
  ['A="hunter2', 'A has no closing quote'],
  ['A="hunter2"tail', 'A has text after its closing quote'],
  ['A=“hunter2”', 'A has curly quotes'],
  ['A=$HOME/hunter2', 'A uses a variable'],
  ['A="hunter2${B}"', 'A uses a variable'],
  ['FIRST=hunter2', 'FIRST already has another value'],
  ['HANGO_ADMINKEY=hunter2', 'Did you mean HANGO_ADMIN_KEY?'],
  ['anthropic_api_key=hunter2', 'Did you mean ANTHROPIC_API_KEY?'],
])('refuses %s with its line and cause, but not its value', (line, cause) => {
  const read = () => load(`FIRST=1\r\n\r\n${line}\r\nLAST="1"\r\n`);
  expect(read).toThrow(/^[^\n]*\.env, line 3: [^\n]*$/);
  expect(read).toThrow(cause);
  expect(read).not.toThrow('hunter2');
});

test('refuses other encodings, and a folder', () => {
  expect(() => load(Buffer.from('\uFEFFA=1', 'utf16le'))).toThrow('Save it as UTF-8');
  expect(() => load(Buffer.from('A=café', 'latin1'))).toThrow('line 1: A is not UTF-8');
  const other = scratchDir();
  mkdirSync(join(other, '.env'));
  expect(() => loadEnvironment(other, {})).toThrow('must be a file');
});

test('points out a misspelt name in the environment, but leaves HANGO_TEST_* alone', () => {
  expect(() => load('', { HANGO_MAX_CONCURENT: '1' })).toThrow(
    'In the environment, HANGO_MAX_CONCURENT is not a setting. Did you mean HANGO_MAX_CONCURRENT?',
  );
  expect(load('HANGO_TEST_A=1', { HANGO_TEST_B: '2' })).toEqual({ HANGO_TEST_A: '1', HANGO_TEST_B: '2' });
});
