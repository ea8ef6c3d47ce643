import { describe, expect, test } from 'vitest';
import { parseBlocks } from '../../../src/telegram/markdown/blocks.ts';
import { renderAnswer, renderPreview, richMessage, splitPlain } from '../../../src/telegram/markdown/index.ts';
import { toRich } from '../../../src/telegram/markdown/rich.ts';
import { readRich } from '../../support/telegram-content.ts';

const rich = (markdown: string) => toRich(parseBlocks(markdown)).map((message) => message.markdown);
const plain = (markdown: string) => renderAnswer(markdown).flatMap((part) => part.plain);
const lines = (count: number, line: (index: number) => string) => Array.from({ length: count }, (_, i) => line(i));

test('a blank text has no parts', () => {
  expect([renderAnswer(' \n'), splitPlain(' \n'), renderPreview(' \n')]).toEqual([[], [], undefined]);
});

describe('the rich form', () => {
  test.each([
    '# Title\n\nText\n\n***\n\n> Quoted\n>\n> > twice',
    '3. Shop\n   - [x] milk\n   - [ ] rice\n4. Cook\n\n   ```sh\n   a < b && c\n   ```',
    '| Item | Price |\n|:--|--:|\n| `tea` | 2<br>3 |',
    '````md\n```js\n```\n````',
    '[site](https://example.com/?a=1&b=2) and [mail](mailto:a@example.com)',
  ])('keeps %j', (markdown) => {
    expect(rich(markdown)).toEqual([markdown]);
  });

  test.each([
    'From $5 to $10, ~3 km or ~4 km, a == b || c',
    'One line\nand the next',
    '<div onclick="x">\n<b>raw</b> <!-- note -->\n</div>',
    'Note[^1]\n[^1]: source',
    'See https://example.com/a_b_c or ftp://example.com/a_b_c',
  ])('shows %j as written', (text) => {
    expect(readRich(richMessage(rich(text)[0])).text).toBe(text);
  });

  test('links to an image, and keeps only the label of other kinds of link', () => {
    expect(rich('Look\\!![cat](https://example.com/c.png) [a](tg://user?id=1) [b](./file)')).toEqual([
      'Look\\![cat](https://example.com/c.png) a b',
    ]);
  });

  test('shows a table of 25 columns as two', () => {
    const [markdown] = rich(`${lines(25, String).join('|')}\n${'|-'.repeat(25)}`);
    expect(markdown.split('\n\n')[1]).toBe('| 20 | 21 | 22 | 23 | 24 |\n|---|---|---|---|---|');
  });
});

describe('the plain form', () => {
  test('has entities for styles, counted in UTF-16', () => {
    expect(plain('> 👍 **a *b*** [c](https://example.com)\n\n```py\n@wraps\n```')).toEqual([
      {
        text: '👍 a b c\n\n@wraps',
        entities: [
          { type: 'blockquote', offset: 0, length: 8 },
          { type: 'bold', offset: 3, length: 3 },
          { type: 'italic', offset: 5, length: 1 },
          { type: 'text_link', offset: 7, length: 1, url: 'https://example.com/' },
          { type: 'pre', offset: 10, length: 6, language: 'py' },
        ],
      },
    ]);
  });

  test('indents lists and shows tasks', () => {
    expect(plain('1. Shop\n   - [x] milk\n   - rice\n2. Cook')[0].text).toBe(
      '1. Shop\n    ☑ milk\n    • rice\n2. Cook',
    );
  });

  test('aligns a table', () => {
    expect(plain('Item|Price\n-|-:\nPho\u031b\u0309|5\n茶|12')[0].text).toBe(
      'Item | Price\n-----+------\nPho\u031b\u0309  |     5\n茶   |    12',
    );
  });
});

describe('a long answer', () => {
  test('has its code cut between lines, each piece with the language', () => {
    const code = lines(2000, (index) => `  if (a < ${index} && b) run();`);
    const markdown = `\`\`\`js\n${code.join('\n')}\n\`\`\``;
    expect(rich(markdown)).toHaveLength(2);
    expect(rich(markdown).flatMap((it) => it.match(/^```js\n(.*)\n```$/s)![1].split('\n'))).toEqual(code);
    expect(plain(markdown).flatMap(({ text }) => text.replace(/\n$/, '').split('\n'))).toEqual(code);
    for (const { entities } of plain(markdown)) expect(entities).toMatchObject([{ type: 'pre', language: 'js' }]);
  });

  test("repeats a table's header", () => {
    const markdown = `Name|Note\n-|-\n${lines(900, (index) => `${index}|some words`).join('\n')}`;
    expect(rich(markdown).map((it) => it.split('\n')[0])).toEqual(['| Name | Note |', '| Name | Note |']);
    for (const { text } of plain(markdown)) expect(text).toMatch(/^Name \| Note\n/);
  });

  test.each([
    ['blocks', 'one two\nthree four\n\n'],
    ['lines', 'one two three four\n'],
    ['words', 'seventy '],
  ])('is cut between %s', (_, unit) => {
    for (const { text } of splitPlain(`Start ${unit.repeat(900)}`)) expect(text.endsWith(unit)).toBe(true);
  });

  test.each([
    ['nested quotations', '> '.repeat(20_000)],
    ['nested lists', '- '.repeat(20_000)],
    ['nested emphasis', '*a **b '.repeat(3000) + 'b** a*'.repeat(3000)],
    ['a wide table of short rows', `${'|a'.repeat(5000)}\n${'|-'.repeat(5000)}\n${'a\n'.repeat(20_000)}`],
  ])('of %s is rendered', (_, markdown) => {
    const shown = rich(`${markdown}end`).map((it) => readRich(richMessage(it)).text);
    expect(shown.at(-1)).toMatch(/end$/);
  });
});

describe('a preview', () => {
  test.each([
    ['Take **two eg', 'Take **two eg**'],
    ['Take **', 'Take'],
    ['Run `npm i', 'Run `npm i`'],
    ['See [the page](https://exa', 'See the page'],
    ['```py\nx = a ** b', '```py\nx = a ** b\n```'],
  ])('finishes %j', (soFar, markdown) => {
    expect(renderPreview(soFar)?.plain).toEqual(plain(markdown));
  });

  test('stays inside the code block or table that began before it', () => {
    expect(renderPreview(`Intro\n\n\`\`\`py\n${'x = 1\n'.repeat(3000)}y`)?.plain).toMatchObject([
      { text: expect.stringMatching(/^x = 1\n.*y$/s), entities: [{ type: 'pre', language: 'py', offset: 0 }] },
    ]);
    expect(renderPreview(`Intro\n\n|A|B|\n|-|-|\n${'|1|2|\n'.repeat(3000)}`)?.markdown).toMatch(/^\| A \| B \|\n/);
  });
});
