import fc from 'fast-check';
import { strFromU8, unzipSync } from 'fflate';
import { DOMParser } from 'linkedom';
import Papa from 'papaparse';
import { readSheet } from 'read-excel-file/node';
import { beforeAll, describe, expect, test } from 'vitest';
import { writeFile } from '../../../../src/core/files/writers/write.ts';
import { convert } from '../../../support/libreoffice.ts';

const bytesOf = async (name, content) => (await writeFile(name, content)).bytes;
const valuesOf = async (content) => readSheet(await bytesOf('a.xlsx', content), { trim: false });
const FORMULAS = ['=1+1', '+1+1', '-1+1', '@SUM(1)', '\t=1+1', ' =1+1', '=HYPERLINK("x","y")'];

describe('opened in LibreOffice', () => {
  /** Text as it is written in CSV, and the type, value and look of its cell. */
  const TYPED = [
    ['12', 'float', '12', '12'],
    ['-12.50', 'float', '-12.5', '-12.50'],
    [' 0.5', 'float', '0.5', '0.5'],
    ['1,234.50', 'float', '1234.5', '1,234.50'],
    ['1,250,000', 'float', '1250000', '1,250,000'],
    ['123456789012345', 'float', '123456789012345', '123456789012345'],
    ['7.5%', 'percentage', '0.075', '7.5%'],
    ['2024-02-29', 'date', '2024-02-29', '2024-02-29'],
    ['2024-02-29T08:30', 'date', '2024-02-29T08:30:00', '2024-02-29 08:30'],
    ...['007', '+84901234567', '4111111111111111', '1e5', '1.234', '2023-02-29', '1850-01-01', '2024-01-01T08:30+07:00']
      .concat('Tiền điện & <nước>', '_x0041_', '__proto__', '$&', '=1+1', '@SUM(1)')
      .map((text) => [text, 'string', null, text]),
  ];
  let opened;

  function cellsOf(name) {
    const document = new DOMParser().parseFromString(opened[`${name}.fods`].toString(), 'text/xml');
    return [...document.getElementsByTagName('table:table-cell')]
      .filter((cell) => cell.hasAttribute('office:value-type'))
      .map((cell) => [
        cell.getAttribute('office:value-type'),
        cell.getAttribute('office:value') ?? cell.getAttribute('office:date-value'),
        cell.textContent.trim(),
      ]);
  }

  beforeAll(async () => {
    const formulas = FORMULAS.map((text) => [text, 'x']);
    const contents = {
      'typed.xlsx': Papa.unparse([TYPED.map(([text]) => text)]),
      'rows.xlsx': [['Title'], [], ['12', 12.5, '2024-01-31', '', 'bell\x07 \uFFFD \ud800'], [null, 1234567890123]],
      'formulas.xlsx': formulas,
      'guarded.csv': [['Tiền', -12.5], ['-3', 'a;=1+1;b'], ...formulas],
    };
    const files = { 'unguarded.csv': 'a,b\n=1+1,x' };
    for (const [name, content] of Object.entries(contents)) files[name] = await bytesOf(name, content);
    opened = await convert(files, 'fods');
  });

  test('CSV text becomes numbers, dates and text that look as they were written', () => {
    expect(cellsOf('typed')).toEqual(TYPED.map(([, ...cell]) => cell));
  });

  test('ragged rows keep their types, and what XML forbids leaves a mark', () => {
    expect(cellsOf('rows')).toEqual([
      ['string', null, 'Title'],
      ['string', null, '12'],
      ['float', '12.5', '12.5'],
      ['date', '2024-01-31', '2024-01-31'],
      ['string', null, 'bell␇ □ □'],
      ['float', '1234567890123', '1234567890123'],
    ]);
  });

  test('no cell is a formula, as one is in a CSV file that hango did not write', () => {
    const withFormula = Object.keys(opened).filter((name) => opened[name].includes('table:formula='));
    expect(withFormula).toEqual(['unguarded.fods']);
    expect(cellsOf('formulas').map(([type]) => type)).toEqual(FORMULAS.flatMap(() => ['string', 'string']));
  });

  test('a CSV file keeps its negative numbers', () => {
    expect(cellsOf('guarded').slice(1, 3)).toEqual([
      ['float', '-12.5', '-12.5'],
      ['float', '-3', '-3'],
    ]);
  });
});

test('the headings are bold and frozen, and the columns fit their text', async () => {
  const parts = unzipSync(await bytesOf('a.xlsx', `a,b,c\n${'x'.repeat(20)},1,${'y'.repeat(200)}`));
  const sheet = strFromU8(parts['xl/worksheets/sheet1.xml']);
  expect(sheet).toMatch(/<pane (?=[^>]*ySplit="1")[^>]*state="frozen"/);
  expect([...sheet.matchAll(/<col [^>]*width="(\d+)"/g)].map(([, width]) => Number(width))).toEqual([22, 10, 62]);
  expect(strFromU8(parts['xl/styles.xml'])).toContain('<b/>');
});

