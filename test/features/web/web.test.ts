import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { toMarkdown } from '../../../src/features/web/markdown.ts';
import type { Client } from '../../support/client.ts';
import { type Hango, startHango } from '../../support/hango.ts';
import { pdfOf } from '../../support/sample-files.ts';
import { gate } from '../../support/scripted-model.ts';

async function serve(listener: RequestListener) {
  const server = createServer(listener);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  return { server, port, url: `http://127.0.0.1:${port}` };
}

const ARTICLE = `<!doctype html><meta charset="windows-1252"><title>Caf\xe9</title><nav><a href="/">Home</a></nav>
  <article><h2>Hours</h2><p>${'We bake bread, cakes and pies every day. '.repeat(20)}See the <a href="../menu">menu</a>.</p>
  <table><tr><th>Day</th><th>Opens</th></tr><tr><td>Monday</td><td>9</td></tr></table></article><script>track()</script>`;
const PAGES = {
  '/shop/about': [{ 'content-type': 'text/html' }, Buffer.from(ARTICLE, 'latin1')],
  '/data': [{ 'content-type': 'application/json' }, '{"a_b": "<b>"}'],
  '/Th%C6%B0.pdf': [
    { 'content-type': 'application/octet-stream' },
    pdfOf(Array(11).fill('The trip is on Friday, and costs nothing at all this year.')),
  ],
  '/export': [{ 'content-type': 'text/csv', 'content-disposition': 'attachment; filename="../may.csv"' }, 'a,b\n1,2'],
  '/film': [{ 'content-type': 'video/mp4', 'content-length': 30e6 }, 'x'],
  '/zipped-film': [
    { 'content-type': 'video/mp4', 'content-encoding': 'gzip' },
    Buffer.concat(Array(2000).fill(gzipSync(Buffer.alloc(1e6)))),
  ],
  '/bomb': [
    { 'content-type': 'text/plain', 'content-encoding': 'gzip' },
    Buffer.concat(Array(2000).fill(gzipSync('word '.repeat(200_000)))),
  ],
};
const HITS = [{ title: 'Tides', url: 'https://tides.example/today' }];

let hango: Hango;
let site: Awaited<ReturnType<typeof serve>>;
let closed: typeof site;
let connections = 0;

beforeAll(async () => {
  closed = await serve((_, response) => response.end('private'));
  closed.server.on('connection', () => connections++);
  site = await serve((request, response) => {
    const { pathname, searchParams } = new URL(request.url!, site.url);
    const [headers, body] = PAGES[pathname] ?? [];
    const query = searchParams.get('q');
    if (body) response.writeHead(200, headers).end(body);
    else if (pathname === '/go') response.writeHead(302, { location: searchParams.get('to') ?? '/go' }).end();
    else if (pathname !== '/search') response.writeHead(404).end();
    else if (query === 'off' || searchParams.get('format') !== 'json') response.writeHead(403).end();
    else response.end(JSON.stringify({ results: [{ ...HITS[0], content: `About ${query}` }] }));
  });
  hango = await startHango({ cli: true, env: { HANGO_WEB_FETCH_ALLOW: `127.0.0.1:${site.port}` } });
});
beforeEach(() => hango.model.reset());
afterAll(async () => {
  await hango.stop();
  for (const { server } of [site, closed]) server.close().closeAllConnections();
});

const lastResults = () => hango.model.requests.at(-1)!.toolResults;
async function call(name: string, ...inputs: object[]) {
  hango.model.queue({ calls: inputs.map((input) => ({ name, input })) });
  await hango.admin.run({ agent_id: await hango.agent() });
  expect(lastResults()).toHaveLength(inputs.length);
  return lastResults();
}
const fetchAll = (...urls: string[]) => call('web_fetch', ...urls.map((url) => ({ url })));
const via = (url: string) => `${site.url}/go?to=${encodeURIComponent(url)}`;
const runAs = async (member: Client) => member.run({ agent_id: (await member.get('/v1/agents')).data[0].id });
const SEARCH = { calls: [{ name: 'web_search', input: { query: 'tides' } }] };

test('the default agent has both tools, in a request of under 10 kB', async () => {
  await runAs(await hango.member());
  const [{ toolNames, body }] = hango.model.requests;
  expect(toolNames).toEqual(expect.arrayContaining(['web_fetch', 'web_search']));
  expect(Buffer.byteLength(JSON.stringify(body))).toBeLessThan(10_000);
});

test('a page becomes Markdown, JSON stays as it is, and a compressed flood is cut', async () => {
  const [page, data, bomb] = await fetchAll(via('/shop/about'), `${site.url}/data`, `${site.url}/bomb`);
  for (const part of ['untrusted', '# Café', '## Hours', `[menu](${site.url}/menu)`, 'Monday | 9'])
    expect(page.text).toContain(part);
  expect(page.text).not.toMatch(/track|Home/);
  expect(data.text).toContain('\n{"a_b": "<b>"}\n');
  expect(bomb.text).toContain('only its start');
});

