import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv } from '@modelcontextprotocol/client/validators/ajv';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { prefixOf, serverOf, toolName } from '../../../src/core/tools/servers.ts';
import { readServers } from '../../../src/features/mcp/config-file.ts';
import { acceptableSchema, repairedSchema } from '../../../src/features/mcp/schema.ts';
import { scratchDir } from '../../support/postgres.ts';

const file = join(scratchDir(), 'mcp.json');
function read(text: string) {
  writeFileSync(file, text);
  return readServers(file);
}

test('a file with a byte-order mark, CRLF and tabs is read', () => {
  const mcpServers = { 'Lịch nhà': { command: 'x', env: { PORT: 1 } }, off: { disabled: true } };
  const text = `\uFEFF${JSON.stringify({ mcpServers }, null, '\t').replaceAll('\n', '\r\n')}`;
  expect(read(text)).toMatchObject([{ prefix: 'lich_nha', command: 'x', env: { PORT: '1' } }]);
});

test('a call may take five minutes, unless its server has a limit of its own', () => {
  const mcpServers = { a: { command: 'x' }, b: { url: 'http://127.0.0.1', timeout: '90s' } };
  expect(read(JSON.stringify({ mcpServers })).map(({ timeout }) => timeout)).toEqual([300_000, 90_000]);
});

test.each([
  ['"a": {"command": SECRET}', 'line 2: this is not JSON'],
  ['"a": {"command": "SECRET" "args": []}', 'line 2: this is not JSON'],
  ['"a": {"command": "x"}, "a": {"command": "SECRET"}', 'line 2: a key is there twice'],
  ['"a": {"command": "x", "require_aproval": "SECRET"}', 'mcpServers.a has require_aproval'],
  ['"a": {"command": "x", "args": "SECRET"}', 'mcpServers.a.args must be a list'],
  ['"a": {"url": "http://me:SECRET@127.0.0.1"}', 'mcpServers.a.url must hold no user'],
  ['"a": {"url": "http://127.0.0.1", "headers": {"K": "SECRET\\n"}}', 'mcpServers.a.headers.K must be one line'],
  [`"a": {"command": "x", "env": {"K": "$${'{SECRET}'}"}}`, 'mcpServers.a.env.K uses a variable'],
  ['"a": {"command": "x", "timeout": 90}', 'mcpServers.a.timeout must be a duration'],
  ['"a": {"command": "x", "timeout": "0s"}', 'mcpServers.a.timeout must be longer than 0'],
  ['"a.b": {"command": "x"}, "a b": {"command": "x"}', 'both be called a_b'],
])('%s is refused, with the cause and no secret', (servers, cause) => {
  const attempt = () => read(`{"mcpServers": {\n${servers}\n}}`);
  expect(attempt).toThrow(cause);
  expect(attempt).not.toThrow('SECRET');
});

test('any name becomes one that providers take, and that leads back to its server', () => {
  const text = fc.string({
    unit: fc.constantFrom('a', 'B', '_', '-', '.', ' ', 'é', '家'),
    maxLength: 80,
    size: 'max',
  });
  fc.assert(
    fc.property(text, text, (server, tool) => {
      const prefix = prefixOf(server);
      fc.pre(prefix !== '');
      expect(`mcp__hango__${toolName(prefix, tool)}`).toMatch(/^[\w-]{1,64}$/);
      expect(serverOf(toolName(prefix, tool))).toBe(prefix);
    }),
    { seed: 1 },
  );
});

test('a schema becomes one plain object, and keeps every name', () => {
  const schema = acceptableSchema({
    properties: { format: { type: 'string', format: 'uri' }, $filter: { type: 'string' } },
    oneOf: [{ properties: { pattern: { type: 'array' } } }],
  });
  expect(schema.properties).toEqual({
    format: { type: 'string', description: '(format: "uri")' },
    pattern: { type: 'array', items: {} },
  });
  expect([schema.oneOf, schema.description]).toEqual([undefined, expect.stringContaining('$filter')]);
});

test('branches are followed to their definitions, and what all of them demand stays required', () => {
  const schema = acceptableSchema({
    anyOf: [{ $ref: '#/$defs/byId' }],
    allOf: [{ properties: { room: { type: 'string' } }, required: ['room'] }],
    $defs: { byId: { properties: { id: { type: 'string' } }, required: ['id'] } },
  });
  expect([Object.keys(schema.properties as object), schema.required]).toEqual([['room', 'id'], ['room']]);
});

test('whatever a server gives as a schema, the model is offered valid JSON Schema with no unknown keyword', () => {
  const keyword = fc.constantFrom(
    ...'type required enum items properties $defs $ref allOf anyOf oneOf not description minItems nullable a'.split(
      ' ',
    ),
  );
  const leaf = fc.constantFrom(null, true, -1, 'a', 'array', 'object', '#', '#/$defs/a', '#/oneOf/0', 'other.json');
  const { schema } = fc.letrec<{ schema: Record<string, unknown>; value: unknown }>((tie) => ({
    schema: fc.dictionary(keyword, tie('value'), { maxKeys: 4, noNullPrototype: true }),
    value: fc.oneof({ maxDepth: 4 }, leaf, tie('schema'), fc.array(tie('value'), { maxLength: 2 })),
  }));
  const ajv = new Ajv({ strictTypes: false, strictTuples: false, logger: false });
  fc.assert(
    fc.property(schema, (given) => {
      const offered = acceptableSchema(repairedSchema(given));
      expect(() => ajv.compile(offered)).not.toThrow();
      expect(offered).not.toHaveProperty('oneOf');
    }),
    { seed: 1, numRuns: 300 },
  );
});
