import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { ADMIN_KEY, type Hango, startHango } from '../support/hango.ts';

let hango: Hango;
let agent_id: string;
beforeAll(async () => {
  hango = await startHango();
  agent_id = await hango.agent();
});
afterAll(() => hango.stop());

const agent = { name: 'a', provider: 'anthropic', model: 'm' };
const someId = randomUUID();
const withFile = (name: string, data: string) => ({ agent_id: someId, attachments: [{ name, data }] });

test.each([
  ['POST', '/v1/runs', { input: 7 }, 400, 'invalid_request', 'input'],
  ['POST', '/v1/runs', undefined, 400, 'invalid_request', 'body'],
  ['POST', '/v1/runs', { input: 'hi' }, 400, 'invalid_request', 'agent_id'],
  ['POST', '/v1/runs', { agent_id: someId, input: ' \n' }, 400, 'invalid_request', 'blank'],
  ['POST', '/v1/runs', { agent_id: someId, input: 'x'.repeat(500_001) }, 400, 'invalid_request', '500000'],
  ['POST', '/v1/runs', { agent_id: someId, input: 'hi', straem: true }, 400, 'invalid_request', 'straem'],
  ['POST', '/v1/runs', { agent_id: someId, input: 'hi' }, 404, 'not_found', 'agent'],
  ['POST', '/v1/runs', withFile('a.pdf', btoa('%PDF-1.4')), 422, 'file_damaged', 'a.pdf'],
  ['POST', '/v1/runs', withFile('a.txt', 'YWFh'.repeat(6_700_000)), 413, 'attachment_too_large', '20 MB'],
  ['POST', '/v1/runs', withFile('a.png', 'data:image/png;base64,AAAA'), 400, 'invalid_request', 'base64'],
  ['POST', '/v1/agents', { ...agent, tools: ['shell'] }, 422, 'unknown_tool', 'memory_save'],
  ['POST', '/v1/agents', { ...agent, model: '--help' }, 400, 'invalid_request', 'model'],
  ['POST', '/v1/agents', { ...agent, system_prompt: 'x'.repeat(5_000_000) }, 413, 'body_too_large', 'limit'],
  ['POST', '/v1/users', { name: 'A', timezone: 'Mars/Olympus' }, 400, 'invalid_request', 'IANA'],
  ['GET', '/v1/runs/17', undefined, 404, 'not_found', 'id'],
  ['GET', '/v1/runs/%ff', undefined, 400, 'bad_request', 'url'],
  ['GET', '/v1/sessions?limit=0', undefined, 400, 'invalid_request', 'limit'],
  ['GET', '/v1/usage?month=2027-13', undefined, 400, 'invalid_request', 'month'],
  ['GET', '/v2/runs', undefined, 404, 'not_found', 'openapi'],
])('%s %s (case %#) is refused with its cause', async (method, path, body, status, code, named) => {
  expect(await hango.admin.request(method, path, body)).toEqual({
    status,
    body: { error: { code, message: expect.stringContaining(named) } },
  });
});

test.each([
  [{ 'content-type': 'application/json' }, '{"input":', 400, 'invalid_json'],
  [{ 'content-type': 'application/json' }, '{"__proto__":{}}', 400, 'invalid_json'],
  [{ 'content-type': 'text/plain' }, 'hi', 415, 'unsupported_media_type'],
  [{ authorization: 'Bearer wrong' }, '{}', 401, 'unauthorized'],
  [{ authorization: '' }, '{}', 401, 'unauthorized'],
])('headers %j with the body %s get %i', async (headers, body, status, code) => {
  const response = await fetch(`${hango.url()}/v1/runs`, {
    method: 'POST',
    body,
    headers: { authorization: `Bearer ${ADMIN_KEY}`, ...headers },
  });
  expect([response.status, (await response.json()).error.code]).toEqual([status, code]);
});

test('lists come in pages that join up', async () => {
  const { id: session_id } = await hango.admin.post('/v1/sessions', { agent_id });
  for (const input of ['a', 'b', 'c']) await hango.admin.run({ session_id, input });
  for (const path of [`/v1/sessions/${session_id}/messages?`, `/v1/runs?session_id=${session_id}&`, '/v1/audit?']) {
    const paged = [];
    for (let cursor = ''; cursor !== null; ) {
      const page = await hango.admin.get(`${path}limit=2${cursor && `&cursor=${cursor}`}`);
      paged.push(...page.data);
      cursor = page.next_cursor;
    }
    expect(paged.length).toBeGreaterThan(2);
    expect(paged).toEqual((await hango.admin.get(path)).data);
  }
});

test('health and the OpenAPI document need no key', async () => {
  const get = async (path: string) => (await fetch(hango.url() + path)).json();
  expect(await get('/healthz')).toEqual({ status: 'ok' });
  expect(await get('/readyz')).toMatchObject({ status: 'ready' });
  const { post } = (await get('/openapi.json')).paths['/v1/runs'];
  expect(post.requestBody.content['application/json'].schema.properties).toHaveProperty('session_id');
  expect(Object.keys(post.responses)).toEqual(['200', '202', '4XX']);
});