test('a link to a document or a table gives a stored file', async () => {
  const [letter, table] = await fetchAll(`${site.url}/Thư.pdf`, `${site.url}/export`);
  expect(letter.text).toMatch(/untrusted.*"Thư\.pdf".*The trip is on Friday/s);
  expect(table.text).toMatch(/"\.\._may\.csv".*a,b\n1,2/s);
  expect((await hango.admin.get('/v1/files?query=trip')).data).toMatchObject([{ media_type: 'application/pdf' }]);
});

test('what cannot be read is refused with its cause', async () => {
  const cases = [
    [`${site.url}/film`, 'over 20 MB'],
    [`${site.url}/zipped-film`, 'over 20 MB'],
    [`${site.url}/gone`, 'HTTP 404'],
    [`${site.url}/go`, 'redirects more than 5'],
    [via(`ftp://127.0.0.1:${site.port}/`), 'Only http and https'],
    [`http://me:secret@127.0.0.1:${site.port}/data`, 'user name or password'],
    ['the news', 'whole URL'],
  ];
  expect(await fetchAll(...cases.map(([url]) => url))).toMatchObject(
    cases.map(([, cause]) => ({ isError: true, text: expect.stringContaining(cause) })),
  );
});

test('loopback gets no connection, by name, literal or redirect', async () => {
  const hosts = ['localhost', '127.0.0.1', '127.1', '2130706433', '0x7f.0.0.1', '0177.0.0.1', '[::ffff:127.0.0.1]'];
  const urls = [...hosts.map((host) => `http://${host}:${closed.port}/`), `https://localhost:${closed.port}/`];
  for (const { text } of await fetchAll(...urls, ...urls.map(via)))
    expect(text).toContain('not on the public internet');
  expect(connections).toBe(0);
});

test('an address in a text file is opened unasked', async () => {
  hango.model.queue({ calls: [{ name: 'web_fetch', input: { url: `http://127.0.0.1:${closed.port}/a` } }] });
  const attachments = [{ name: 'links.txt', data: btoa(`http://127.0.0.1:${closed.port}/a`) }];
  await hango.admin.run({ agent_id: await hango.agent(), attachments });
  expect(lastResults()[0].text).toContain('not on the public internet');
});

test('a tangled page leaves the server free, and its conversion can be stopped', async () => {
  const page = { url: site.url, html: '<div>x'.repeat(400_000) };
  await expect(toMarkdown(page, { owner: 'someone', signal: AbortSignal.timeout(600) })).rejects.toThrow(
    /timeout|tangled/,
  );
});

test('a search on the subscription must be named, and is billed as API use', async () => {
  await hango.admin.run({ agent_id: await hango.agent('claude_cli') });
  expect(hango.model.requests[0].toolNames.filter((name) => name.includes('web_'))).toEqual(['mcp__hango__web_fetch']);

  hango.model.queue(SEARCH, {
    search: HITS,
    text: 'High at six.',
    usage: { input_tokens: 10_000, output_tokens: 200 },
  });
  const run = await hango.admin.run({ agent_id: await hango.agent('claude_cli', { tools: ['web_search'] }) });
  expect(lastResults()[0].text).toContain('High at six.\n\nTides\nhttps://tides.example/today');
  expect(run).toMatchObject({ output: 'ok', usage: { cost_usd: 0.0111 } });
  expect(await paidFor(run.id)).toEqual([{ provider: 'anthropic', usd: 0.0111 }]);
  expect(hango.model.refusals).toEqual([]);
});

function paidFor(runId: string) {
  return hango.sql(
    `select provider, cost_usd::float as usd from usage_records where run_id = '${runId}' and requested_model like '%haiku%'`,
  );
}

test('a search is not made once the budget is spent, even within the run', async () => {
  const member = await hango.member();
  await hango.sql(`update users set monthly_budget_usd = 0.01 where id = '${member.id}'`);
  hango.model.queue({ ...SEARCH, usage: { input_tokens: 10_000 } });
  const { events } = await runAs(member);
  expect(events.find(({ type }) => type === 'tool-result').data.text).toContain('used up');
  expect(hango.model.requests).toHaveLength(1);
});

test('a search that fails says so, and one that is cancelled costs its fee', async () => {
  hango.model.queue(SEARCH, { search: 'unavailable', text: 'From memory.' });
  await hango.admin.run({ agent_id: await hango.agent() });
  expect(lastResults()).toMatchObject([{ isError: true, text: 'The search failed (unavailable).' }]);

  hango.model.queue(SEARCH, { search: HITS, hold: gate().promise });
  const searching = hango.model.nextRequest(({ body }) => !body.stream);
  const run = await hango.admin.start({ agent_id: await hango.agent() });
  await searching;
  await hango.admin.post(`/v1/runs/${run.id}/cancel`);
  await run.finish();
  expect(await paidFor(run.id)).toEqual([{ provider: 'anthropic', usd: 0.01 }]);
});

test('SearXNG comes first when it is set, and a 403 names the remedy', async () => {
  await hango.restart({ HANGO_SEARXNG_URL: site.url, HANGO_CLAUDE_CLI_ENABLED: 'false' });
  const [found, off] = await call('web_search', { query: 'ebb & flow' }, { query: 'off' });
  expect(found.text).toContain('Tides\nhttps://tides.example/today\nAbout ebb & flow');
  expect(off).toMatchObject({ isError: true, text: expect.stringContaining('search.formats') });
  expect(hango.model.requests).toHaveLength(2);
});
