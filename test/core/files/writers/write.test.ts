import { expect, test } from 'vitest';
import { makeFile } from '../../../../src/core/files/writers/index.ts';
import { writeFile } from '../../../../src/core/files/writers/write.ts';

test('a worker makes a file by its ending in any case, and passes a refusal on', async () => {
  const caller = { owner: 'writer' };
  const { name, bytes } = await makeFile({ name: 'Costs.XLSX', content: 'a,b\n1,2' }, caller);
  expect([name, bytes.toString('latin1', 0, 2)]).toEqual(['Costs.XLSX', 'PK']);
  await expect(makeFile({ name: 'a.pdf', content: 'x' }, caller)).rejects.toMatchObject({
    code: 'invalid_content',
    message: expect.stringMatching(/A \.pdf file cannot be made.*\.docx from Markdown/),
  });
});

test.each(['a.txt', 'a.md', 'a.html', 'a.ics', 'pdf', 'a.pdf.txt'])('%s is the text as it is', async (name) => {
  const text = '```\n=Tiền điện\r\n```';
  expect((await writeFile(name, text)).bytes).toEqual(Buffer.from(text));
});

test.each([
  ['a.DOC', 'x', /cannot be made/],
  ['a.tar.gz', 'x', /cannot be made/],
  ['a.svg', '<svg/>', /ends in \.png/],
  ['a.txt', '', /empty/],
  ['a.docx', ' \n', /empty/],
  ['a.xlsx', '\n\n', /empty/],
  ['a.csv', [], /empty/],
  ['a.docx', [['a']], /Rows can be saved only as/],
])('%s of %j is refused', async (name, content, reason) => {
  await expect(writeFile(name, content)).rejects.toThrow(reason);
});

test('a space after the ending does not let a formula through', async () => {
  expect(await writeFile('a.csv ', '=A1')).toEqual({ name: 'a.csv', bytes: Buffer.from("\uFEFF'=A1\r\n") });
});

test('the limit on size counts bytes', async () => {
  await expect(writeFile('a.txt', 'ệ'.repeat(7_000_000))).rejects.toThrow('over 20 MB');
});
