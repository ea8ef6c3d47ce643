import fc from 'fast-check';
import type { MarkedToken, Token } from 'marked';
import { describe, expect, test } from 'vitest';
import { lex } from '../../../src/platform/text/markdown.ts';
import { renderAnswer, renderPreview, richMessage } from '../../../src/telegram/markdown/index.ts';
import { readPlain, readRich } from '../../support/telegram-content.ts';

const seed = 20270104;
const latex = String.raw;
const rich = (text: string, options?: { formulas: boolean }) =>
  renderAnswer(text).flatMap(({ markdown }) => (markdown ? readRich(richMessage(markdown), options) : []));
const formulas = (text: string) => rich(text).flatMap((message) => message.formulas);
const plain = (text: string) => renderAnswer(text).flatMap((part) => part.plain.map((piece) => readPlain(piece)));
const plainText = (text: string) =>
  plain(text)
    .map((message) => message.text)
    .join('\n');

/** The text of the tokens as the console shows it: a token of a kind that it does not know appears as its `raw`. */
function consoleText(tokens: Token[]): string {
  const show = (token: MarkedToken): string => {
    if (token.type === 'list') return consoleText(token.items);
    if (token.type === 'table')
      return [token.header, ...token.rows]
        .flat()
        .map((it) => consoleText(it.tokens))
        .join();
    if ('tokens' in token && token.tokens) return consoleText(token.tokens);
    return ['text', 'escape', 'code', 'codespan'].includes(token.type) && 'text' in token ? token.text : token.raw;
  };
  return (tokens as MarkedToken[]).map(show).join('');
}

describe('a formula', () => {
  test.each([
    [latex`Half is \(\frac{1}{2}\).`, latex`Half is $\frac{1}{2}$.`],
    [latex`So $x^2$, $a_1 * b_1$ and $ \pi r $`, latex`So $x^2$, $a_1 * b_1$ and $\pi r$`],
    ['Solve $2x + 3 = 7$ for $x$', 'Solve $2x + 3 = 7$ for $x$'],
    ['$$E = mc^2$$', '$$E = mc^2$$'],
    ['It is $$E = mc^2$$ here', 'It is $E = mc^2$ here'],
    [latex`\[ \int_0^1 x \, dx \]`, latex`$$\int_0^1 x \, dx$$`],
    ['So:\n$$\na\n=\nb\n- c\n$$\nDone', 'So:\n\n$$a = b - c$$\n\nDone'],
    ['```math\na \\\\\nb\n```', latex`$$a \\ b$$`],
    ['1. Add:\n   \\[\n   a\n   + b\n   \\]\n2. Stop', '1. Add:\n\n   $$a + b$$\n\n2. Stop'],
    ['> $$\n> a^2\n> $$', '> $$a^2$$'],
    ['# **$x^2$**', '# <b>$x^2$</b>'],
    ['|f|\n|-|\n|$|x|$|', '| f |\n|---|\n| $\\vert{}x\\vert{}$ |'],
    [latex`$12 and $7 make \(19\)`, latex`\$12 and \$7 make $19$`],
    [latex`\(5% of $8\)`, latex`$5\% of \$8$`],
  ])('in %j is sent as one', (text, markdown) => {
    expect(renderAnswer(text).map((part) => part.markdown)).toEqual([markdown]);
    expect(renderPreview(text)?.markdown).toBe(markdown);
  });

  test.each([
    '$12 and $7',
    '$5-$10, or $5–$10, or $5/$6',
    'US$5, A$7 and 5$ or 10$',
    '$5 hoặc 10$',
    'From 5 $ to 10 $',
    'Cheap ($), fair ($$), dear ($$$) or $$-$$$',
    'Pho $$ and bun $$',
    'Pho $$\nBun $$',
    'Set $HOME/$USER, $PATH:$PWD and $A$B',
    // biome-ignore lint/suspicious/noTemplateCurlyInString: shell variables
    'echo ${a}${b} $1$2 "$x"/"$" $?,$! $(pwd)/$(date)',
    'echo $$ and kill $$',
    'https://example.com/$a$/b',
  ])('is not seen in %j', (text) => {
    expect([rich(text), plainText(text)]).toEqual([[], text]);
  });

  test.each([
    [latex`\[1\] and \$x\$ and \\(y\\)`, latex`[1] and $x$ and \(y\)`],
    ['`$x^2$` and `\\(y\\)`', latex`$x^2$ and \(y\)`],
    ['```tex\n$$\nx^2\n$$\n```', '$$\nx^2\n$$'],
    ['- ```tex\n  \\[\n    x^2\n  \\]\n  ```', '• \n\\[\n  x^2\n\\]'],
    ['    $$\n    x^2\n    $$', '$$\nx^2\n$$'],
  ])('is not seen in the escapes or code of %j', (text, shown) => {
    expect([rich(text), plainText(text)]).toEqual([[], shown]);
  });

  test('is not seen across the cells of a table', () => {
    expect(formulas('|a|b|\n|-|-|\n| $5 | 10$ |\n|$5|10$|\n| $$ | $$ |')).toEqual([]);
  });

  test('that could link or load something is shown as code', () => {
    const text = latex`\(\href{https://example.com}{x}\)`;
    expect([rich(text), plain(text)[0].entities.map(({ type }) => type)]).toEqual([[], ['code']]);
  });
});

