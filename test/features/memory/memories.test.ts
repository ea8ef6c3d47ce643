import fc from 'fast-check';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { termsOf } from '../../../src/features/memory/memories.ts';
import { type Hango, startHango } from '../../support/hango.ts';

const FACTS = [
  'Thích ăn phở ở Đà Nẵng',
  'Is allergic to peanuts',
  'The dog is called Straße',
  'Wi-Fi password: 50%_off',
  '我喜欢北京的秋天',
];
let hango: Hango;
beforeAll(async () => {
  hango = await startHango();
  for (const text of FACTS) await hango.admin.post('/v1/memories', { text });
});
afterAll(() => hango.stop());

const search = async (query: string) =>
  (await hango.admin.get(`/v1/memories?query=${encodeURIComponent(query)}`)).data.map(({ text }) => text);

test.each([
  ['da nang', 0],
  ['PHỞ'.normalize('NFD'), 0],
  ['what is the peanut allergy?', 1],
  ['dogs', 2],
  ['STRASSE', 2],
  ['ｐａｓｓｗｏｒｄ', 3],
  ['北京', 4],
])('%s finds its memory first', async (query, index) => {
  expect((await search(query))[0]).toBe(FACTS[index]);
});

test.each(['%', "'); drop table memories; --", '\0', 'cat'])('%j finds nothing', async (query) => {
  expect(await search(query)).toEqual([]);
});

test('terms do not depend on Unicode form', () => {
  fc.assert(
    fc.property(fc.string({ unit: 'grapheme' }), (text) => {
      expect(termsOf(text.normalize('NFD'))).toEqual(termsOf(text.normalize('NFC')));
    }),
    { seed: 1 },
  );
});

test('a fact is saved once, and a model finds and forgets only those of its own person', async () => {
  const { id } = await hango.admin.post('/v1/memories', { text: FACTS[1] });
  expect(await search('peanuts')).toHaveLength(1);
  const agent_id = await hango.agent('anthropic', { visibility: 'tenant' });
  const calls = [
    { name: 'memory_search', input: { query: 'peanuts' } },
    { name: 'memory_forget', input: { id } },
  ];
  const results = () => hango.model.requests.at(-1)?.toolResults;

  hango.model.queue({ calls });
  await (await hango.member()).run({ agent_id });
  expect(results()).toMatchObject([{ text: 'No memory matches.' }, { isError: true }]);

  hango.model.queue({ calls });
  await hango.admin.run({ agent_id });
  expect(results()).toMatchObject([{ text: expect.stringContaining(id) }, { text: 'Forgotten.' }]);
  expect(await search('peanuts')).toEqual([]);
});
