import fc from 'fast-check';
import { strFromU8, unzipSync } from 'fflate';
import { DOMParser } from 'linkedom';
import { beforeAll, describe, expect, test } from 'vitest';
import { writeFile } from '../../../../src/core/files/writers/write.ts';
import { convert } from '../../../support/libreoffice.ts';

const LETTER = `# Thư gửi cô

Dear **bold** *slanted* ~~struck~~ \`a<b\` ~5 to 10~ <script>x</script> &amp; $5 \x07
second line [site](https://example.com/?a=1&b=2) [mail](mailto:a@example.com) [disk](file:///a.txt) ![a cat](https://example.com/cat.png)

1. one
   - inner
     1. innermost
2. two

   more of two

Between

1. again

Between

7. seven

- [x] done
- [ ] open

> quoted

\`\`\`js
if (a)
\tb
\`\`\`

---

| Item | Cost |
|---|--:|
| Rice<br>Salt | 12 | CURRENT |
`;

async function partsOf(markdown) {
  const parts = unzipSync((await writeFile('a.docx', markdown)).bytes);
  return Object.fromEntries(Object.entries(parts).map(([name, bytes]) => [name, strFromU8(bytes)]));
}
const textOf = async (markdown) => (await partsOf(markdown))['word/document.xml'].replace(/<[^>]*>/g, '');

describe('opened in LibreOffice', () => {
  let xml;
  let all;
  const texts = (tag) => all(tag).map((element) => element.textContent.trim());

  beforeAll(async () => {
    const opened = await convert({ 'a.docx': (await writeFile('a.docx', LETTER)).bytes }, 'fodt');
    xml = opened['a.fodt'].toString();
    const document = new DOMParser().parseFromString(xml, 'text/xml');
    all = (tag) => [...document.getElementsByTagName(tag)];
  });

  test('a document has its headings, paragraphs, tasks, quotation, code and table', () => {
    expect(texts('text:h')).toEqual(['Thư gửi cô']);
    expect(texts('text:p')).toEqual(
      expect.arrayContaining([
        'Dear bold slanted struck a<b ~5 to 10~ <script>x</script> & $5 ␇second line site mail disk (file:///a.txt) a cat',
        'more of two',
        '☑ done',
        '☐ open',
        'quoted',
      ]),
    );
    expect(xml).toContain('if (a)<text:line-break/><text:tab/>b');
    expect(xml).toContain('Rice<text:line-break/>Salt');
    expect(texts('table:table-cell')).toEqual(['Item', 'Cost', '', 'RiceSalt', '12', 'CURRENT']);
  });

  test.each([
    ['bold', 'fo:font-weight="bold"'],
    ['slanted', 'fo:font-style="italic"'],
    ['struck', 'text-line-through-style="solid"'],
    ['a<b', 'Courier New'],
  ])('"%s" has its style', (text, property) => {
    const name = all('text:span')
      .find((span) => span.textContent === text)
      .getAttribute('text:style-name');
    expect(
      all('style:style')
        .find((style) => style.getAttribute('style:name') === name)
        .toString(),
    ).toContain(property);
  });

  test('each numbered list counts from its own start, at its own level', () => {
    const numbering = ['one', 'two', 'innermost', 'again', 'seven'].map((text) => {
      const lists = all('text:list').filter((list) => list.textContent.split(/\s+/).includes(text));
      const name = lists[0].getAttribute('text:style-name');
      return { name, depth: lists.length };
    });
    expect(numbering.map(({ depth }) => depth)).toEqual([1, 1, 3, 1, 1]);
    expect(numbering[1].name).toBe(numbering[0].name);
    expect(new Set([0, 3, 4].map((index) => numbering[index].name)).size).toBe(3);
    expect(xml).toContain('text:start-value="7"');
  });

  test('only web and mail addresses are links', () => {
    const links = all('text:a').map((link) => link.getAttribute('xlink:href').replace('&amp;', '&'));
    expect(links).toEqual(['https://example.com/?a=1&b=2', 'mailto:a@example.com']);
  });
});

test('nothing but a link points outside the file', async () => {
  const outside = Object.values(await partsOf(LETTER)).flatMap((part) => part.match(/<[^>]*"External"[^>]*>/g) ?? []);
  expect(outside).toEqual(Array(2).fill(expect.stringContaining('relationships/hyperlink')));
});

test('a fence around the whole is removed only if it says Markdown', async () => {
  expect(await textOf('```markdown\n# Title\n```')).toBe('Title');
  expect(await textOf('```\n# Title\n```')).toBe('# Title');
});

test('a table too wide for Word is refused', async () => {
  await expect(textOf(`${'|a'.repeat(64)}|\n${'|-'.repeat(64)}|`)).rejects.toThrow('at most 63 columns');
});

test('any Markdown keeps its words', async () => {
  const blocks = ['', '\n', '# ', '- ', '  - ', '1. ', '- [x] ', '> ', '>>>>>>> - ', '    ', '---\n', '```\n'];
  const spans = ['|', '\\|', '**', '*', '~~', '~', '`', '<b>', '<!--', '-->', '\\', '$', '$$', '\0', '&', ' '];
  const links = ['[', '](x)', '](http://a.b "', '")', ']: ', '![a](b)'];
  const mark = fc.constantFrom(...blocks.map((start) => `\n${start}`), '\n\n|a|b|\n|-|-|\n', ...spans, ...links);
  const property = fc.asyncProperty(fc.array(mark, { minLength: 15, maxLength: 40 }), async (marks) => {
    const words = marks.map((_, index) => `word${index}ệ`);
    const text = await textOf(marks.map((each, index) => each + words[index]).join(''));
    expect(text.match(/word\d+ệ/g)).toEqual(words);
  });
  await fc.assert(property, { seed: 1, numRuns: 30 });
});
