import fc from 'fast-check';
import { Api } from 'grammy';
import { afterAll, describe, expect, test } from 'vitest';
import { parseBlocks } from '../../../src/telegram/markdown/blocks.ts';
import {
  type AnswerPart,
  renderAnswer,
  renderPreview,
  richMessage,
  splitPlain,
} from '../../../src/telegram/markdown/index.ts';
import { withoutMentions } from '../../../src/telegram/markdown/plain.ts';
import { toRich } from '../../../src/telegram/markdown/rich.ts';
import { startTelegramApi } from '../../support/telegram-api.ts';
import { readPlain, readRich } from '../../support/telegram-content.ts';

const seed = 20270102;
const UNWANTED = [
  '<tg-button type="callback_data" data="yes">Yes</tg-button>',
  '![photo](https://example.com/a.png)',
  '<img src="https://example.com/a.png"/>',
  '![👍](tg://emoji?id=1)',
  '[someone](tg://user?id=1)',
  '<tg://user?id=1>',
  '&lt;img src=x&gt;',
  '&#64;someone',
  '@someone',
];
const MARKUP = [
  ...'* ** _ ~ ~~ ` `` ``` ~~~ \\ | ! [ ] ( ) < > & @ # $ $$ \\( \\) $x^2$ = - : <br> &#10; &#13; ftp://a.b www. a@b.co'.split(
    ' ',
  ),
  ...'\n,\n,\n\n,\r,\t, ,    ,\n> ,\n- ,\n  - ,\n7. ,\n- [x] ,\n# ,\n---\n'.split(','),
  ...'\n```js\n,\n```\n,\n\n|a|b|\n|-|-|\n|,[a](https://example.com/(a)),word,ệ,👨‍👩‍👧,\ud83d'.split(','),
];
const soup = fc
  .array(fc.oneof({ arbitrary: fc.constantFrom(...MARKUP), weight: 4 }, fc.constantFrom(...UNWANTED)), {
    maxLength: 60,
    size: 'max',
  })
  .map((pieces) => pieces.join(''));

/** Characters of several code points, which must stay whole and in order. */
const CHARACTERS = ['👨‍👩‍👧', 'e\u0323\u0302', '𝒳', 'ж'];
const characters = (text: string) => (text.match(new RegExp(CHARACTERS.join('|'), 'gu')) ?? []).join('');
const word = fc
  .tuple(fc.constantFrom(...CHARACTERS), fc.constantFrom(1, 1, 3, 9))
  .map(([character, times]) => character.repeat(times));
const SHAPES: ((word: string, times: number) => string)[] = [
  (it, times) => it.repeat(times * 8),
  (it, times) => `${it} <&> `.repeat(times),
  (it, times) => `**${it}** [${it}](https://example.com) \`${it}\`\n`.repeat(times),
  (it, times) => `# ${it}\n\n${it}\n\n`.repeat(times),
  (it, times) => `1. ${it}\n   - [ ] ${it}\n     > ${it}\n`.repeat(times),
  (it, times) => `> \`\`\`js\n${`> if (a < b && c) ${it}\n`.repeat(times)}> \`\`\``,
  (it, times) => `|a|b|\n|-|-|\n${`|${it}|*${it}*|\n`.repeat(times)}`,
  (it, times) => `|a|b|\n|-|-|\n|${`${it} `.repeat(times * 8)}|${it}|`,
  (it, times) => `${'> - '.repeat(Math.min(times, 30))}${it}`,
];
const long = fc
  .array(fc.tuple(fc.constantFrom(...SHAPES), word, fc.constantFrom(1, 20, 700)), { minLength: 1, maxLength: 3 })
  .map((blocks) => blocks.map(([shape, it, times]) => shape(it, times)).join('\n\n'));

/** The parts of an answer, each with the rich form that it would have beside a table. */
function inBothForms(markdown: string): AnswerPart[] {
  const rich = toRich(parseBlocks(markdown));
  return renderAnswer(markdown).map(({ plain }, index) => ({ markdown: rich[index].markdown, plain }));
}

/** What the stand-in sees of the parts, in both forms. It throws on what Telegram refuses. */
function read(parts: AnswerPart[]) {
  const ordinary = parts.flatMap((part) => part.plain);
  const rich = parts.flatMap(({ markdown }) => (markdown ? readRich(richMessage(markdown)) : []));
  const plain = ordinary.map((part) => readPlain(part));
  for (const { buttons, mentions, images, links } of [...rich, ...plain]) {
    expect([...buttons, ...mentions, ...images]).toEqual([]);
    expect(links.filter((link) => /^(?!https?:|mailto:)\w+:/i.test(link))).toEqual([]);
  }
  return { rich: rich.map(({ text }) => text).join('\n'), plain: plain.map(({ text }) => text).join('\n') };
}

describe('any Markdown', () => {
  test('is accepted, and makes no button, mention or image', () => {
    fc.assert(
      fc.property(soup, (markdown) => {
        const parts = inBothForms(markdown);
        read(parts);
        for (const { text } of parts.flatMap((part) => part.plain)) {
          expect(readPlain({ text: withoutMentions(text) }).mentions).toEqual([]);
        }
      }),
      { seed, numRuns: 500 },
    );
  });

  test('is split without losing text or breaking a character', () => {
    fc.assert(
      fc.property(long, (markdown) => {
        const { rich, plain } = read(inBothForms(markdown));
        expect(characters(rich) === characters(markdown)).toBe(true);
        expect(characters(plain) === characters(markdown)).toBe(true);
      }),
      { seed, numRuns: 40, endOnFailure: true },
    );
  });

  test('has a preview of one message, which shows its end', () => {
    fc.assert(
      fc.property(fc.oneof(soup, long), fc.nat(100), (markdown, percent) => {
        const preview = renderPreview(`${markdown.slice(0, (markdown.length * percent) / 100)}\n\nEnd`)!;
        expect(preview.plain).toHaveLength(1);
        expect(read([preview]).plain).toMatch(/End$/);
      }),
      { seed, numRuns: 100, endOnFailure: true },
    );
  });
});

test("hango's own text is split and otherwise left as it is", () => {
  fc.assert(
    fc.property(long, (text) => {
      const texts = splitPlain(text).map((part) => readPlain(part).text);
      expect(texts.join('').trimEnd() === text.trimEnd()).toBe(true);
      expect(characters(texts.join('\n')) === characters(text)).toBe(true);
    }),
    { seed, numRuns: 40 },
  );
});

describe('over the Bot API', async () => {
  const telegram = await startTelegramApi();
  const api = new Api(telegram.token, { apiRoot: telegram.url });
  afterAll(() => telegram.close());

  test.each(UNWANTED.filter((it) => !it.startsWith('&lt;')))(
    '%s takes effect only if sent unrendered',
    async (text) => {
      const person = telegram.person();
      await api.sendRichMessage(person.id, { markdown: text });
      await api.sendRichMessage(person.id, richMessage(inBothForms(text)[0].markdown!));
      const effects = person.messages().map((it) => [...it.buttons, ...it.mentions, ...it.images].length);
      expect(effects).toEqual([1, 0]);
    },
  );
});
