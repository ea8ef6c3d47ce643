import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { startServers } from '../../../src/features/mcp/server.ts';
import { httpClient } from '../../../src/platform/http/client.ts';
import { createLog } from '../../../src/platform/telemetry/log.ts';
import { PDF, PNG } from '../../support/files.ts';
import { type Hango, startHango } from '../../support/hango.ts';
import { scratchDir } from '../../support/postgres.ts';
import { startProxy } from '../../support/proxy.ts';

const SERVER = resolve('test/support/mcp-server.mjs');
const plain = (name: string) => ({ name, inputSchema: { type: 'object' } });
const byKey = (key: string) => ({ type: 'object', properties: { [key]: { type: 'string' } }, required: [key] });

const ODD_TOOLS = [
  { name: 'union', inputSchema: { oneOf: [byKey('id'), byKey('title')] } },
  { name: 'no_schema' },
  { name: 'null_fields', description: null, title: null, inputSchema: null, outputSchema: null, annotations: null },
  { name: 'schema_as_text', inputSchema: JSON.stringify(byKey('id')) },
  { name: 'bad_keywords', inputSchema: { properties: { id: { type: 'str' }, n: 'integer' }, required: 'id' } },
  { name: 'bad_reference', inputSchema: { type: 'object', properties: { id: { $ref: '#/$defs/gone' } } } },
  { ...plain('bad_output'), outputSchema: { type: 'array' } },
  { ...plain('unmet_output'), outputSchema: byKey('never_sent') },
  { ...plain('bad_annotations'), annotations: { readOnlyHint: 'yes' }, icons: 'none', description: 7 },
];
const ODD_PAGES = [
  { tools: [plain('first'), null, { name: 7 }, ...ODD_TOOLS], nextCursor: '1' },
  { tools: [plain('last')], nextCursor: null },
];
const ONE_PAGE = [{ tools: [plain('act')] }];

const dir = scratchDir();
const children: ChildProcess[] = [];
let hango: Hango;

const program = (options: object) => ({ command: process.execPath, args: [SERVER, JSON.stringify(options)] });
async function remote(options: object) {
  const child = fork(SERVER, [JSON.stringify({ ...options, http: true })], { env: {}, execArgv: [] });
  children.push(child);
  return { url: `http://127.0.0.1:${(await once(child, 'message'))[0]}` };
}

beforeAll(async () => {
  const mcpServers = {
    odd: program({ pages: ODD_PAGES, starts: join(dir, 'odd') }),
    modern: program({ pages: ODD_PAGES, modern: true, starts: join(dir, 'modern') }),
    web: await remote({ pages: ODD_PAGES, modern: true }),
    circle: program({
      pages: [
        { tools: [plain('a')], nextCursor: '1' },
        { tools: [plain('b')], nextCursor: '0' },
      ],
    }),
    torn: program({ pages: [{ tools: [plain('a')], nextCursor: '9' }] }),
    brief: { ...program({ pages: ONE_PAGE, modern: true, starts: join(dir, 'brief') }), timeout: '300ms' },
  };
  writeFileSync(join(dir, 'mcp.json'), JSON.stringify({ mcpServers }));
  hango = await startHango({ cli: true, env: { HANGO_MCP_FILE: join(dir, 'mcp.json') } });
});
afterAll(async () => {
  for (const child of children) child.kill();
  await hango.stop();
});

const starts = (server: string) => readFileSync(join(dir, server), 'utf8').length;
const listed = async (server: string): Promise<string[]> =>
  (await hango.admin.get('/v1/tools')).data.flatMap(({ name }) => name.split(`${server}__`).slice(1));

/** What the model gets for calls that it makes in one turn. */
async function resultsOf(
  server: string,
  calls: [string, object][],
  provider: 'anthropic' | 'claude_cli' = 'anthropic',
) {
  const agent_id = await hango.agent(provider, { tools: [`${server}__*`] });
  const prefix = `${provider === 'claude_cli' ? 'mcp__hango__' : ''}${server}__`;
  hango.model.queue({ calls: calls.map(([name, input]) => ({ name: prefix + name, input })) });
  await hango.admin.run({ agent_id });
  return hango.model.requests.at(-1)!.toolResults;
}

test.each(['odd', 'modern', 'web'])('the odd tools of %s work, and cost the others nothing', async (server) => {
  const names = ['first', 'last', ...ODD_TOOLS.map(({ name }) => name)];
  expect(await listed(server)).toEqual(names.toSorted());
  const results = await resultsOf(
    server,
    names.map((name) => [name, { id: 'a' }]),
  );
  expect(results.map(({ text }) => text)).toEqual(names.map((name) => `${name} ran`));
  const logged = hango.logs.filter((line) => line.server === server && line.level === 40);
  expect(logged).toContainEqual(expect.objectContaining({ tool: 'union' }));
  expect(logged).toContainEqual(expect.objectContaining({ position: 3 }));
  expect(logged).not.toContainEqual(expect.objectContaining({ tool: 'first' }));
});

