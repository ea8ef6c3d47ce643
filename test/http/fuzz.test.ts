import fc from 'fast-check';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { type Hango, startHango } from '../support/hango.ts';

const AWKWARD = [
  '',
  ' ',
  '\0',
  'a\ud83d',
  '\u202Eשלום',
  "'; drop table runs; --",
  '${x}{{y}}%s',
  '__proto__',
  '../..',
  'x'.repeat(100_000),
];
const PLAUSIBLE = [
  'assistant',
  'Europe/Paris',
  'vi',
  '0 7 * * *',
  '2099-01-01T07:00',
  '9999-12-31T23:59:59+23:59',
  '2027-01',
  'aGk=',
  'current_time',
  'end',
];
const NUMBERS = [0, -1, 1, 0.5, 500, 2 ** 31, 1e308, 5e-324];

let hango: Hango;
let agent_id: string;
beforeAll(async () => {
  hango = await startHango();
  agent_id = await hango.agent('anthropic', { visibility: 'tenant' });
});
afterAll(() => hango.stop());

/** Mostly what `schema` allows, so that requests get past validation, and now and then anything. */
function valuesOf(schema, id: fc.Arbitrary<string>): fc.Arbitrary<unknown> {
  const within = (inner) => valuesOf(inner, id);
  const fitting = (): fc.Arbitrary<unknown> => {
    const options = schema.anyOf ?? schema.oneOf;
    if (options) return fc.oneof(...options.map(within));
    if (schema.enum ?? schema.const) return fc.constantFrom(...(schema.enum ?? [schema.const]));
    if (schema.format === 'uuid') return id;
    if (schema.type === 'string')
      return fc.oneof(fc.constantFrom(...AWKWARD), fc.constantFrom(...PLAUSIBLE), fc.string({ unit: 'binary' }));
    if (schema.type === 'number' || schema.type === 'integer') return fc.constantFrom(...NUMBERS);
    if (schema.type === 'boolean') return fc.boolean();
    if (schema.type === 'array') return fc.array(within(schema.items), { maxLength: 2 });
    const fields = Object.entries(schema.properties ?? {}).map(([name, field]) => {
      const value = within(field);
      return [name, schema.required?.includes(name) ? value : fc.option(value, { nil: undefined, freq: 2 })];
    });
    return fc.record(Object.fromEntries(fields));
  };
  return fc.oneof({ weight: 20, arbitrary: fitting() }, { weight: 1, arbitrary: fc.jsonValue({ maxDepth: 2 }) });
}

const inUrl = (value: unknown) =>
  encodeURIComponent((typeof value === 'string' ? value : JSON.stringify(value)).slice(0, 3000).toWellFormed());

test('no request made from the OpenAPI document gives a 500, a crash or a hang', async () => {
  const { paths } = await (await fetch(`${hango.url()}/openapi.json`)).json();
  const operations = Object.entries<object>(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, rest]) => ({ path, method, ...rest })),
  );
  const reached = new Set<string>();
  for (const { path, method, parameters = [], requestBody } of operations) {
    // A new admin for each route, since some routes remove what they are given.
    const client = await hango.member({ role: 'admin' });
    const run = await client.run({ agent_id });
    const own = {
      users: client.id,
      agents: (await client.post('/v1/agents', { name: 'own', provider: 'anthropic', model: 'm' })).id,
      sessions: run.session_id,
      runs: run.id,
      memories: (await client.post('/v1/memories', { text: 'x' })).id,
      reminders: (await client.post('/v1/reminders', { text: 'x', in_minutes: 60 })).id,
    };
    const id = fc.oneof(fc.constantFrom(own.agents, own.sessions), fc.constantFrom(...Object.values(own)), fc.uuid());
    const inPath = fc.oneof(
      fc.constant(own[path.split('/')[2]] ?? 'assistant'),
      id,
      fc.constantFrom(...AWKWARD.slice(1, -2)),
    );
    const query = Object.fromEntries(
      parameters.filter((each) => each.in === 'query').map(({ name, schema }) => [name, schema]),
    );
    const body = requestBody ? valuesOf(requestBody.content['application/json'].schema, id) : fc.constant(undefined);

    await fc.assert(
      fc.asyncProperty(inPath, valuesOf({ properties: query }, id), body, async (subject, search, sent) => {
        const pairs = Object.entries(search ?? {}).flatMap(([name, value]) =>
          value === undefined ? [] : `${inUrl(name)}=${inUrl(value)}`,
        );
        const response = await fetch(`${hango.url()}${path.replace(/\{\w+\}/g, inUrl(subject))}?${pairs.join('&')}`, {
          method: method.toUpperCase(),
          headers: { authorization: `Bearer ${client.key}`, 'content-type': 'application/json' },
          body: JSON.stringify(sent),
        });
        const text = await response.text();
        if (response.ok) reached.add(`${method} ${path}`);
        const isWellFormed =
          response.ok || (response.status < 500 && /^\{"error":\{"code":"\w+","message":"/.test(text));
        expect(isWellFormed, `${method} ${path}: ${response.status} ${text.slice(0, 300)}`).toBe(true);
      }),
      { seed: 1, numRuns: requestBody ? 30 : 6, endOnFailure: true },
    );
  }
  expect(reached.size).toBeGreaterThan(operations.length * 0.8);
  await expect
    .poll(() =>
      hango.sql(
        `select error from runs where status <> 'succeeded' and error ->> 'code' is distinct from 'budget_exceeded' and status <> 'cancelled'`,
      ),
    )
    .toEqual([]);
}, 90_000);
