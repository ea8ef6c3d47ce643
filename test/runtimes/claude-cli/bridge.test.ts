import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { createServer, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { promisify } from 'node:util';
import fc from 'fast-check';
import { afterAll, expect, test } from 'vitest';
import { answerMcp, Bridge, type BridgeTools } from '../../../src/runtimes/claude-cli/bridge.ts';
import { viewFiles } from '../../support/files.ts';
import { scratchDir } from '../../support/postgres.ts';
import { watchCounter } from './observe.ts';

const tools: BridgeTools = {
  specs: ['test_simple_text', 'test_error_handling', 'throws'].map((name) => ({
    name,
    description: 'A fixture.',
    inputSchema: { type: 'object' },
    readOnly: true,
  })),
  viewFiles,
  async call(name) {
    if (name === 'throws') throw new Error('private');
    return { text: 'Some text.', isError: name === 'test_error_handling' };
  },
};
const bridge = await Bridge.listen({ host: '127.0.0.1', port: 0 });
const { authorization } = bridge.grant(tools);

// The conformance client cannot send a token, so this adds it.
const relay = createServer((incoming, outgoing) => {
  const options = { method: incoming.method, headers: { ...incoming.headers, authorization } };
  incoming.pipe(
    request(bridge.url, options, (reply) => reply.pipe(outgoing.writeHead(reply.statusCode!, reply.headers))),
  );
});
await once(relay.listen(0, '127.0.0.1'), 'listening');
afterAll(async () => {
  relay.close();
  await bridge.close();
});

const PING = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'ping' });
const post = async (headers: Record<string, string>, body = PING) =>
  (await fetch(bridge.url, { method: 'POST', headers, body })).status;

test.each([
  'server-initialize',
  'ping',
  'tools-list',
  'tools-call-simple-text',
  'tools-call-error',
  'dns-rebinding-protection',
])('passes the conformance scenario %s', async (scenario) => {
  const url = `http://127.0.0.1:${(relay.address() as AddressInfo).port}/mcp`;
  const args = ['server', '--url', url, '--scenario', scenario];
  const { stdout } = await promisify(execFile)('conformance', args, { cwd: scratchDir() });
  expect(stdout).toMatch(/Passed: ([1-9]\d*)\/\1, 0 failed/);
});

test('a missing, wrong or released token gets 401', async () => {
  const refused = watchCounter('unauthorized');
  const grant = bridge.grant(tools);
  expect(await post({ authorization: grant.authorization })).toBe(200);
  grant.release();
  expect(await post({})).toBe(401);
  expect(await post({ authorization: `Bearer ${'a'.repeat(43)}` })).toBe(401);
  expect(await post({ authorization: grant.authorization })).toBe(401);
  expect(refused).toHaveLength(3);
});

test('refuses what is outside its subset', async () => {
  expect((await fetch(bridge.url, { headers: { authorization } })).status).toBe(405);
  expect(await post({ authorization, origin: 'https://example.com' })).toBe(403);
  expect(await post({ authorization, 'mcp-protocol-version': '2026-07-28' })).toBe(400);
  expect(await post({ authorization }, '{')).toBe(400);
  expect(await post({ authorization }, ' '.repeat(8 * 1024 * 1024 + 1))).toBe(413);
});

test('any body gets a well-formed reply', () =>
  fc.assert(
    fc.asyncProperty(fc.oneof(fc.string(), fc.json()), async (body) => {
      const error = { code: expect.toBeOneOf([-32_700, -32_600]), message: expect.any(String) };
      expect(await answerMcp(body, tools)).toEqual({ status: 400, body: { jsonrpc: '2.0', id: null, error } });
    }),
    { seed: 1 },
  ));

test('a request gets its id back with a result or an error, and a notification gets nothing', () => {
  const name = fc.oneof(fc.constantFrom(...tools.specs.map((spec) => spec.name)), fc.jsonValue());
  const message = fc.record({
    id: fc.option(fc.oneof(fc.string(), fc.integer()), { nil: undefined }),
    method: fc.oneof(fc.constantFrom('initialize', 'ping', 'tools/list', 'tools/call'), fc.string()),
    params: fc.record({ name, _meta: fc.jsonValue(), protocolVersion: fc.jsonValue() }, { requiredKeys: [] }),
  });
  return fc.assert(
    fc.asyncProperty(message, async (sent) => {
      const { status, body } = await answerMcp(JSON.stringify({ jsonrpc: '2.0', ...sent }), tools);
      const seen = { status, keys: body && Object.keys(body), id: body && 'id' in body ? body.id : undefined };
      const keys = ['jsonrpc', 'id', expect.stringMatching(/^(result|error)$/)];
      expect(seen).toEqual(sent.id === undefined ? { status: 202 } : { status: 200, keys, id: sent.id });
      expect(JSON.stringify(body ?? '')).not.toContain('private');
    }),
    { seed: 1, numRuns: 500 },
  );
});
