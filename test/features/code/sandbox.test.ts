import fc from 'fast-check';
import { readSheet } from 'read-excel-file/node';
import { describe, expect, test } from 'vitest';
import writeExcelFile from 'write-excel-file/node';
import { withoutFloatNoise } from '../../../src/features/code/numbers.ts';
import { runCode, SANDBOX_GUIDE } from '../../../src/features/code/sandbox.ts';

const run = (code, files = [], timeLimitMs?) => runCode({ code, files, timeLimitMs }, { owner: 'coder' });
const file = (name, text) => ({ name, bytes: Buffer.from(text) });
const success = (text) => ({ text, isError: false, saved: [] });
const failure = (pattern) => ({ text: expect.stringMatching(pattern), isError: true, saved: [] });

test('the guide is short', () => {
  expect(SANDBOX_GUIDE.length).toBeLessThanOrEqual(400);
});

test.each([
  ['console.log("a", 1); console.error("%s: %d", "b", 2); console.table([[1], [2]]); 5', 'a 1\nb: 2\n[1]\n[2]'],
  [
    'const o = { m: new Map([["k", new Set([2n ** 64n])]]), "a b": [NaN, undefined], e: new Error("x") }; o.o = o; o',
    '{m: Map {"k" => Set {18446744073709551616}}, "a b": [NaN, undefined], e: Error: x, o: [Circular]}',
  ],
  ['"ệ😀\\0\\ud800"', 'ệ😀\uFFFD\uFFFD'],
  ['await Promise.resolve(1) + 1', '2'],
  ['const a = await 3;\nreturn a // the answer', '3'],
  ['async function main() { await 0; return 4 }\nmain()', '4'],
  ['const files = 1;', 'The code printed nothing. Use console.log.'],
  [
    '`${0.1 + 0.2} ${1 / 3} ${2 ** 53} ${(0.1).toFixed(20)}`',
    '0.3 0.3333333333333333 9007199254740992 0.10000000000000000555',
  ],
  [
    '[1234.5.toLocaleString(), 1234567n.toLocaleString("vi"), 5..toLocaleString("en", { style: "currency", currency: "EUR" }), new Date(0).toLocaleDateString("en-GB")].join(" ")',
    '1,234.5 1.234.567 €5.00 01/01/1970',
  ],
  ['["Zoo", "đi", "Ăn", "em", "bà"].sort((a, b) => a.localeCompare(b)).join()', 'Ăn,bà,đi,em,Zoo'],
  ['"a10".localeCompare("a9", undefined, { numeric: true })', '1'],
  ['console.log.constructor("return typeof process + typeof std + typeof os")()', 'undefined'.repeat(3)],
])('%s', async (code, text) => {
  expect(await run(code)).toEqual(success(text));
});

test.each([
  ['console.log("so far");\nnull.x', /^so far\nTypeError: .*\nLine 2: null\.x$/],
  ['if (false) return;\nlet a = ;', /^SyntaxError: .*\nLine 2: let a = ;$/],
  ['async function main() {\n  await 0;\n  throw new RangeError("no");\n}\nmain()', /^RangeError: no\nLine 3/],
  ['throw { a: 1 }', /^Uncaught {a: 1}$/],
  ['await new Promise(() => {})', /nothing will ever resolve/],
  ...[
    'require("fs")',
    'import fs from "fs"',
    'await import("fs")',
    'fetch("")',
    'Intl.Collator',
    'setTimeout(() => {})',
  ].map((code) => [code, /There are no modules, network/]),
])('%j fails', async (code, pattern) => {
  expect(await run(code)).toEqual(failure(pattern));
});

test('nothing is left of the run before', async () => {
  await run('globalThis.left = 1; Array.prototype.left = 1');
  expect(await run('typeof left + typeof [].left')).toEqual(success('undefinedundefined'));
});

describe('rounding errors', () => {
  test('a sum of amounts with cents is printed in cents', () => {
    const cents = fc.array(fc.integer({ min: -500_000, max: 500_000 }), { minLength: 900, maxLength: 900 });
    const property = fc.property(cents, (amounts) => {
      const sum = amounts.reduce((total, amount) => total + amount / 100, 0);
      expect(withoutFloatNoise(`$${sum}.`)).toBe(`$${amounts.reduce((total, amount) => total + amount) / 100}.`);
    });
    fc.assert(property, { seed: 1, numRuns: 20 });
  });

  test.each(['1.0000001', '3.141592653589793', '1234567890123.0002', '1.0000000000000002e-7', '1.0.30000000000000004'])(
    '%s stays',
    (text) => {
      expect(withoutFloatNoise(text)).toBe(text);
    },
  );
});

