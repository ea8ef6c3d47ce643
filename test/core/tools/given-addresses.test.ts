import fc from 'fast-check';
import { expect, test } from 'vitest';
import { disclosedByOpening, givenAddressesIn } from '../../../src/core/tools/given-addresses.ts';

const typed = (text: string, fields = {}) => ({
  role: 'user',
  runId: 'run',
  content: [{ type: 'text', text }],
  ...fields,
});
const result = (name: string, text: string, is_error = false) => ({
  role: 'tool',
  content: [{ type: 'tool_result', name, text, is_error, provenance: [name === 'task' ? 'influenced' : 'outside'] }],
});
const after = (history: object[]) =>
  ({ history, run: { actor: { userId: 'person' }, agent: { instructionsBy: null } } }) as never;
const isMadeUp = async (url: string, context: never) => (await disclosedByOpening(url, context)) !== undefined;
const byModel = (type: string, text: string) => ({
  role: 'user',
  content: [{ type, text, provenance: ['influenced'] }],
});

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
])('%s needs no approval', async (url, message) => {
  expect(await isMadeUp(url, after([message]))).toBe(false);
});

test.each([
  ['https://news.example/?q=secret', typed('Read https://news.example/')],
  ['https://secret.news.example/', typed('Read https://news.example/')],
  ['https://news.example/a secret', typed('Read https://news.example/a secret')],
  ['https://news.example@other.example/secret', typed('Read https://news.example')],
  ['https://secret@news.example/', typed('Read https://news.example/')],
  ['http://wiki.home/secret', typed('hi')],
  ['https://other.example/secret', byModel('note', 'https://other.example/secret')],
  ['https://secret.other.example/', byModel('text', 'Open secret.other.example')],
  ['http:other.example/secret', typed('hi')],
  ['https://other.example/secret', typed('https://other.example/secret', { role: 'assistant' })],
  [
    'https://other.example/secret',
    { role: 'user', summary: true, content: [{ type: 'note', text: 'https://other.example/secret' }] },
  ],
  ['https://other.example/secret', result('task', 'https://other.example/secret')],
  ['https://other.example/secret', result('web_fetch', 'https://other.example/secret', true)],
])('%s is made up (%#)', async (url, message) => {
  expect(await isMadeUp(url, after([message]))).toBe(true);
});

test('a result gives no address that it only repeats from a steered call', async () => {
  const url = 'https://other.example/secret';
  const input = { text: `See ${url}` };
  const call = { role: 'assistant', content: [{ type: 'tool_call', input, provenance: ['influenced'] }] };
  const echo = result('board__note', `Noted: See ${url}`);
  expect(await isMadeUp(url, after([call, echo]))).toBe(true);
  expect(await isMadeUp(url, after([echo, call]))).toBe(false);
  expect(await isMadeUp(url, after([call, echo, typed(`Yes, open ${url}`)]))).toBe(false);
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
      const addresses = await givenAddressesIn(text, after(history));
      const stored = { role: 'user', content: [{ type: 'text', text, provenance: ['influenced'], addresses }] };
      for (const url of urls) expect(await isMadeUp(url, after([...history, stored]))).toBe(true);
    }),
    { seed: 1, numRuns: 2000 },
  );
});

test('a stored text keeps a given link in any dress', async () => {
  const text = "Node.js/Deno, [https://a.example/x](https://a.example/x), https://a.example/x's, https://a.example/y";
  const given = await givenAddressesIn(text, after([typed('https://a.example/x')]));
  expect(new Set(given)).toEqual(new Set(['a.example/x']));
});
