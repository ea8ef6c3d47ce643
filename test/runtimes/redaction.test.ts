import fc from 'fast-check';
import { expect, test } from 'vitest';
import { withoutPrivateText } from '../../src/runtimes/redaction.ts';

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

test.each([
  'In order to access this model, your organization or workspace must have data retention enabled.',
  'You have reached your specified API usage limits. You will regain access next month.',
  'Your organization must be verified to stream this model. If you just verified, it can take a few minutes.',
  'This request requires more credits, or fewer max_tokens. To increase, visit the dashboard and add more credits.',
  'tools.3.custom.input_schema: JSON schema is invalid. It must match the current version.',
])('a long, ordinary conversation takes nothing from "%s"', (words) => {
  const conversation = `[Monday 3 May, 09:30] Can you order a custom cake for next week? It must be ready when we visit.
    Just add a few candles, and take the blue ones if you have them. They match the plates. We reached the shop late last
    month, so the current version of the list is long. Will the price increase? I can stream this film in ten minutes.
    You have the dashboard light to check, and you will need the spare key. Is it verified?`;
  expect(withoutPrivateText(words, conversation, 'm')).toBe(words);
});

test('a hidden word takes along only the words that stand beside it in the conversation', () => {
  const conversation = 'Our zebra is old. It is not here, and not in the shed or in this field.';
  expect(withoutPrivateText('Type zebra is not in this request', conversation, 'm')).toBe(
    'Type […] not in this request',
  );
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
