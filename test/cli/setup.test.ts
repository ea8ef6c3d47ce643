import { execFile } from 'node:child_process';
import { appendFileSync, chmodSync, existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, expect, it } from 'vitest';
import { loadEnvironment } from '../../src/platform/config/env-file.ts';
import { writeClaudeWrapper } from '../support/claude-wrapper.ts';
import { createClient } from '../support/client.ts';
import { MODEL_KEY } from '../support/hango.ts';
import { startReceiver } from '../support/otlp.ts';
import { scratchDir } from '../support/postgres.ts';
import { startScriptedModel } from '../support/scripted-model.ts';
import { runHango, type Server, startServer, stopAll } from '../support/server-process.ts';
import { joinTelegram } from '../support/telegram.ts';
import { SEND, startTelegramApi } from '../support/telegram-api.ts';

// One installation, taken through its life in order.
const model = await startScriptedModel(() => 'ok', { apiKey: MODEL_KEY });
const telegram = await startTelegramApi();
const receiver = await startReceiver();
const folder = scratchDir();
const file = join(folder, '.env');
const claude = writeClaudeWrapper(scratchDir(), model.url);
const env = {
  PATH: process.env.PATH?.split(':')
    .filter((entry) => !existsSync(join(entry, 'claude')))
    .concat(dirname(claude.path))
    .join(':'),
  HOME: claude.home,
  TMPDIR: process.env.TMPDIR,
  HANGO_ADDR: '127.0.0.1:0',
  HANGO_DATA_DIR: join(folder, 'data'),
  ANTHROPIC_BASE_URL: model.url,
  OPENAI_BASE_URL: `${model.url}/v1`,
  HANGO_TELEGRAM_API_ROOT: telegram.url,
  LANGFUSE_BASE_URL: receiver.url,
};
const secrets = { ANTHROPIC_API_KEY: MODEL_KEY, OPENAI_API_KEY: MODEL_KEY, ...telegram.env, ...receiver.langfuseEnv };
const hango = (args: string[], more = {}) => runHango(args, { ...env, ...more }, folder);
const saved = () => loadEnvironment(folder, {});
let server: Server;
const client = (key = saved().HANGO_KEY as string) => createClient(() => server.url, key);

async function doctor(more = {}) {
  const { code, stdout, stderr } = await hango(['doctor', '--json'], more);
  const checks = JSON.parse(stdout).checks.map(({ name, status, message }: Record<string, string>) => [
    name,
    `${status}: ${message}`,
  ]);
  return { code, output: stdout + stderr, checks: Object.fromEntries(checks) };
}

afterAll(async () => {
  await stopAll();
  await Promise.all([model.close(), telegram.close(), receiver.close()]);
});

it('doctor names the fix for each failure, shows no secret, and makes no database', async () => {
  writeFileSync(file, '# mine\nOTHER=kept\nANTHROPIC_API_KEY= # from the console\n');
  chmodSync(file, 0o644);
  const paying = writeClaudeWrapper(scratchDir(), model.url, { ANTHROPIC_API_KEY: 'hush-cli' });
  const { code, output, checks } = await doctor({
    ...secrets,
    ANTHROPIC_API_KEY: 'hush-model',
    OPENAI_BASE_URL: model.url,
    HANGO_TELEGRAM_TOKEN: '1:hush',
    LANGFUSE_SECRET_KEY: 'hush-langfuse',
    OTEL_EXPORTER_OTLP_ENDPOINT: `${receiver.url}/hush`,
    HANGO_MCP_FILE: 'absent.json',
    HANGO_CLAUDE_CLI_ENABLED: 'true',
    HANGO_CLAUDE_CLI_OWNER_USER_ID: crypto.randomUUID(),
    HANGO_CLAUDE_CLI_PATH: paying.path,
  });
  expect(checks).toEqual({
    settings: expect.stringMatching(/^ok/),
    '.env': expect.stringMatching(/^failed.*chmod 600/),
    database: expect.stringMatching(/^ok: Not made yet/),
    anthropic: expect.stringMatching(/^failed.*valid ANTHROPIC_API_KEY/),
    openai: expect.stringMatching(/^failed.*ends in \/v1/),
    subscription: expect.stringMatching(/^failed.*would bill an API key/),
    telegram: expect.stringMatching(/^failed.*@BotFather/),
    langfuse: expect.stringMatching(/^failed.*LANGFUSE_SECRET_KEY/),
    otlp: expect.stringMatching(/^failed.*OTEL_EXPORTER_OTLP_ENDPOINT/),
    mcp: expect.stringMatching(/^failed.*HANGO_MCP_FILE/),
  });
  expect(code).toBe(1);
  expect(output).not.toContain('hush');
  expect(existsSync(env.HANGO_DATA_DIR)).toBe(false);
});

