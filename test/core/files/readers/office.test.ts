import { strToU8, unzipSync, zipSync } from 'fflate';
import { beforeAll, describe, expect, test } from 'vitest';
import { contentOf } from '../../../../src/core/files/readers/content.ts';
import read from '../../../../src/core/files/readers/read.worker.ts';
import { PNG } from '../../../support/files.ts';
import { convert } from '../../../support/libreoffice.ts';

const NAMESPACES = Object.entries({
  office: 'office',
  text: 'text',
  table: 'table',
  style: 'style',
  draw: 'drawing',
  number: 'datastyle',
  svg: 'svg-compatible',
}).map(([prefix, name]) => `xmlns:${prefix}="urn:oasis:names:tc:opendocument:xmlns:${name}:1.0"`);

/** A document in LibreOffice's own single-file format. */
function openDocument(kind: string, styles: string, body: string) {
  return `<?xml version="1.0" encoding="UTF-8"?>
<office:document ${NAMESPACES.join(' ')} xmlns:xlink="http://www.w3.org/1999/xlink" xmlns:of="urn:oasis:names:tc:opendocument:xmlns:of:1.2"
  office:version="1.2" office:mimetype="application/vnd.oasis.opendocument.${kind}">
${styles}<office:body><office:${kind}>${body}</office:${kind}></office:body></office:document>`;
}

const paragraph = (text: string) => `<text:p>${text}</text:p>`;
const cell = (attributes: string, content = '') => `<table:table-cell ${attributes}>${content}</table:table-cell>`;
const words = (...lines: string[]) => cell('office:value-type="string"', lines.map(paragraph).join(''));
const row = (...cells: string[]) => `<table:table-row>${cells.join('')}</table:table-row>`;
const table = (name: string, ...rows: string[]) =>
  `<table:table table:name="${name}"><table:table-column table:number-columns-repeated="2"/>${rows.join('')}</table:table>`;

const PICTURE = paragraph(`<draw:frame svg:width="2cm" svg:height="2cm" text:anchor-type="as-char"><draw:image>
<office:binary-data>${PNG.toString('base64')}</office:binary-data></draw:image></draw:frame>`);

const tall = (text: string) => cell('table:number-rows-spanned="2" office:value-type="string"', paragraph(text));
const COVERED = '<table:covered-table-cell/>';
const TIMETABLE = table(
  'Timetable',
  row(words('Monday'), words('Tuesday')),
  row(tall('Maths'), words('Art')),
  row(COVERED, words('Music')),
  row(words('Sport'), tall('Trip')),
  row(words('Drama'), COVERED),
);

const LETTER = openDocument(
  'text',
  `<office:styles><style:style style:name="Heading_20_1" style:display-name="Heading 1" style:family="paragraph"/></office:styles>
  <office:automatic-styles><text:list-style style:name="L">
  <text:list-level-style-bullet text:level="1" text:bullet-char="•"/></text:list-style><style:page-layout style:name="P"/></office:automatic-styles>
  <office:master-styles><style:master-page style:name="Standard" style:page-layout-name="P">
  <style:footer>${paragraph('Fees &amp; trips:<text:tab/>555 0100')}</style:footer></style:master-page></office:master-styles>`,
  `<text:h text:style-name="Heading_20_1" text:outline-level="1">School trip</text:h>
  <text:p>Học phí is due<text:note text:note-class="footnote"><text:note-citation>1</text:note-citation><text:note-body>${paragraph('By Friday.')}</text:note-body></text:note> at <text:a xlink:href="https://school.example/pay">the office</text:a>.</text:p>
  <text:list text:style-name="L"><text:list-item>${paragraph('Boots')}</text:list-item><text:list-item>${paragraph('Lunch')}</text:list-item></text:list>
  ${table('Costs', row(words('Item'), words('Cost')), row(words('Bus', 'both ways'), words('12.50')))}${PICTURE}${TIMETABLE}`,
);

const DAY = '<number:year/><number:text>-</number:text><number:month/><number:text>-</number:text><number:day/>';
const CLOCK = '<number:hours/><number:text>:</number:text><number:minutes/>';
const styleFor = (name: string) =>
  `<style:style style:name="${name}" style:family="table-cell" style:data-style-name="N${name}"/>`;
const date = (value: string) => cell(`table:style-name="day" office:value-type="date" office:date-value="${value}"`);
const time = (value: string) => cell(`table:style-name="clock" office:value-type="time" office:time-value="${value}"`);
const formula = (text: string) => cell(`table:formula="of:=${text}"`);