test('a union of arguments is described to the model, and still checked', async () => {
  expect((await resultsOf('odd', [['union', {}]]))[0].text).toContain('The arguments are wrong');
  const offered = hango.model.requests.at(-1)?.body.tools?.find(({ name }) => name === 'odd__union');
  expect(JSON.stringify(offered)).toContain('give either id or title');
});

test('a list that goes in a circle, or whose next page is refused, keeps the tools that it gave', async () => {
  expect([await listed('circle'), await listed('torn')]).toEqual([['a', 'b'], ['a']]);
});

test.each(['odd', 'web'])('what can be read of an odd result of %s reaches the model', async (server) => {
  const good = { type: 'text', text: 'kept' };
  const cases: [object, string][] = [
    [{ content: [{ type: 'video', data: 'A'.repeat(9000) }, good] }, '{"type":"video"}\nkept'],
    [{ content: [{ ...good, annotations: { priority: 9 } }], isError: null, structuredContent: null }, 'kept'],
    [{ content: 'kept' }, 'kept'],
    [{ content: null, structuredContent: [1, 2] }, '[1,2]'],
    [{ toolResult: 5 }, '{"toolResult":5}'],
  ];
  const results = await resultsOf(
    server,
    cases.map(([result]) => ['first', { result }]),
  );
  expect(results.map(({ text }) => text)).toEqual(cases.map(([, text]) => text));
});

test('binary blocks become files, and one that is refused costs only itself', async () => {
  const blob = (uri: string, bytes: Buffer) => ({
    type: 'resource',
    resource: { uri, blob: bytes.toString('base64') },
  });
  const image = { type: 'image', mimeType: 'image/jpeg', data: PNG.toString('base64') };
  const content = [
    image,
    { type: 'audio', mimeType: 'audio/wav', data: 'AAAA' },
    blob('file:///bills/may.pdf', PDF),
    blob('file:///torn.pdf', Buffer.from('%PDF-1.4')),
    blob('notes://home/list.txt', Buffer.from('eggs')),
    ...Array(18).fill(image),
  ];
  const agent_id = await hango.agent('anthropic', { tools: ['odd__*'] });
  hango.model.queue({ calls: [{ name: 'odd__first', input: { result: { content } } }] });
  const { session_id } = await hango.admin.run({ agent_id });
  const [{ content: stored }] = await hango.sql(
    `select content from messages where session_id = '${session_id}' and role = 'tool'`,
  );

  const [{ text, files }] = stored;
  expect(text.split('\n').slice(0, 5)).toEqual([
    `[image: image/jpeg, ${PNG.length} bytes, attached as image-1]`,
    '[audio: audio/wav, 3 bytes, attached as audio-2]',
    `[file: file:///bills/may.pdf, ${PDF.length} bytes, attached as may.pdf]`,
    '[file: file:///torn.pdf, 8 bytes, attached as torn.pdf]',
    '[file: notes://home/list.txt, 4 bytes, attached as list.txt]',
  ]);
  expect(files.slice(0, 4)).toMatchObject([
    { name: 'image-1', media_type: 'image/png' },
    { name: 'audio-2' },
    { name: 'may.pdf', media_type: 'application/pdf' },
    { name: 'list.txt', media_type: 'text/plain' },
  ]);
  expect(files).toHaveLength(20);
  expect(text).toMatch(/torn\.pdf\W+is damaged.*\n.*can have 20 files/);
});

test('a call whose stream ends without an answer fails without waiting for its limit', async () => {
  expect((await resultsOf('web', [['first', { hang_up: true }]]))[0].text).toContain('may or may not');
});

test.each(['anthropic', 'claude_cli'] as const)("a server's own time limit holds on %s", async (provider) => {
  const [late] = await resultsOf('brief', [['act', { wait_ms: 600_000 }]], provider);
  expect(late.text).toContain('did not answer within 0.3 seconds');
  expect((await resultsOf('odd', [['first', { wait_ms: 400 }]], provider))[0].text).toContain('first ran');
});

test.each(['modern', 'web'])('a change to the tools of %s is followed', async (server) => {
  await resultsOf(server, [['first', { add: 'added' }]]);
  await expect.poll(() => listed(server)).toContain('added');
});

test('a program is started once, whichever protocol it speaks, and outlives a call that took too long', () => {
  expect(['odd', 'modern', 'brief'].map(starts)).toEqual([1, 1, 1]);
});

test('an HTTP server is reached through the proxy', async ({ onTestFinished }) => {
  const { url } = await remote({ pages: ONE_PAGE });
  const proxy = await startProxy({ 'mcp.test': url });
  const file = join(dir, 'proxied.json');
  writeFileSync(file, JSON.stringify({ mcpServers: { far: { url: 'http://mcp.test/' } } }));
  const [server] = startServers(file, await createLog('silent'), httpClient({ HTTP_PROXY: proxy.url }));
  onTestFinished(() => server.stop().then(() => proxy.close()));
  expect(await server.entries()).toMatchObject([{ spec: { name: 'far__act' } }]);
  expect(proxy.requests).toContain('POST http://mcp.test/');
});
