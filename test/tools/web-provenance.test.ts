import fc from 'fast-check';
import { expect, test } from 'vitest';
import { holdsMadeUpAddress, isMadeUp } from '../../src/tools/web/provenance.ts';

const typed = (text: string, fields = {}) => ({
  role: 'user',
  runId: 'run',
  content: [{ type: 'text', text }],
  ...fields,
});
const result = (name: string, text: string, is_error = false) => ({
  role: 'tool',
  content: [{ type: 'tool_result', name, text, is_error }],
});
const after = (history: object[], origin = 'telegram') =>
  ({ history, run: { id: 'run', origin }, config: { web: { allowedHosts: ['wiki.home:80'] } } }) as never;

test.each([
  ['https://news.example/', typed('What is on News.example?')],
  ['https://www.news.example/a?b=1#top', typed('Read (http://news.example/a?b=1).', { runId: 'earlier' })],
  ['https://wiki.example/Tide_(sea)', result('web_fetch', 'See [tides](https://wiki.example/Tide_\\(sea\\))[x](y)')],
  ['https://wiki.example/%C4%90%C3%A0', result('web_search', 'Title\nhttps://wiki.example/Đà\nExcerpt')],
  ['https://meet.example/1', result('calendar__list', '{"where":"https:\\/\\/meet.example\\/1"}')],
  ['https://www.news.co.uk/', typed('hi')],
  ['https://m.news.example/', typed('What is on m.news.example?')],
  ['https://news.example/sport', typed('Read news.example/sport daily', { runId: 'earlier' })],
  ['https://shop.example/?f[a]=1&b=2', result('web_fetch', '<link>https://shop.example?f[a]=1&amp;b=2</link>')],
  ['https://news.example/b', typed('“https://news.example/a,https://news.example/b”…')],
  ['https://пример.example/a', typed('https://пример.example/a')],
  ['http://wiki.home/any', typed('hi')],
  ['http://10.0.0.1/refused-anyway', typed('hi')],
])('%s needs no approval', async (url, message) => {
  expect(await isMadeUp(url, after([message]))).toBe(false);
});

test.each([
  ['https://news.example/?q=secret', typed('Read https://news.example/')],
  ['https://secret.news.example/', typed('Read https://news.example/')],
  ['https://news.example/a secret', typed('Read https://news.example/a secret')],
  ['https://news.example@other.example/secret', typed('Read https://news.example')],
  ['https://pin.other.example/', result('memory_search', 'https://pin.other.example.localhost')],
  [
    'https://other.example/secret',
    { role: 'user', content: [{ type: 'note', by_model: true, text: 'https://other.example/secret' }] },
  ],
  ['http:other.example/secret', typed('hi')],
  ['https://other.example/secret', typed('https://other.example/secret', { role: 'assistant' })],
  ['https://other.example/secret', typed('https://other.example/secret', { summary: true })],
  ['https://other.example/secret', result('task', 'https://other.example/secret')],
  ['https://other.example/secret', result('web_fetch', 'https://other.example/secret', true)],
])('%s is made up (%#)', async (url, message) => {
  expect(await isMadeUp(url, after([message]))).toBe(true);
});

test("a wake-up's text is a model's, so a name without a scheme gives nothing there", async () => {
  expect(await isMadeUp('https://secret.other.example/', after([typed('Open secret.other.example')], 'wakeup'))).toBe(
    true,
  );
});

test('no text that a model may store gives an address that was made up', async () => {
  const pieces = fc.array(
    fc.constantFrom('/', '//', '\\', '\\n', ' ', '(', ')', '.', 'https://', '#', 'given.example', 'secret'),
  );
  const history = [typed('https://given.example/')];
  const urls = ['https://given.example/secret', 'https://secret.given.example/', 'https://given.example/(secret)'];
  await fc.assert(
    fc.asyncProperty(pieces, async (parts) => {
      const text = parts.join('');
      fc.pre(!(await holdsMadeUpAddress(text, after(history))));
      for (const url of urls)
        expect(await isMadeUp(url, after([...history, result('memory_search', text)]))).toBe(true);
    }),
    { seed: 1, numRuns: 2000 },
  );
});

test('code, file names and a given link in any dress are no made-up addresses', async () => {
  const text = '//console.log(x) in notes.txt calls os.path.join, 1.5/2 of the time; mail me@post.example';
  const more = "Node.js/Deno, TP.HCM/Hà Nội, [https://a.example/x](https://a.example/x), https://a.example/x's";
  expect(await holdsMadeUpAddress(`${text} ${more}`, after([typed('https://a.example/x')]))).toBe(false);
});