it('init changes nothing without a terminal, or with a wrong value', async () => {
  const before = readFileSync(file, 'utf8');
  const [unasked, wrong] = await Promise.all([hango(['init']), hango(['init', '-y'], { HANGO_TELEGRAM_TOKEN: 'x' })]);
  expect(unasked).toMatchObject({ code: 1, stderr: expect.stringContaining('--yes') });
  expect(wrong).toMatchObject({ code: 1, stderr: expect.stringContaining('HANGO_TELEGRAM_TOKEN must') });
  expect(readFileSync(file, 'utf8')).toBe(before);
});

it('init leaves a private .env whose key gets an answer', async () => {
  const args = [resolve('dist/main.js'), 'init', '--stdin', '--openai-model', 'gpt-test'];
  const running = promisify(execFile)(process.execPath, args, { env, cwd: folder });
  running.child.stdin?.end(
    Object.entries(secrets)
      .map((pair) => pair.join('='))
      .join('\n'),
  );
  const { stdout } = await running;
  expect(stdout).toContain('hango chat');
  expect(stdout).not.toContain(saved().HANGO_KEY);
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect(readFileSync(file, 'utf8')).toContain(
    `# mine\nOTHER=kept\nANTHROPIC_API_KEY=${MODEL_KEY} # from the console\n`,
  );

  server = await startServer(env, folder);
  const [agent] = (await client().get('/v1/agents')).data;
  expect(agent).toMatchObject({ provider: 'openai', model: 'gpt-test' });
  expect(await client().run({ agent_id: agent.id })).toMatchObject({ status: 'succeeded', output: 'ok' });
  model.reset();
});

it('init turns the subscription on beside a running server, and loses nothing', async () => {
  appendFileSync(file, '# added later\n');
  const before = readFileSync(file, 'utf8');
  expect(await hango(['init', '--yes', '--subscription'])).toMatchObject({ code: 0, stderr: '' });
  const { id } = await client().get('/v1/me');
  expect(readFileSync(file, 'utf8')).toBe(
    `${before}HANGO_CLAUDE_CLI_ENABLED=true\nHANGO_CLAUDE_CLI_OWNER_USER_ID=${id}\n`,
  );
  expect((await client().get('/v1/agents')).data).toContainEqual(expect.objectContaining({ provider: 'claude_cli' }));
});

it('doctor passes it, without a model call or a word to the polling server', async () => {
  const { code, checks } = await doctor({ OTEL_EXPORTER_OTLP_ENDPOINT: receiver.url });
  expect(Object.keys(checks).filter((name) => !checks[name].startsWith('ok'))).toEqual(['mcp']);
  expect(checks.subscription).toContain('The subscription pays');
  expect(checks.database).toContain('hango is running');
  expect(code).toBe(0);
  expect(model.requests).toEqual([]);
  expect(claude.launches().flatMap(({ argv }) => argv)).not.toContain('auth');
  expect(telegram.calls(({ status }) => status === 409)).toEqual([]);
});

it('recover --invite lets a person in from a new Telegram account, and tells the old one', async () => {
  const { id } = await client().post('/v1/users', { name: 'Bà ngoại' });
  const old = await joinTelegram(telegram, client(), id);
  const [unknown, { stdout }] = await Promise.all([
    hango(['recover', 'nobody']),
    hango(['recover', 'ba ngoai', '--invite']),
  ]);
  expect(unknown).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining(`${id}  Bà ngoại`) });
  const told = () => telegram.calls(SEND).find(({ params }) => JSON.stringify(params).includes('made on the server'));
  expect(Number((await telegram.until(told)).params.chat_id)).toBe(old.id);
  const welcome = await telegram.person().ask(`/start ${new URL(stdout).searchParams.get('start')}`);
  expect(JSON.stringify(welcome)).toContain('Bà ngoại');
});

it("recover replaces the first admin's key while hango is stopped, audits it and tells them", async () => {
  const lost = client();
  await server.stop();
  const { stdout } = await hango(['recover']);
  expect(stdout).toBe(`${saved().HANGO_KEY}\n`);
  server = await startServer({ ...env, HANGO_CLAUDE_CLI_SERVE: 'false' }, folder);
  expect((await lost.request('GET', '/v1/me')).status).toBe(401);
  expect((await client().get('/v1/audit')).data).toContainEqual(
    expect.objectContaining({ action: 'key_issued_on_host', target: saved().HANGO_CLAUDE_CLI_OWNER_USER_ID }),
  );
  expect((await client().get('/v1/notifications')).data).toMatchObject([{ text: expect.stringContaining('new key') }]);
});
