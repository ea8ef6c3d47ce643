import { expect, test } from 'vitest';
import writeExcelFile from 'write-excel-file/node';
import { contentOf } from '../../../../src/core/files/readers/content.ts';

test('amounts that a workbook stores as text are read as those of a CSV file are', async () => {
  const bytes = await writeExcelFile([
    ['Statement'],
    ['Account', 'Debit', 'Fee', 'Balance'],
    ['0123', '1,250,000', '1.500', 0],
    ['4567', null, '2.000', 'n/a'],
    ['4567', 20_000, '0', '0'],
  ]).toBuffer();
  const { text, sheets, remark } = await contentOf({ name: 'bank.xlsx', bytes });
  expect(sheets?.[0].rows.slice(2)).toEqual([
    ['0123', 1_250_000, '1.500', 0],
    ['4567', null, '2.000', 'n/a'],
    ['4567', 20_000, '0', 0],
  ]);
  expect(remark).toMatch(
    /Sheet 1: Column 1 .*identifiers.*Column 3 .*decimals or thousands.*Column 4 .*1 cell of text/,
  );
  expect(text).toContain('0123,"1,250,000",1.500,0\n4567,,2.000');
});