test.each([
  [
    'a code fence',
    '```csv\r\na,b\r\n1,2\r\n```\n',
    [
      ['a', 'b'],
      [1, 2],
    ],
  ],
  [
    'a byte order mark, tabs and mixed line ends',
    '\uFEFFa\tb\r\nx, y\t2\n',
    [
      ['a', 'b'],
      ['x, y', 2],
    ],
  ],
  [
    'semicolons under a title',
    'May\na;b\n12,50;1.250',
    [
      ['May', null],
      ['a', 'b'],
      [12.5, 1250],
    ],
  ],
  [
    'semicolons within cells',
    'a,b\nx;y;z,2',
    [
      ['a', 'b'],
      ['x;y;z', 2],
    ],
  ],
  ['one column', 'a\nx;y', [['a'], ['x;y']]],
  [
    'a row longer than the headings',
    'a\n1,2',
    [
      ['a', null],
      [1, 2],
    ],
  ],
  ['quoted lines and a computed fraction', '"a\n""b""",0.3333333333333333', [['a\n"b"', 1 / 3]]],
])('CSV with %s is read', async (_, text, rows) => {
  expect(await valuesOf(text)).toEqual(rows);
});

test.each([
  ['150.000 1.250.000 25.000', [150_000, 1_250_000, 25_000]],
  ['1,250,000 25,000 7', [1_250_000, 25_000, 7]],
  ['0.125 1.234', [0.125, 1.234]],
  ['7,5% 1,125%', [0.075, 0.01125]],
  ['Bob Hanoi $5 12', ['Bob', 'Hanoi', '$5', 12]],
  ['150.000 25.000 7', ['150.000', '25.000', '7']],
  ['007 123', ['007', '123']],
])('the CSV column %s becomes %j', async (cells, values) => {
  const csv = Papa.unparse([['Weight', 'Value'], ...cells.split(' ').map((cell) => ['2.5', cell])]);
  expect((await valuesOf(csv)).slice(1).map((row) => row[1])).toEqual(values);
});

test.each([
  ['an unclosed quotation mark', 'a,b\n1,"2\n3,4', /Row 2 .* quotation mark/],
  ['a Markdown table', '| a | b |\n|---|---|\n| 1 | 2 |', /Give it as CSV/],
  ['too long a cell', [['a'], ['', 'x'.repeat(32_768)]], /row 2, column 2 .* 32767/],
  ['too many columns', [Array(16_385).fill(1)], /16384 columns/],
  ['too many cells', Array(601).fill(Array(1000).fill(1)), /cells\. Save the table as \.csv/],
])('%s is refused', async (_, content, reason) => {
  await expect(writeFile('a.xlsx', content)).rejects.toThrow(reason);
});

test.each([
  ['a.csv', 'a;b\n-1,5;=A1', 'a;b\r\n"-1,5";\'=A1'],
  ['a.csv', [['-', '-5%', '-1e-7', '-2+3', '+84', 'a;=B1;']], `-,-5%,-1e-7,'-2+3,'+84,"a;'=B1;"`],
  ['a.tsv', 'a,b\n1,@x', "a\tb\r\n1\t'@x"],
])('%s is written from %j', async (name, content, text) => {
  expect((await bytesOf(name, content)).toString()).toBe(`\uFEFF${text}\r\n`);
});

describe('any table', () => {
  const piece = fc.constantFrom(...FORMULAS, ...'",;\n\t <&\'-ệ1a'.split(''), '😀', '_x000D_', ']]>');
  const text = fc.string({ unit: piece, minLength: 1, maxLength: 4 });
  const cell = fc.oneof(text, fc.integer(), fc.double({ noNaN: true, min: 1e-9, max: 1e18 }));
  const table = fc.array(fc.tuple(cell, cell, cell), { minLength: 1, maxLength: 5 });

  test('comes back from .xlsx as it was, with no formula', async () => {
    const property = fc.asyncProperty(table, async (rows) => {
      const bytes = await bytesOf('a.xlsx', rows);
      expect(strFromU8(unzipSync(bytes)['xl/worksheets/sheet1.xml'])).not.toMatch(/<f[ >]/);
      expect(await readSheet(bytes, { trim: false })).toEqual(rows);
    });
    await fc.assert(property, { seed: 1, numRuns: 30 });
  });

  test('comes back from .csv but for apostrophes, with no formula whichever delimiter it is opened with', async () => {
    const plain = (rows) => rows.map((row) => row.map((value) => String(value).replaceAll("'", '')));
    const property = fc.asyncProperty(table, async (rows) => {
      const csv = (await bytesOf('a.csv', rows)).toString().slice(0, -2);
      const read = (delimiter) => Papa.parse(csv, { delimiter, newline: '\r\n' }).data;
      expect(plain(read(','))).toEqual(plain(rows));
      for (const value of read(',').flat()) expect(value).not.toMatch(/^\s*([=+@]|-.*[+(=a])/);
      for (const value of [...read(';'), ...read('\t')].flat()) expect(value).not.toMatch(/^=/);
    });
    await fc.assert(property, { seed: 1, numRuns: 200 });
  });
});
