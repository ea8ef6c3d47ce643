import { Lexer, Tokenizer } from 'marked';
import { afterAll, afterEach, beforeAll, expect, test, vi } from 'vitest';
import { renderAnswer, renderPreview } from '../../../src/telegram/markdown/index.ts';
import { type Rig, startRig } from './rig.ts';

let rig: Rig;
beforeAll(async () => {
  rig = await startRig();
});
afterAll(() => rig.stop());
afterEach(() => {
  vi.restoreAllMocks();
});

test.each([
  ['a word', 'again '.repeat(700), 'again '],
  ['blank lines', 'Hello', '\n'],
  ['markup that shows nothing', '```\n'.repeat(30), '```\n'],
])('a model that repeats %s is not rendered at every delta', async (_, start, repeated) => {
  const renders = vi.spyOn(Lexer.prototype, 'lex');
  const an = await rig.speaker();
  rig.model.queue({ text: [start, ...Array(200).fill(repeated), '\n\nEnd'], gapMs: 3 });
  await an.run();
  await an.next('End');
  expect(renders.mock.calls.length).toBeLessThan(25);
});

test.each(['**a** ', '- item\n', '# a\n', '|1|2|\n'])(
  'the preview of %j, repeated, takes few tries to fit',
  (repeated) => {
    const renders = vi.spyOn(Lexer.prototype, 'lex');
    expect(renderPreview(`|a|b|\n|-|-|\n\n${repeated.repeat(3000)}`)?.plain).toHaveLength(1);
    expect(renders.mock.calls.length).toBeLessThanOrEqual(2);
  },
);

test('the rest of a list item is not searched for an underlined heading at each of its lines', () => {
  const searches = vi.spyOn(Tokenizer.prototype, 'lheading');
  const [part] = renderAnswer(`Title\n===\n\n- a\n${'b\n'.repeat(1000)}`);
  expect(part.plain[0].entities).toEqual([{ type: 'bold', offset: 0, length: 5 }]);
  expect(searches).toHaveBeenCalledTimes(1);
});