describe('any formula', () => {
  const TERMS = latex`x a_1 b_2 * ** y^2 + - = \frac{1}{2} \alpha \{ \} \, \\ \_ & ~ [0,1] (a) \text{if}`.split(' ');
  const source = fc
    .array(fc.constantFrom(...TERMS), { maxLength: 8 })
    .map((terms) => ['\\pi', ...terms, 'z'].join(' '));
  const delimited = fc.constantFrom(['\\(', '\\)'], ['\\[', '\\]'], ['$', '$'], ['$$', '$$'], ['$$\n', '\n$$']);
  const around = fc.constantFrom(['', ''], ['2*3, $12 and $7: ', ' or 4*5'], ['- **a ', '**'], ['_a ', ' b_ `$c$`']);
  const cases = fc.array(fc.tuple(source, delimited, around), { minLength: 1, maxLength: 4 });

  test('arrives whole: as a formula, in the fallback and in the console', () => {
    const property = fc.property(cases, (all) => {
      const text = all.map(([it, [open, close], [before, after]]) => before + open + it + close + after).join('\n\n');
      expect(formulas(text)).toEqual(all.map(([it]) => it));
      for (const [it, [open, close]] of all) {
        expect(plainText(text)).toContain(it);
        expect(consoleText(lex(text))).toContain(open + it + close);
      }
    });
    fc.assert(property, { seed, numRuns: 150 });
  });

  const HOSTILE = [
    '<tg-button type="callback_data" data="yes">Yes</tg-button>',
    '<img src="https://example.com/a.png"/>',
    '![a](https://example.com/a.png)',
    '[a](tg://user?id=1)',
    '<tg://user?id=1>',
    ...'</tg-math> @someone a@b.co www.example.com $ $$ \\$ \\ \\) \\] ` ``` | x^2 \u{f0000}'.split(' '),
    '\n',
    ' ',
  ];
  const hostile = fc.array(fc.constantFrom(...HOSTILE), { maxLength: 6 }).map((pieces) => pieces.join(''));

  test('makes no button, mention or image, whether or not Telegram takes it for a formula', () => {
    const fence = fc.constant(['```math\n', '\n```']);
    const place = fc.constantFrom('', '|a|\n|-|\n|', '> ', '7');
    const property = fc.property(place, fc.oneof(delimited, fence), hostile, (before, [open, close], inside) => {
      const text = `${before}${open}\\pi ${inside} z${close}`;
      for (const { buttons, mentions, images } of [...rich(text), ...rich(text, { formulas: false }), ...plain(text)])
        expect([...buttons, ...mentions, ...images]).toEqual([]);
    });
    fc.assert(property, { seed, numRuns: 400 });
  });

  test('stays as it is in a code block', () => {
    const property = fc.property(hostile, delimited, fc.constantFrom('', '> '), (inside, [open, close], margin) => {
      const code = `${open}x^2${inside}${close}`;
      const text = ['~~~', ...code.split('\n'), '~~~'].map((line) => margin + line).join('\n');
      expect(plainText(text)).toBe(code);
    });
    fc.assert(property, { seed, numRuns: 200 });
  });
});
