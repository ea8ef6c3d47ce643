import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import { get } from 'node:https';
import { type AddressInfo, createServer as createTcpServer, type Server } from 'node:net';
import { Readable } from 'node:stream';
import { json, text } from 'node:stream/consumers';
import { inspect } from 'node:util';
import fc from 'fast-check';
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test } from 'vitest';
import { httpClient } from '../../src/platform/http/client.ts';
import { readProxies } from '../../src/platform/http/proxies.ts';
import { PROXY_USER, type Proxy, startProxy } from '../support/proxy.ts';
import { spawnNode, TSX } from '../support/server-process.ts';

const LOOPBACK = [{ address: '127.0.0.1', family: 4 }];
let streaming: ServerResponse;
const site = createServer(async (request, response) => {
  const { method, url, headers } = request;
  if (url === '/stream') (streaming = response).write('first');
  else if (url === '/empty') response.writeHead(204).end();
  else if (url === '/moved') response.writeHead(307, { location: '/' }).end();
  else if (url === '/upgrade') response.writeHead(101, { connection: 'upgrade', upgrade: 'other' }).end();
  else response.end(JSON.stringify({ method, headers, body: await text(request) }));
});
let siteUrl: string;
let proxy: Proxy;

async function listen(server: Server): Promise<string> {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

beforeAll(async () => {
  siteUrl = await listen(site);
  proxy = await startProxy({ 'site.test': siteUrl, '127.0.0.1': siteUrl });
});
beforeEach(() => void proxy.requests.splice(0));
afterAll(() => {
  proxy.close();
  site.close().closeAllConnections();
});

const chosen = (env: Record<string, string>, url: string) => readProxies(env)(new URL(url))?.hostname;

test.each([
  [{ HTTPS_PROXY: 'a.test:1', HTTP_PROXY: 'b.test:1' }, 'a.test', 'b.test'],
  [{ https_proxy: 'https://a.test/', HTTPS_PROXY: 'b.test:1' }, 'a.test', undefined],
  [{ https_proxy: ' ', HTTPS_PROXY: 'a.test:1', all_proxy: 'socks5://b.test:1' }, 'a.test', 'b.test'],
  [{ ALL_PROXY: 'a.test:1', no_proxy: '*' }, undefined, undefined],
])('with %o, https goes through %s and http through %s', (env, https, http) => {
  expect([chosen(env, 'https://site.test'), chosen(env, 'http://site.test')]).toEqual([https, http]);
});

test.each([
  ['', 'localhost LOCALHOST. app.localhost 127.9.9.9 127.1 [::1] [::ffff:127.0.0.1] 0.0.0.0', 'localhost.test x.test.'],
  ['home.test', 'home.test nas.home.test HOME.test.:81', 'myhome.test home.test.other.test'],
  ['.home.test, *.Work.test,,', 'home.test nas.home.test a.work.test', 'test'],
  ['home.test:443 nas.test:81', 'home.test nas.test:81', 'home.test:81 nas.test'],
  ['192.0.2.0/25,198.51.100.7,2.200', '192.0.2.9 198.51.100.7:81', '192.0.2.200 198.51.100.70'],
  ['2001:db8::/64,[2001:db8:1::1]:81,192.0.2.0/99', '[2001:db8::5] [2001:db8:1::1]:81', '[2001:db8:1::1] 192.0.2.1'],
])('NO_PROXY=%s leaves out %s, but not %s', (NO_PROXY, direct, proxied) => {
  const isDirect = (host: string) => !chosen({ ALL_PROXY: 'proxy.test:1', NO_PROXY }, `https://${host}`);
  expect(`${direct} ${proxied}`.split(' ').filter(isDirect)).toEqual(direct.split(' '));
});

test('no NO_PROXY fails, or sends loopback to the proxy', () => {
  const part = fc.constantFrom('[', ']', ':', '::', '/', '.', '*', ',', '0', '33', '999', '10.0.0.0', 'a', '%');
  const list = fc.array(part).map((parts) => parts.join(''));
  fc.assert(
    fc.property(list, (NO_PROXY) => !chosen({ ALL_PROXY: 'proxy.test:1', NO_PROXY }, 'http://127.0.0.1')),
    { seed: 1, numRuns: 500 },
  );
});

test.each([
  'ftp://me:secret@p.test',
  'http://me:secret#@p.test',
  'http://secret:1/2@p.test',
  'me:secret%@p.test',
  '://',
])('the proxy %s is refused by name, and not quoted', (all_proxy) => {
  expect(() => httpClient({ all_proxy })).toThrow(/^all_proxy must be a proxy's URL(?!.*secret)/);
});

test('loopback is reached directly, and a plain request through the proxy, which keeps its login', async () => {
  const http = httpClient({ ALL_PROXY: proxy.url });
  await text(await http.request(new URL(siteUrl)));
  expect(proxy.requests).toEqual([]);
  for (const body of ['một', Readable.from(['mộ', 't'])])
    expect(await json(await http.request(new URL('http://site.test/a?b'), { body }))).toMatchObject({ body: 'một' });
  expect(proxy.requests).toEqual(Array(2).fill('POST http://site.test/a?b'));
});

test.each([
  ['url', 'CONNECT site.test:443'],
  ['socksUrl', 'SOCKS site.test:443'],
])('through the %s, a tunnel is used again, and the certificate is checked', async (kind, asked) => {
  const http = httpClient({ ALL_PROXY: proxy[kind] });
  const url = new URL('https://site.test');
  const agent = await http.newAgent(url, { ca: proxy.cert });
  for (const _ of [1, 2]) {
    const [response] = await once(get(url, { agent }), 'response');
    expect(await text(response)).not.toMatch(/proxy/i);
    await expect.poll(() => Object.keys(agent.freeSockets)).toHaveLength(1);
  }
  expect(proxy.requests).toEqual([asked]);
  await expect(http.request(url)).rejects.toMatchObject({ code: 'DEPTH_ZERO_SELF_SIGNED_CERT' });
});

test('given addresses, the name is neither looked up nor told to the proxy', async () => {
  const { port } = new URL(siteUrl);
  for (const env of [{}, { ALL_PROXY: proxy.url }]) {
    const response = await httpClient(env).request(new URL(`http://pinned.test:${port}`), { addresses: LOOPBACK });
    expect(await json(response)).toMatchObject({ headers: { host: `pinned.test:${port}` } });
  }
  expect(proxy.requests).toEqual([`CONNECT 127.0.0.1:${port}`]);
});

test('in a tunnel to a given address, the certificate must still be for the name', async () => {
  const program = `
    import { httpClient } from '${new URL('../../src/platform/http/client.ts', import.meta.url).href}';
    for (const name of ['site.test', 'other.test']) {
      const asked = httpClient(process.env).request(new URL('https://' + name), { addresses: ${JSON.stringify(LOOPBACK)} });
      console.log(await asked.then((response) => response.resume().statusCode, (error) => error.code));
    }`;
  const env = { ...proxy.processEnv, HTTPS_PROXY: proxy.url };
  const { stdout } = await spawnNode([...TSX, '--input-type=module', '-e', program], env).exited;
  expect(stdout).toBe('200\nERR_TLS_CERT_ALTNAME_INVALID\n');
  expect(proxy.requests).toEqual(Array(2).fill('CONNECT 127.0.0.1:443'));
});

test("a proxy's failure is never taken for the server's, and does not hold its login", async () => {
  const gone = createTcpServer();
  const goneUrl = await listen(gone);
  await once(gone.close(), 'close');
  const cases = [
    [proxy.url, 'https://other.test', 'PROXY_403'],
    [proxy.url.replace('word', ''), 'https://site.test', 'PROXY_407'],
    [proxy.url.replace('word', ''), 'http://site.test', 'PROXY_407'],
    [proxy.socksUrl.replace('word', ''), 'https://site.test', 'PROXY_FAILED'],
    [goneUrl, 'https://site.test', 'PROXY_ECONNREFUSED'],
    [goneUrl, 'http://site.test', 'PROXY_ECONNREFUSED'],
  ];
  for (const [ALL_PROXY, url, code] of cases) {
    const error = await httpClient({ ALL_PROXY })
      .request(new URL(url))
      .catch((error) => error);
    expect(error).toMatchObject({ code });
    expect(inspect(error, { showHidden: true, depth: 9 })).not.toContain(PROXY_USER);
  }
});

test('a proxy that says nothing holds up neither a time limit nor a cancel', async () => {
  const stop = new AbortController();
  const mute = createTcpServer((socket) => onTestFinished(() => void socket.destroy()));
  onTestFinished(() => void mute.close());
  const http = httpClient({ HTTPS_PROXY: await listen(mute) });
  const url = new URL('https://site.test');
  const cancelled = http.request(url, { signal: stop.signal });
  await once(mute, 'connection');
  stop.abort(new Error('cancelled'));
  await expect(cancelled).rejects.toThrow('cancelled');
  await expect(http.request(url, { silenceMs: 50 })).rejects.toMatchObject({ code: 'PROXY_SILENT' });
});

test('`fetch` sends forms, follows no redirect, and takes a response without a body', async () => {
  const { fetch } = httpClient({});
  const init = { method: 'PUT', headers: new Headers({ key: 'k' }), body: new URLSearchParams({ a: 'é' }) };
  expect(await (await fetch(siteUrl, init)).json()).toMatchObject({
    method: 'PUT',
    headers: { key: 'k', 'content-type': expect.stringContaining('urlencoded') },
    body: 'a=%C3%A9',
  });
  expect((await fetch(`${siteUrl}/moved`)).headers.get('location')).toBe('/');
  expect(await fetch(`${siteUrl}/empty`)).toMatchObject({ status: 204, body: null });
  await expect(fetch(`${siteUrl}/upgrade`)).rejects.toMatchObject({ code: 'ECONNRESET' });
});

test.each(['cancel', 'abort', 'silence'])('`fetch` streams, and hangs up on %s', async (ending) => {
  const stop = new AbortController();
  const { fetch } = httpClient({ HTTP_PROXY: proxy.url });
  const response = await fetch(`${siteUrl}/stream`, { signal: stop.signal }, ending === 'silence' ? 500 : undefined);
  const closed = once(streaming, 'close');
  const reader = response.body!.getReader();
  expect(String((await reader.read()).value)).toBe('first');
  const next = reader.read().catch((error) => error);
  if (ending === 'cancel') await reader.cancel();
  if (ending === 'abort') stop.abort();
  await closed;
  const outcomes = { cancel: { done: true }, abort: { name: 'AbortError' }, silence: { code: 'SILENT' } };
  expect(await next).toMatchObject(outcomes[ending]);
});
