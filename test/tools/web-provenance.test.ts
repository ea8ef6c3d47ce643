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
  ['http://wiki.home/any', typed('hi')],
  ['http://10.0.0.1/refused-anyway', typed('hi')],
])('%s needs no approval', (url, message) => {
  expect(isMadeUp(url, after([message]))).toBe(false);
});

test.each([
  ['https://news.example/?q=secret', typed('Read https://news.example/')],
  ['https://secret.news.example/', typed('Read https://news.example/')],
  ['https://news.example/a secret', typed('Read https://news.example/a secret')],
  ['https://news.example@other.example/', typed('Read https://news.example')],
  ['http:other.example/secret', typed('hi')],
  ['https://other.example/', typed('https://other.example/', { role: 'assistant' })],
  ['https://other.example/', typed('https://other.example/', { summary: true })],
  ['https://other.example/', result('task', 'https://other.example/')],
  ['https://other.example/', result('web_fetch', 'https://other.example/', true)],
])('%s is made up (%#)', (url, message) => {
  expect(isMadeUp(url, after([message]))).toBe(true);
});

test("a wake-up's text is a model's, so a name without a scheme gives nothing there", () => {
  expect(isMadeUp('https://secret.other.example/', after([typed('Open secret.other.example')], 'wakeup'))).toBe(true);
});

test('no text that a model may store gives an address that was made up', () => {
  const pieces = fc.array(
    fc.constantFrom('/', '//', '\\', '\\n', ' ', '(', ')', '.', 'https:', 'given.example', 'secret'),
  );
  const history = [typed('https://given.example/')];
  const urls = ['https://given.example/secret', 'https://secret.given.example/', 'https://given.example/(secret)'];
  fc.assert(
    fc.property(pieces, (parts) => {
      const text = parts.join('');
      fc.pre(!holdsMadeUpAddress(text, after(history)));
      for (const url of urls) expect(isMadeUp(url, after([...history, result('memory_search', text)]))).toBe(true);
    }),
    { seed: 1, numRuns: 2000 },
  );
});
