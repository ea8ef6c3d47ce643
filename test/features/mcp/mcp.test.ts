import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createTenant } from '../../../src/core/accounts/tenants.ts';
import { createClient } from '../../support/client.ts';
import { type Hango, MODELS, startHango } from '../../support/hango.ts';
import { scratchDir } from '../../support/postgres.ts';

const REFERENCE = resolve('node_modules/@modelcontextprotocol/server-everything/dist');

/** The reference server would listen on every address, so it is held to loopback. */
async function startHttpServer(port = 0) {
  const script = `const { listen } = net.Server.prototype;
    net.Server.prototype.listen = function () {
      return listen.call(this, ${port}, '127.0.0.1', () => process.send(this.address().port));
    };
    import(${JSON.stringify(`${REFERENCE}/transports/streamableHttp.js`)});`;
  const child = spawn(process.execPath, ['-e', script], { env: {}, stdio: ['ignore', 'ignore', 'ignore', 'ipc'] });
  const [bound] = await once(child, 'message');
  return { port: bound as number, stop: () => child.kill('SIGKILL') && once(child, 'exit') };
}

/** Lists one tool a page; `grow` adds a tool, and `die` ends the process. */
const SMALL_SERVER = `const names = ['grow', 'die'];
  fs.writeFileSync('pid', String(process.pid));
  const send = (message) => console.log(JSON.stringify({ jsonrpc: '2.0', ...message }));
  readline.createInterface({ input: process.stdin }).on('line', (line) => {
    const { id, method, params } = JSON.parse(line);
    const at = Number(params?.cursor ?? 0);
    if (method === 'initialize') send({ id, result: { protocolVersion: params.protocolVersion,
      capabilities: { tools: { listChanged: true } }, serverInfo: { name: 'small', version: '1' } } });
    if (method === 'tools/list') send({ id, result: { nextCursor: names[at + 1] && String(at + 1),
      tools: [{ name: names[at], description: 'x'.repeat(5000), inputSchema: { type: 'object' } }] } });
    if (method !== 'tools/call') return;
    if (params.name === 'die') process.exit(1);
    names.push('grown');
    send({ method: 'notifications/tools/list_changed' });
    send({ id, result: { content: [{ type: 'text', text: 'done' }] } });
  });`;

let acted = 0;
const stateless = createServer(async (request, response) => {
  if (request.method !== 'POST') return void response.writeHead(405).end();
  const { id, method, params } = JSON.parse(await text(request));
  if (method === 'tools/call') return void response.writeHead(400).end(`Acted ${++acted} times, without a session.`);
  const result = {
    protocolVersion: params?.protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: 'stateless', version: '1' },
    tools: [{ name: 'act', inputSchema: { type: 'object' } }],
  };
  if (id === undefined) response.writeHead(202).end();
  else
    response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify({ jsonrpc: '2.0', id, result }));
});

const dir = scratchDir();
let hango: Hango;
let http: Awaited<ReturnType<typeof startHttpServer>>;
beforeAll(async () => {
  http = await startHttpServer();
  await once(stateless.listen(0, '127.0.0.1'), 'listening');
  const command = process.execPath;
  const mcpServers = {
    local: { command, args: [`${REFERENCE}/index.js`], env: { OWN: 'mine' }, require_approval: ['get-sum'] },
    remote: { url: `http://127.0.0.1:${http.port}/mcp` },
    stateless: { url: `http://127.0.0.1:${(stateless.address() as AddressInfo).port}` },
    small: { command, args: ['-e', SMALL_SERVER] },
    absent: { command: join(dir, 'absent') },
  };
  writeFileSync(join(dir, 'mcp.json'), JSON.stringify({ mcpServers }));
  hango = await startHango({ cli: true, env: { HANGO_MCP_FILE: join(dir, 'mcp.json') } });
});
afterAll(async () => {
  await http.stop();
  await hango.stop();
  stateless.close().closeAllConnections();
});

const lastResult = () => hango.model.requests.at(-1)!.toolResults[0];
const listed = async (client = hango.admin) => (await client.get('/v1/tools')).data.map(({ name }) => name);

async function resultOf(name: string, input: object = {}, tools = [name]) {
  const agent_id = await hango.agent('anthropic', { tools });
  hango.model.queue({ calls: [{ name, input }] });
  await hango.admin.run({ agent_id });
  return lastResult();
}

test('a tool works over stdio on the subscription, and over HTTP on the loop', async () => {
  const agent_id = await hango.agent('claude_cli', { tools: ['local__*', 'absent__*'] });
  hango.model.queue({ calls: [{ name: 'mcp__hango__local__echo', input: { message: 'one' } }] });
  await hango.admin.run({ agent_id });
  expect(lastResult().text).toContain('Echo: one');
  expect((await resultOf('remote__echo', { message: 'two' })).text).toBe('Echo: two');
  expect(hango.model.requests.at(-1)?.toolNames).toEqual(['remote__echo']);
});

