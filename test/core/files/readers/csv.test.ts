import fc from 'fast-check';
import { expect, test } from 'vitest';
import { contentOf } from '../../../../src/core/files/readers/content.ts';
import { parseAmount } from '../../../../src/core/files/readers/tables/amounts.ts';

async function table(text: string) {
  const { sheets, remark } = await contentOf({ name: 'statement.csv', bytes: Buffer.from(text) });
  return { rows: sheets![0].rows, remark };
}

async function column(cells: string[]) {
  const { rows, remark } = await table(['Item\tAmount', ...cells.map((cell) => `Rent\t${cell}`)].join('\n'));
  return { cells: rows.slice(1).map((row) => row[1]), remark };
}

test("a bank's statement is read with its title, blank, ragged and total rows", async () => {
  const { rows, remark } = await table(
    'Statement, January\r\nAccount;;0012345678\r\n\r\nDate;Reference;Amount;Text\r\n' +
      '02.01.2026;="0123";-1.234,56;"Rent;\r\nJanuary"\r\n;;;\r\n03.01.2026;="4567";1.200\r\nTotal;;-34,56;\r\n',
  );
  expect(rows).toEqual([
    ['Statement, January', null, null, null],
    ['Account', null, '0012345678', null],
    ['Date', 'Reference', 'Amount', 'Text'],
    ['02.01.2026', '0123', -1234.56, 'Rent;\nJanuary'],
    ['03.01.2026', '4567', 1200, null],
    ['Total', null, -34.56, null],
  ]);
  expect(remark).toMatch(/^It has 6 rows[^.]*\. Column 2 [^.]*identifiers[^.]*\.$/);
});

test.each([
  'sep=:\nItem:Cost\nTea:1.5',
  'Item,Cost\rTea,1.5\r',
  'Item|Cost\nTea|1.5',
  '\uFEFF"Item";"Cost"\nTea;1,5',
  'Item, Cost\n"Tea", "1,5"',
])('%j is split', async (text) => {
  expect((await table(text)).rows.flat()).toEqual(['Item', 'Cost', 'Tea', 1.5]);
});

test.each([
  [
    ['1,234.56', '1,234', '.5', '1,23,456.00', '1e-05'],
    [1234.56, 1234, 0.5, 123456, 0.00001],
  ],
  [
    ['1.234,56 €', '1.234', '1\u202f234,5'],
    [1234.56, 1234, 1234.5],
  ],
  [
    ["CHF 1'234.56", '(12.50)', '12.50-', '−3', '+4', ''],
    [1234.56, -12.5, -12.5, -3, 4, null],
  ],
  [
    ['-$5.25', '$-5.25', '($5.25)', 'n/a'],
    [-5.25, -5.25, -5.25, 'n/a'],
  ],
  [
    ['150.000 đ', '1.500.000đ'],
    [150_000, 1_500_000],
  ],
])('%j are numbers', async (cells, numbers) => {
  expect((await column(cells)).cells).toEqual(numbers);
});

test.each([
  [['0123', '4567']],
  [['1234567890123456', '12']],
  [['+84 912 345 678', '113']],
  [['2026-01-02', '02/01/2026', '2.1.2026', '12:30']],
  [['20260102', '20261231']],
  [['02.01', '15.01']],
  [['Tea', 'Bus', '7']],
])('%j stay text', async (cells) => {
  expect((await column(cells)).cells).toEqual(cells);
});

test.each([
  [['150.000', '1.234', '12'], 'decimals or thousands'],
  [['1.5', '2,5'], 'decimal point and others'],
  [['$5', '€5'], 'more than one currency'],
])('%j stay text, and the remark says why', async (cells, reason) => {
  expect(await column(cells)).toEqual({ cells, remark: expect.stringMatching(`Column 2 .*${reason}`) });
});

test('a single column is not split at its decimal commas', async () => {
  expect((await table('Betrag\n4,50\n-1.200,00\n')).rows).toEqual([['Betrag'], [4.5], [-1200]]);
});

test('another column can show that a point marks thousands', async () => {
  expect((await table('Paid;Balance\n150.000;1.500.000')).rows[1]).toEqual([150_000, 1_500_000]);
});

test.each([
  ['Mặt hàng,Số kg,Tiền\nGạo,2.5,150.000\nThịt,1,180.000', '150.000'],
  ['Ngày,Mặt hàng,Tiền\n15.01,Gạo,150.000\n16.01,Thịt,180.000', '150.000'],
  ['Tag;Ware;Kilo\n15.01;Reis;1,250\n16.01;Salz;2,500', '1,250'],
])('another column does not settle the last of %j', async (text, cell) => {
  const { rows, remark } = await table(text);
  expect(rows[1][2]).toBe(cell);
  expect(remark).toMatch(/Column 3 .*decimals or thousands/);
});

test('a quotation mark that is never closed is reported', async () => {
  expect((await table('Item,Cost\n"Tea,1\nBus,2')).remark).toContain('quotation mark');
});

test('an amount is read as each country writes it, and never as another number', () => {
  const locales = fc.constantFrom(
    'en-US',
    'en-IN',
    'de-DE',
    'de-CH',
    'fr-FR',
    'sv-SE',
    'vi-VN',
    'pt-BR',
    'nl-NL',
    'pl-PL',
    'ja-JP',
  );
  const styles = fc.constantFrom<Intl.NumberFormatOptions>(
    {},
    { style: 'currency', currency: 'EUR' },
    { style: 'currency', currency: 'USD', currencySign: 'accounting' },
  );
  const property = fc.property(fc.integer(), locales, styles, (cents, locale, style) => {
    const amount = parseAmount((cents / 100).toLocaleString(locale, { ...style, minimumFractionDigits: 2 }));
    expect([amount?.['.'], amount?.[',']].filter((value) => value !== null)).toEqual([cents / 100]);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
