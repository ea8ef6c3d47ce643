import { expect, test } from 'vitest';
import { argumentsFor } from '../../../src/features/mcp/arguments.ts';

const place = { type: 'object', properties: { name: { type: 'string' }, floor: { type: 'number' } } };
const schema = {
  type: 'object' as const,
  properties: { query: { type: 'string' }, limit: { type: 'number' }, place, stops: { type: 'array', items: place } },
  required: ['query'],
};

test.each([
  [{ query: '', limit: null }, { query: '' }],
  [
    { query: 'x', place: { name: '', floor: null } },
    { query: 'x', place: { name: '' } },
  ],
  [
    { query: 'x', stops: [{ name: 'Home', floor: '' }] },
    { query: 'x', stops: [{ name: 'Home' }] },
  ],
])('of the blanks in %j, the server gets those that it accepts', (given, sent) => {
  const before = structuredClone(given);
  expect(argumentsFor(schema, schema).parse(given)).toEqual(sent);
  expect(given).toEqual(before);
});

test('a blank is not blamed for a mistake in another argument', () => {
  const { error } = argumentsFor(schema, schema).safeParse({ query: 5, limit: null });
  expect(error?.message).toContain('query');
  expect(error?.message).not.toContain('limit');
});