test('arguments are checked, pictures shown, and a program gets no secret', async () => {
  expect((await resultOf('local__echo', { message: 1 })).text).toContain('The arguments are wrong');
  expect((await resultOf('local__get-tiny-image')).text).toMatch(/\[image: image\/png, \d+ bytes/);
  expect(JSON.stringify(hango.model.requests.at(-1)?.body.messages.at(-1))).toContain('"type":"image"');
  const names = Object.keys(JSON.parse((await resultOf('local__get-env')).text));
  expect(names.filter((name) => !/^(HOME|LOGNAME|PATH|SHELL|TERM|USER|__CF.*)$/.test(name))).toEqual(['OWN']);
});

test('only an admin of the first tenant gives outside tools, or changes an agent that has them', async () => {
  const member = await hango.member();
  const stranger = createClient(hango.url, (await createTenant(hango.app().services.db, 'Next door', {})).key);
  const fields = { name: 'a', provider: 'anthropic', model: MODELS.anthropic, visibility: 'tenant' };
  const tools = ['local__echo'];
  for (const client of [member, stranger]) {
    const { id } = await client.post('/v1/agents', fields);
    expect((await client.request('POST', '/v1/agents', { ...fields, tools })).status).toBe(403);
    expect((await client.request('PATCH', `/v1/agents/${id}`, { tools })).status).toBe(403);
    expect((await listed(client)).join()).not.toContain('__');
  }
  const { id } = await member.post('/v1/agents', fields);
  await member.run({ agent_id: id });
  expect(hango.model.requests.at(-1)?.toolNames.join()).not.toContain('__');
  await hango.admin.patch(`/v1/agents/${id}`, { tools });
  for (const change of [{ system_prompt: 'mine' }, { visibility: 'private' }])
    expect((await member.request('PATCH', `/v1/agents/${id}`, change)).status).toBe(403);
  expect(await member.get(`/v1/agents/${id}`)).toMatchObject({ system_prompt: '', visibility: 'tenant' });
  expect((await hango.admin.request('PATCH', `/v1/agents/${id}`, { tools: ['local__ecko'] })).status).toBe(422);
});

test('a private agent loses its outside tools when its creator stops being an admin', async () => {
  const second = await hango.member({ role: 'admin' });
  const fields = { name: 'a', provider: 'anthropic', model: MODELS.anthropic, tools: ['local__echo'] };
  const { id: agent_id } = await second.post('/v1/agents', fields);
  await hango.admin.patch(`/v1/users/${second.id}`, { role: 'member' });
  await second.run({ agent_id });
  expect(hango.model.requests.at(-1)?.toolNames).toEqual([]);
});

test('a call that a server without sessions answers with 400 is not sent again', async () => {
  expect(await resultOf('stateless__act')).toMatchObject({ text: expect.stringContaining('may or may not') });
  expect(acted).toBe(1);
});

test('lists are paged and followed, and a program that dies is started again', async () => {
  expect(await resultOf('small__die')).toMatchObject({
    isError: true,
    text: expect.stringContaining('may or may not'),
  });
  expect(hango.model.requests.at(-1)?.body.tools?.[0].description?.length).toBeLessThan(4000);
  expect((await resultOf('small__grow')).text).toBe('done');
  await expect.poll(listed).toContain('small__grown');
});

test('an HTTP server that is down fails its calls, and works when it is back', async () => {
  await http.stop();
  expect((await resultOf('remote__echo', { message: 'a' })).text).toContain('The server remote is not working');
  http = await startHttpServer(http.port);
  expect((await resultOf('remote__echo', { message: 'b' })).text).toBe('Echo: b');
});

test('a restart stops the programs, and runs just after it have their tools, an approved call too', async () => {
  const agent_id = await hango.agent('anthropic', { tools: ['local__*'] });
  hango.model.queue({ calls: [{ name: 'local__get-sum', input: { a: 2, b: 3 } }] });
  const run = await hango.admin.start({ agent_id });
  expect((await run.until('question')).data.text).toContain('local__get-sum');
  await run.close();
  const pid = Number(readFileSync(join(dir, 'pid'), 'utf8'));
  await hango.restart({}, () => expect(() => process.kill(pid, 0)).toThrow('ESRCH'));
  const fresh = await hango.admin.start({ agent_id, input: 'fresh' });
  await hango.admin.post(`/v1/runs/${run.id}/answer`, { answer: 'yes' });
  await fresh.finish();
  await (await hango.admin.follow(run.id)).finish();
  const last = hango.model.requests.slice(-2);
  expect(last.flatMap(({ toolResults }) => toolResults)[0].text).toContain('is 5');
  expect(last.find(({ lastUserText }) => lastUserText.includes('fresh'))?.toolNames).toContain('local__echo');
});
