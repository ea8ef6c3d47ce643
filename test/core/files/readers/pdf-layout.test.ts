import { expect, test } from 'vitest';
import { contentOf } from '../../../../src/core/files/readers/content.ts';
import { pdfOfObjects, pdfStream } from '../../../support/sample-files.ts';

type Piece = [x: number, row: number, text: string];

/** The text of a page that draws `pieces` in their order. The font's X, Y and Z are Hebrew letters. */
async function textOf(pieces: Piece[], matrix = '1 0 0 1 0 0', turn = 0) {
  const drawn = pieces.map(([x, row, text]) => `BT /F 10 Tf ${x} ${500 - 14 * row} Td (${text}) Tj ET`);
  const bytes = pdfOfObjects([
    '<</Type /Catalog /Pages 2 0 R>>',
    '<</Type /Pages /Count 1 /Kids [3 0 R]>>',
    `<</Type /Page /Parent 2 0 R /MediaBox [0 0 600 600] /Rotate ${turn} /Resources <</Font <</F 4 0 R>>>> /Contents 5 0 R>>`,
    '<</Type /Font /Subtype /Type1 /BaseFont /Helvetica /ToUnicode 6 0 R>>',
    pdfStream(`${matrix} cm\n${drawn.join('\n')}`),
    pdfStream('1 beginbfrange <58> <5A> <05D0> endbfrange'),
  ]);
  return (await contentOf({ name: 'page.pdf', bytes })).text;
}

const STATEMENT: Piece[] = [
  [50, 0, 'Text'],
  [300, 0, 'Paid out'],
  [400, 0, 'Paid in'],
  [50, 1, 'Monthly bill for little Lili, first filling'],
  [310, 1, '12.50'],
  [50, 2, 'WAGES'],
  [405, 2, '900.00'],
];

test.each([
  ['row by row', STATEMENT, '1 0 0 1 0 0', 0],
  ['column by column', STATEMENT.toSorted(([a], [b]) => a - b), '1 0 0 1 0 0', 0],
  ['sideways', STATEMENT, '0 1 -1 0 600 0', 90],
  ['upside down', STATEMENT, '-1 0 0 -1 600 600', 180],
  ['sideways the other way', STATEMENT, '0 -1 1 0 0 600', 270],
])('an amount stands under its heading in a table that is drawn %s', async (_, pieces, matrix, turn) => {
  const [headings, debit, credit] = (await textOf(pieces, matrix, turn)).split('\n');
  const under = (heading: string, row: string) => row.slice(headings.indexOf(heading)).slice(0, 10).trim();
  expect([debit, credit].map((row) => [under('Paid out', row), under('Paid in', row)])).toEqual([
    ['12.50', ''],
    ['', '900.00'],
  ]);
});

test('headings that nearly touch are still two cells', async () => {
  const crowded = STATEMENT.map(([x, row, text]): Piece => [x < 400 ? x : x - 57, row, text]);
  expect(await textOf(crowded)).toMatch(/Paid out {2,}Paid in/);
});

test('two columns of prose are read one after the other, with single spaces', async () => {
  const left = ['The school trip is on the first Friday', '2026.', 'Please bring boots and a packed', 'lunch.'];
  const right = ['The bus leaves from the gate at', 'eight.', 'It is back at the gate by about', '16:30.'];
  const column = (x: number, lines: string[]) => lines.map((text, row): Piece => [x, row, text]);
  expect(await textOf([...column(50, left), ...column(320, right)])).toBe([...left, ...right].join('\n'));
});

test('a letter that is drawn after its line goes back into its word', async () => {
  const pieces: Piece[] = [
    [50, 0, 'H'],
    [62.8, 0, 'c phi is due'],
    [57.2, 0, 'o'],
  ];
  expect(await textOf(pieces)).toBe('Hoc phi is due');
});

test('right-to-left text is in the order of reading', async () => {
  expect(await textOf([[50, 0, 'ZZY YX']])).toBe('אב בגג');
});