describe('files', () => {
  test('come in order, as text, rows and sheets, after any remarks on them', async () => {
    const sheets = [
      { sheet: 'May', data: [['Rice', 12.5]] },
      { sheet: 'June', data: [['Salt', 3]] },
    ];
    const book = { name: 'a.xlsx', bytes: await writeExcelFile(sheets).toBuffer() };
    const code = `console.log(files[0].rows, files[0].sheets.map((sheet) => [sheet.name, sheet.rows]));
      console.log(files[1].text, files[1]);
      files[1].rows`;
    const { text } = await run(code, [book, file('b.txt', 'Tiền')]);
    expect(text.split('\n').slice(0, 4)).toEqual([
      expect.stringMatching(/^\[files\[0\]: .*2 sheets/),
      '[["Rice", 12.5]] [["May", [["Rice", 12.5]]], ["June", [["Salt", 3]]]]',
      'Tiền {name: "b.txt", text: […]}',
      expect.stringContaining('files[1] is not a spreadsheet'),
    ]);
  });

  test('an empty cell adds nothing to a sum, and is saved as empty', async () => {
    const code = 'saveFile("b.csv", files[0].rows); files[0].rows.slice(1).reduce((sum, row) => sum + row[1], 0)';
    const csv = 'Item,Debit\r\nRice,150000\r\nPay,\r\nSalt,20000\r\n';
    const { text, saved } = await run(code, [file('a.csv', csv)]);
    expect(text).toMatch(/^170000$/m);
    expect(saved[0].bytes.toString()).toBe(`\uFEFF${csv}`);
  });

  test('10,000 rows are summed', async () => {
    const statement = file('a.csv', `Item,Cost\n${'Rice,0.10\n'.repeat(10_000)}`);
    const code = 'files[0].rows.slice(1).reduce((sum, row) => sum + row[1], 0)';
    expect(await run(code, [statement])).toEqual(success(expect.stringMatching(/^1000$/m)));
  });
});

describe('saveFile', () => {
  test('converts rows, objects and text, and keeps the last of one name', async () => {
    const { saved, isError } = await run(`
      saveFile('a.xlsx', [['=1', 0.1 + 0.2, null, true, 5n, new Date('2024-01-31')]]);
      saveFile('b.csv', [{ a: 1 }, { b: 2 }]);
      saveFile('c.txt', 'draft');
      saveFile('c.txt', 'Total: ' + 1.1 * 3);`);
    expect([isError, ...saved.map(({ name }) => name)]).toEqual([false, 'a.xlsx', 'b.csv', 'c.txt']);
    expect(await readSheet(saved[0].bytes)).toEqual([['=1', 0.3, null, 'true', 5, new Date('2024-01-31')]]);
    expect(saved.slice(1).map(({ bytes }) => bytes.toString())).toEqual(['\uFEFFa,b\r\n1,\r\n,2\r\n', 'Total: 3.3']);
  });

  test.each([
    ['null.x', /TypeError.*No file was saved/s],
    ['saveFile("b.pdf", "x")', /saveFile\("b.pdf"\) failed.*cannot be made/],
    ['saveFile("b.csv", [[1], [0 / 0]])', /row 2 holds NaN/],
    ['saveFile("b.json", {})', /text or an array of rows/],
    ['for (let i = 0; i < 10; i++) try { saveFile(i + ".txt", "x") } catch {}', /at most 10 files/],
  ])('saves nothing after %s', async (code, pattern) => {
    expect(await run(`saveFile('a.txt', 'x'); ${code}`)).toEqual(failure(pattern));
  });
});

test.each([
  'for (;;) try { for (;;); } catch {}',
  'for (;;) (async () => { for (;;); })()',
  '/(a+)+$/.test("a".repeat(60) + "b")',
])('the cap on time stops %s, and the next call is served', async (code) => {
  expect(await run(code, [], 50)).toEqual(failure(/limit of 0.05 s/));
  expect(await run('1 + 1')).toEqual(success('2'));
});

test.each([
  ['memory', 'const all = []; for (;;) try { all.push(new ArrayBuffer(1e8)) } catch {}', /256 MB of memory/],
  ['memory, at one go', 'try { new ArrayBuffer(3e8) } catch {}', /256 MB of memory/],
  ['output', 'for (;;) try { console.log("x".repeat(999)) } catch {}', /100000 characters.*\n[x\n]{99993}$/],
  ['stack', 'function f() { f() } f()', /stack overflow.*endless recursion/s],
  ["stack, in the engine's own code", 'try { JSON.parse("[".repeat(1e5)) } catch {}', /stack overflow/],
  ['saved bytes', 'try { saveFile("a.txt", "x".repeat(20_000_001)) } catch {}', /over 20 MB/],
])('the cap on %s holds, keeps the output so far, and the next call is served', async (_, code, pattern) => {
  const { text, ...rest } = await run(`console.log('before'); ${code}`);
  expect(text).toMatch(/^before\n/m);
  expect({ ...rest, text: text.replace('before\n', '') }).toEqual(failure(pattern));
  expect(await run('1 + 1')).toEqual(success('2'));
});
