import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { type Client, createClient } from './support/client.ts';
import { ADMIN_KEY, createWorld, type Env, MODELS } from './support/hango.ts';
import { type Receiver, startReceiver } from './support/otlp.ts';
import { scratchDir } from './support/postgres.ts';
import { PROXY_USER, type Proxy, startProxy } from './support/proxy.ts';
import { runHango, type Server, startServer, stopAll } from './support/server-process.ts';
import { joinTelegram } from './support/telegram.ts';
import { startTelegramApi, type TelegramApi } from './support/telegram-api.ts';
import { startTranscriber, type Transcriber } from './support/transcriber.ts';

const site = createServer((request, response) =>
  response.end(request.url!.startsWith('/search') ? '{"results":[{"title":"Tides"}]}' : 'The wiki'),
);
const sites: Record<string, string> = {};
let world: Awaited<ReturnType<typeof createWorld>>;
let telegram: TelegramApi;
let transcriber: Transcriber;
let langfuse: Receiver;
let collector: Receiver;
let proxy: Proxy;
let server: Server;
let admin: Client;
let env: Env;
let folder: string;

beforeAll(async () => {
  [world, telegram, transcriber, langfuse, collector] = await Promise.all([
    createWorld(),
    startTelegramApi(),
    startTranscriber(),
    startReceiver(),
    startReceiver(),
    once(site.listen(0, '127.0.0.1'), 'listening'),
  ]);
  const siteUrl = `http://127.0.0.1:${(site.address() as AddressInfo).port}`;
  Object.assign(sites, {
    'anthropic.test': world.model.url,
    'openai.test': world.model.url,
    'telegram.test': telegram.url,
    'speech.test': transcriber.url,
    'langfuse.test': langfuse.url,
    'collector.test': collector.url,
    'searxng.test': siteUrl,
    'wiki.test': siteUrl,
    'hango.test': '',
  });
  proxy = await startProxy(sites);
  folder = scratchDir();
  writeFileSync(join(folder, '.env'), `HTTPS_PROXY=${proxy.url}\nhttp_proxy=${proxy.url}\n`);
  env = {
    ...world.env,
    ...proxy.processEnv,
    ...telegram.env,
    ...transcriber.env,
    ...langfuse.langfuseEnv,
    HANGO_LOG_LEVEL: 'debug',
    ANTHROPIC_BASE_URL: 'https://anthropic.test',
    OPENAI_BASE_URL: 'https://openai.test/v1',
    HANGO_TELEGRAM_API_ROOT: 'https://telegram.test',
    HANGO_TRANSCRIBE_BASE_URL: 'https://speech.test/v1',
    HANGO_TRANSCRIBE_MODEL: 'gpt-transcribe',
    HANGO_SEARXNG_URL: 'http://searxng.test',
    HANGO_WEB_FETCH_ALLOW: 'wiki.test:443',
    LANGFUSE_BASE_URL: 'https://langfuse.test',
    OTEL_EXPORTER_OTLP_ENDPOINT: 'http://collector.test',
    OTEL_METRIC_EXPORT_INTERVAL: '500',
  };
  // The libraries' own debug lines count as a log too.
  server = await startServer({ ...env, DEBUG: '*proxy*' }, folder);
  sites['hango.test'] = server.url;
  admin = createClient(() => server.url, ADMIN_KEY);
});
afterAll(async () => {
  await stopAll();
  proxy.close();
  transcriber.close();
  site.close().closeAllConnections();
  await Promise.all([world.model, telegram, langfuse, collector].map((service) => service.close()));
});

async function runOn(provider: keyof typeof MODELS, input = 'hi') {
  const { id } = await admin.post('/v1/agents', { name: crypto.randomUUID(), provider, model: MODELS[provider] });
  return admin.run({ agent_id: id, input });
}

test('where a proxy is the only way out, Telegram, its files, transcription and the model work', async () => {
  const person = await joinTelegram(telegram, admin, world.ownerId);
  person.voice(Buffer.from('say:Buy eggs'));
  await person.next(/^ok$/);
  expect(world.model.requests.at(-1)!.lastUserText).toContain('Buy eggs');
});