const BUDGET = openDocument(
  'spreadsheet',
  `<office:automatic-styles><number:date-style style:name="Nday">${DAY}</number:date-style>
  <number:time-style style:name="Nclock">${CLOCK}</number:time-style>${styleFor('day')}${styleFor('clock')}</office:automatic-styles>`,
  table(
    'Costs',
    row(words('Café, "Zoë"'), cell('office:value-type="float" office:value="-1234.5"')),
    row(words('Sum'), formula('0.1+0.2')),
    row(formula('1/0'), cell('office:value-type="boolean" office:boolean-value="true" table:formula="of:=TRUE()"')),
    row(date('2026-03-01'), date('2026-03-01T08:20:00')),
    row(time('PT08H20M'), time('PT37H30M')),
  ) +
    table('Empty', row(cell(''))) +
    table(
      'Sparse',
      row(
        cell('table:number-columns-spanned="2" office:value-type="string"', paragraph('Merged')),
        '<table:covered-table-cell/>',
      ),
      row(cell('')),
      row(cell(''), words('0123')),
    ),
);

let files: Record<string, Buffer>;
const upload = (name: string) => ({ name, bytes: files[name] });

beforeAll(async () => {
  const written = await Promise.all([
    convert({ 'letter.fodt': LETTER, 'scan.fodt': openDocument('text', '', PICTURE) }, 'docx'),
    convert({ 'letter.fodt': LETTER }, 'pdf'),
    convert({ 'budget.fods': BUDGET }, 'xlsx'),
  ]);
  files = Object.assign({}, ...written);
}, 120_000);

describe('files that LibreOffice wrote', () => {
  test('a Word file keeps its headings, footnotes, footers, links, lists and tables', async () => {
    const { mediaType, pages, opening, remark } = await read({ ...upload('letter.docx'), name: 'unnamed' });
    expect(mediaType).toMatch(/wordprocessingml/);
    expect(opening).toBe(1);
    const [{ text }] = pages;
    expect(text).toMatch(/^# School trip\n\nHọc phí is due\[1\] at \[the office\]\(https:\/\/school.example\/pay\)/);
    expect(text).toMatch(/- +Boots\n- +Lunch/);
    expect(text).toContain('| Item | Cost |\n| Bus both ways | 12.50 |');
    expect(text).toMatch(/1\. +By Friday\.\s+\[Headers and footers\]\s+Fees & trips: 555 0100$/);
    expect(remark).toContain('1 picture');
  });

  test('a cell stays under its heading beside one that spans rows', async () => {
    expect((await contentOf(upload('letter.docx'))).text).toContain(
      '| Monday | Tuesday |\n| Maths | Art |\n| (as above) | Music |\n| Sport | Trip |\n| Drama | (as above) |',
    );
  });

  test('a Word file that is only a picture says so', async () => {
    expect(await contentOf(upload('scan.docx'))).toEqual({
      text: '',
      remark: expect.stringMatching(/no text.*1 picture/),
    });
  });

  test('a PDF gives its text, with its columns and the letters of other fonts in place', async () => {
    const reading = await read(upload('letter.pdf'));
    expect(reading).toMatchObject({ isShortPdf: true, opening: 1 });
    expect(reading.pages[0].text).toMatch(/^School trip\nHọc phí is due[^]*Item {2,}Cost[^]*12\.50/);
  });

  test('a workbook gives every sheet, with dates as text and formulas as their values', async () => {
    const { text, sheets, remark } = await contentOf(upload('budget.xlsx'));
    expect(sheets?.map(({ name }) => name)).toEqual(['Costs', 'Empty', 'Sparse']);
    expect(sheets?.flatMap(({ rows }) => rows)).toEqual([
      ['Café, "Zoë"', -1234.5],
      ['Sum', 0.3],
      ['#DIV/0!', 'TRUE'],
      ['2026-03-01', '2026-03-01T08:20:00'],
      ['08:20:00', '37:30:00'],
      ['Merged', null],
      [null, '0123'],
    ]);
    expect(text).toContain('## Sheet "Costs" (5 rows)\n"Café, ""Zoë""",-1234.5\nSum,0.3\n');
    expect(remark).toBe('It has 3 sheets: 5 rows of 2 columns; no rows; 2 rows of 2 columns.');
  });

  test('a chart sheet has no rows, and the noise that Excel stores in fractions is dropped', async () => {
    const parts = unzipSync(files['budget.xlsx']);
    const edit = (name: string, from: RegExp, to: string) => {
      const xml = Buffer.from(parts[name]).toString();
      expect(xml).toMatch(from);
      parts[name] = strToU8(xml.replace(from, to));
    };
    edit('xl/_rels/workbook.xml.rels', /worksheet(?=" Target="worksheets\/sheet3)/, 'chartsheet');
    edit('xl/worksheets/sheet1.xml', /<v>0\.3</, '<v>0.30000000000000004<');
    const { sheets } = await contentOf({ name: 'chart.xlsx', bytes: Buffer.from(zipSync(parts)) });
    expect(sheets?.[0].rows[1]).toEqual(['Sum', 0.3]);
    expect(sheets?.[2]).toEqual({ name: 'Sparse', rows: [] });
  });

  test.each(['letter.docx', 'budget.xlsx', 'letter.pdf'])(
    '%s is refused as damaged when it is cut short',
    async (name) => {
      const refusal = { code: 'file_damaged', status: 422, message: expect.stringContaining(name) };
      await expect(read({ name, bytes: files[name].subarray(0, 2000) })).rejects.toMatchObject(refusal);
    },
  );
});
