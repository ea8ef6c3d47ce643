import fc from 'fast-check';
import { expect, test } from 'vitest';
import { withoutPrivateText } from '../../src/runtimes/provider-words.ts';

const CREDIT = 'Your credit balance is too low to access the Anthropic API.';

test.each([
  ['an error that quotes nothing', CREDIT, 'Is the balance on my credit card too low?', CREDIT],
  ['a quotation', 'Bad text "I have a tumour" at 3', 'I have a tumour', 'Bad text "[…]" at 3'],
  ['a quotation of ordinary words', 'Bad: do not go to it', 'Please do not go to it', 'Bad: […]'],
  ['a single word', 'Unknown variant `hunter2`', 'My password is Hunter2.', 'Unknown variant `[…]`'],
  ['a quotation cut inside words', "Bad 'my diagn...ncer'", 'my diagnosis is cancer', "Bad '[…]'"],
  ['JSON escapes', String.raw`Bad "ly h\u00f4n\nEaster"`, 'ly hôn\nEaster', 'Bad "[…]"'],
  ['URL escapes', 'Bad ly%20h%C3%B4n%20Easter', 'ly hôn Easter', 'Bad […]'],
  ['part of a script without spaces', 'Bad 想离婚', '我想离婚了', 'Bad […]'],
  ['the name of the model', 'No model glm-5 here', 'Is glm-5 good?', 'No model glm-5 here'],
])('%s', (_, words, conversation, shown) => {
  expect(withoutPrivateText(words, conversation, 'glm-5')).toBe(shown);
});

test('no letter of the conversation is left, wherever a provider cuts its quotation', () => {
  const word = fc.string({
    unit: fc.constantFrom('q', 'x', 'z', 'Q', 'ệ', 'ж', '婚', '7'),
    minLength: 1,
    maxLength: 8,
  });
  const conversation = fc.array(fc.tuple(word, fc.constantFrom(' ', '\n', ', ', '"', '\\')), { minLength: 1 });
  fc.assert(
    fc.property(conversation, fc.nat(50), fc.nat(200), fc.boolean(), (pairs, from, length, asJson) => {
      const text = pairs.flat().join('');
      const piece = text.slice(from, from + length);
      const words = `Bad input ${asJson ? JSON.stringify(piece) : piece}`;
      expect(withoutPrivateText(words, text, 'm').slice('Bad input'.length)).not.toMatch(/[\p{L}\p{N}]/u);
    }),
    { seed: 1, numRuns: 500 },
  );
});