test('so do an OpenAI-compatible server, its list of models, and the exporters', async () => {
  const run = await runOn('openai');
  expect(run.output).toBe('ok');
  await expect.poll(async () => JSON.stringify(await admin.get('/v1/models'))).toContain('llama:8b');
  for (const receiver of [langfuse, collector]) expect(await receiver.trace(run)).not.toEqual([]);
  await collector.until(() => collector.metrics.size);
});

test('so do a search and an allowed page, while a name that cannot be checked never reaches the proxy', async () => {
  const urls = ['https://wiki.test/', 'https://searxng.test/', `${sites['wiki.test']}/`];
  const fetches = urls.map((url) => ({ name: 'web_fetch', input: { url } }));
  world.model.queue({ calls: [{ name: 'web_search', input: { query: 'tides' } }, ...fetches] });
  await runOn('anthropic', `Search for tides, and read ${urls.join(' ')}`);
  expect(world.model.requests.at(-1)!.toolResults.map(({ text }) => text)).toEqual(
    ['Tides', 'The wiki', 'cannot look up', 'not on the public internet'].map((text) => expect.stringContaining(text)),
  );
  expect(proxy.requests.join()).not.toMatch(/searxng\.test:443|127\.0\.0\.1/);
});

test('so do `doctor` and the commands that call the API', async () => {
  const [doctor, users] = await Promise.all([
    runHango(['doctor', '--json'], env, folder),
    runHango(['users', 'list'], { ...env, HANGO_URL: 'https://hango.test' }, folder),
  ]);
  const passed = JSON.parse(doctor.stdout).checks.flatMap(({ name, status }) => (status === 'ok' ? name : []));
  expect(passed).toEqual(expect.arrayContaining(['anthropic', 'openai', 'telegram', 'langfuse', 'otlp']));
  expect(users).toMatchObject({ code: 0, stdout: expect.stringContaining(world.ownerId) });
});

test("an exporter and `doctor` keep the collector's own certificate", async () => {
  const other = await createWorld();
  const own = {
    OTEL_EXPORTER_OTLP_ENDPOINT: 'https://collector.test',
    OTEL_EXPORTER_OTLP_CERTIFICATE: proxy.certFile,
    OTEL_METRIC_EXPORT_INTERVAL: '100',
    OTEL_EXPORTER_OTLP_HEADERS: 'node=second',
  };
  const settings = { ...other.env, NODE_OPTIONS: env.NODE_OPTIONS, ...own };
  await startServer(settings, folder);
  await other.model.close();
  const request = await collector.until(() => collector.requests.find(({ headers }) => headers.node === 'second'));
  expect(request.status).toBe(200);
  expect((await runHango(['doctor'], settings, folder)).stdout).toContain('collector.test accepts traces');
  const missing = { ...settings, OTEL_EXPORTER_OTLP_CERTIFICATE: join(folder, 'missing.pem') };
  expect((await runHango(['doctor'], missing, folder)).stdout).toContain('OTEL_EXPORTER_OTLP_CERTIFICATE must');
});

test("a wrong password or URL is named, and the proxy's login is shown nowhere", async () => {
  const [refused, bad] = await Promise.all([
    runHango(['doctor'], { ...env, HTTPS_PROXY: proxy.url.replace('word', 'wrong') }, folder),
    runHango(['serve'], { ...env, HTTPS_PROXY: proxy.url.replace('http', 'ftp') }, folder),
  ]);
  expect(refused.stdout).toContain('No answer from anthropic.test (PROXY_407)');
  expect(bad).toMatchObject({ code: 1, stderr: expect.stringMatching(/^HTTPS_PROXY must be /) });
  const exported = [langfuse, collector].map(({ requests }) => requests);
  const shown = JSON.stringify([refused, bad, server.stdout(), server.stderr(), exported]);
  expect(shown).not.toMatch(new RegExp(`${PROXY_USER}|p(@|%40)ss`));
});
