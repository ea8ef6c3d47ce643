import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, expect, test } from 'vitest';
import { parseConfig, settings } from '../../../src/platform/config/config.ts';
import { checkNames, loadEnvironment } from '../../../src/platform/config/env-file.ts';
import { scratchDir } from '../../support/postgres.ts';
import { runHango, stopAll } from '../../support/server-process.ts';

type Variables = Record<string, string>;
const SECRET = 'hunter2';
const NOWHERE = 'http://127.0.0.1:1';
const OPENAI = { OPENAI_API_KEY: 'dummy' };
const ANTHROPIC = { ANTHROPIC_API_KEY: 'dummy' };
const LANGFUSE = { LANGFUSE_PUBLIC_KEY: 'dummy', LANGFUSE_SECRET_KEY: 'dummy' };
const TELEGRAM = { HANGO_TELEGRAM_TOKEN: '1:dummy' };
const folder = scratchDir();

afterAll(stopAll);

function write(file: Variables): void {
  const lines = Object.entries(file).map(([name, value]) => `${name}=${value}\n`);
  writeFileSync(join(folder, '.env'), lines.join(''), { mode: 0o600 });
}

/** What a command does with these settings: the error that stops it, or the warnings that it prints. */
function outcome(file: Variables, env: Variables): { stop?: string; warnings?: string[] } {
  write(file);
  try {
    parseConfig(loadEnvironment(folder, env));
    return { warnings: checkNames(folder, env) };
  } catch (error) {
    return { stop: (error as Error).message };
  }
}

const everywhere = (given: Variables, rest: Variables = {}) => [
  outcome({ ...given, ...rest }, {}),
  outcome(rest, given),
  outcome(given, rest),
];
const naming = (name: string, setting: string) =>
  expect.stringMatching(new RegExp(`^(?!.*${SECRET}).*\\b${name} is not a setting\\. Did you mean ${setting}\\?`, 's'));

test.each([
  ['OPENAI_API_BASE', 'OPENAI_BASE_URL', OPENAI],
  ['OPENAI_API_BASE_URL', 'OPENAI_BASE_URL', OPENAI],
  ['OPENAI_API_HOST', 'OPENAI_BASE_URL', OPENAI],
  ['OPENAI_ENDPOINT', 'OPENAI_BASE_URL', OPENAI],
  ['OPENAI_BASEURL', 'OPENAI_BASE_URL', OPENAI],
  ['OPEN_AI_API_BASE', 'OPENAI_BASE_URL', OPENAI],
  ['OPENAI_URL_BASE', 'OPENAI_BASE_URL', OPENAI],
  ['OPENAI_API_BSAE', 'OPENAI_BASE_URL', OPENAI],
  ['openai_base_url', 'OPENAI_BASE_URL', OPENAI],
  ['HANGO_OPENAI_API_BASE', 'OPENAI_BASE_URL', OPENAI],
  ['ANTHROPIC_API_URL', 'ANTHROPIC_BASE_URL', ANTHROPIC],
  ['ANTROPIC_BASE_URL', 'ANTHROPIC_BASE_URL', ANTHROPIC],
  ['CLAUDE_BASE_URL', 'ANTHROPIC_BASE_URL', ANTHROPIC],
  ['SEARXNG_BASE_URL', 'HANGO_SEARXNG_URL', ANTHROPIC],
  ['LANGFUSE_BASEURL', 'LANGFUSE_BASE_URL', LANGFUSE],
  ['LANGFUSE_URL', 'LANGFUSE_BASE_URL', LANGFUSE],
  ['TRACE_CONTENT', 'HANGO_TRACE_CONTENT', LANGFUSE],
  ['OTEL_SDK_DISABLE', 'OTEL_SDK_DISABLED', LANGFUSE],
  ['OTEL_EXPORTER_OTLP_TRACE_ENDPOINT', 'OTEL_EXPORTER_OTLP_TRACES_ENDPOINT', { OTEL_EXPORTER_OTLP_ENDPOINT: NOWHERE }],
  ['TELEGRAM_API_URL', 'HANGO_TELEGRAM_API_ROOT', TELEGRAM],
  ['TRANSCRIBE_BASE_URL', 'HANGO_TRANSCRIBE_BASE_URL', OPENAI],
  ['WHISPER_API_URL', 'HANGO_TRANSCRIBE_BASE_URL', OPENAI],
  ['DATABSE_URL', 'DATABASE_URL', {}],
  ['DATABASE_ULR', 'DATABASE_URL', {}],
  ['DATABASE_URI', 'DATABASE_URL', {}],
  ['POSTGRES_URL', 'DATABASE_URL', {}],
  ['DB_URL', 'DATABASE_URL', {}],
  ['Database_Url', 'DATABASE_URL', {}],
  ['HANGO_DATABASE_URL', 'DATABASE_URL', {}],
  ['HNAGO_DATA_DIR', 'HANGO_DATA_DIR', {}],
])('%s stops a start that would use the default of %s', (name, setting, rest) => {
  expect(everywhere({ [name]: SECRET }, rest)).toEqual(Array(3).fill({ stop: naming(name, setting) }));
});

test.each([
  ['TELEGRAM_BOT_TOKEN', 'HANGO_TELEGRAM_TOKEN', {}],
  ['TELEGRAM_TOKEN', 'HANGO_TELEGRAM_TOKEN', {}],
  ['ANTHROPIC_AUTH_TOKEN', 'ANTHROPIC_API_KEY', {}],
  ['CLAUDE_API_KEY', 'ANTHROPIC_API_KEY', {}],
  ['OPENAI_KEY', 'OPENAI_API_KEY', {}],
  ['LANGFUSE_PRIVATE_KEY', 'LANGFUSE_SECRET_KEY', {}],
  ['OTLP_ENDPOINT', 'OTEL_EXPORTER_OTLP_ENDPOINT', {}],
  ['OTEL_EXPORTER_OTLP_HEADER', 'OTEL_EXPORTER_OTLP_HEADERS', {}],
  ['MONTHLY_BUDGET_USD', 'HANGO_MONTHLY_BUDGET_USD', {}],
  ['OPENAI_API_BASE', 'OPENAI_BASE_URL', {}],
  ['OPENAI_API_BASE', 'OPENAI_BASE_URL', { ...OPENAI, OPENAI_BASE_URL: NOWHERE }],
  ['LANGFUSE_BASEURL', 'LANGFUSE_BASE_URL', { ...LANGFUSE, LANGFUSE_HOST: NOWHERE }],
])('%s is only named when no data would go astray for want of %s', (name, setting, rest) => {
  expect(everywhere({ [name]: SECRET }, rest)).toEqual(Array(3).fill({ warnings: [naming(name, setting)] }));
});

test.each([
  ['DATA_DIR', 'HANGO_DATA_DIR', 'stop'],
  ['PGHOST', 'DATABASE_URL', 'stop'],
  ['OLLAMA_BASE_URL', 'OPENAI_BASE_URL', 'stop'],
  ['PROXY_URL', 'HTTPS_PROXY', 'warnings'],
  ['PORT', 'HANGO_ADDR', 'warnings'],
  ['LOG_LEVEL', 'HANGO_LOG_LEVEL', 'warnings'],
])('%s, which many programs read, counts only in .env', (name, setting, kind) => {
  const named = naming(name, setting);
  expect(outcome({ [name]: SECRET }, OPENAI)).toEqual(kind === 'stop' ? { stop: named } : { warnings: [named] });
  expect(outcome({}, { [name]: SECRET, ...OPENAI })).toEqual({ warnings: [] });
});

test('the variables of a shell, a CI job, a container and other tools pass in silence', () => {
  const names = `PATH HOME HOST HOSTNAME USER URL KEY ADDR PORT PWD LANG LANGUAGE TERM SHELL CI NODE_ENV DEBUG API_KEY TOKEN
    BASE_URL API_URL PUBLIC_URL ADMIN_KEY MAX_CONCURRENT XDG_DATA_DIRS GITHUB_API_URL GITHUB_TOKEN CI_SERVER_URL DOCKER_HOST
    KUBERNETES_SERVICE_HOST HANGO_SERVICE_HOST HANGO_SERVICE_PORT_HTTP HANGO_PORT_8080_TCP_ADDR HANGO_DB_SERVICE_PORT
    POSTGRES_SERVICE_HOST POSTGRES_PASSWORD POSTGRES_USER POSTGRES_DB POSTGRES_HOST PGHOST PGUSER PGDATA PGDATABASE PGROOT
    DB_HOST DB_USER DATABASE_SSL DATABASE_USER DATABASE_DIR DATABASE_NAME TEST_DATABASE_URL REDIS_URL LANGFUSE_PORT
    LANGFUSE_RELEASE LANGFUSE_SERVICE_HOST SEARXNG_PORT SEARXNG_SECRET OPENAI_ORG_ID OPENAI_MODEL OPENAI_API_TYPE OPENAI_LOG
    OPENAI_API_VERSION OPENAI_ADMIN_KEY OPENAPI_URL OPENROUTER_API_KEY ANTHROPIC_MODEL ANTHROPIC_BEDROCK_BASE_URL CLAUDECODE
    CLAUDE_CONFIG_DIR CLAUDE_CODE_OAUTH_TOKEN OLLAMA_HOST TELEGRAM_CHAT_ID TELEGRAM_API_ID TELEGRAM_API_HASH HANGOUT_URL
    OTEL_SERVICE_NAME OTEL_LOGS_EXPORTER OTEL_TRACES_SAMPLER OTEL_METRIC_EXPORT_TIMEOUT OTEL_EXPORTER_OTLP_TIMEOUT
    OTEL_EXPORTER_OTLP_LOGS_ENDPOINT OTEL_EXPORTER_OTLP_LOGS_PROTOCOL OTEL_EXPORTER_OTLP_HEADERS MONGO_URL MANGO_URL TANGO_KEY
    OTEL_EXPORTER_OTLP_TRACES_HEADERS HTTPS_PROXY https_proxy no_proxy FTP_PROXY GOPROXY npm_config_database_url npm_package_name _`;
  const env = {
    ...Object.fromEntries(names.split(/\s+/).map((name) => [name, 'x'])),
    HANGO_PORT: 'tcp://10.0.0.1:8080',
    DB_URL: 'mysql://localhost/shop',
  };
  expect(outcome({ ...OPENAI, ...ANTHROPIC, ...LANGFUSE, ...TELEGRAM }, env)).toEqual({ warnings: [] });
});

test('a near miss that is blank, or says what hango does anyway, passes in silence', () => {
  for (const given of [
    { OPENAI_API_BASE: '' },
    { OPENAI_API_BASE: 'https://api.openai.com/v1/' },
    { OPENAI_API_BASE: NOWHERE, OPENAI_BASE_URL: NOWHERE },
  ] as Variables[])
    expect(everywhere(given, OPENAI)).toEqual(Array(3).fill({ warnings: [] }));
});

test('one slip of the finger in the name of any setting is named', () => {
  const names = Object.keys(settings.shape);
  const slips = [
    (name: string, at: number) => name.slice(0, at) + name.slice(at + 1),
    (name: string, at: number) => name.slice(0, at + 1) + name.slice(at),
    (name: string, at: number) => `${name.slice(0, at)}Q${name.slice(at + 1)}`,
    (name: string, at: number) => name.slice(0, at) + name.charAt(at + 1) + name[at] + name.slice(at + 2),
  ];
  fc.assert(
    fc.property(fc.constantFrom(...names), fc.constantFrom(...slips), fc.nat(), (name, slip, at) => {
      const typed = slip(name, at % name.length);
      fc.pre(typed !== name);
      expect(JSON.stringify(outcome({ [typed]: SECRET }, {}))).toContain(`${typed} is not a setting`);
    }),
    { seed: 1, numRuns: 150 },
  );
});

test('every command stops or warns on standard error, and doctor reports it', async () => {
  const dataDir = join(folder, 'data');
  const env = {
    HOME: folder,
    HANGO_DATA_DIR: dataDir,
    HANGO_URL: NOWHERE,
    HANGO_KEY: 'dummy',
    HANGO_ADDR: '127.0.0.1:0',
  };
  const run = (...commands: string[]) => Promise.all(commands.map((line) => runHango(line.split(' '), env, folder)));
  const settingsCheck = (stdout: string) => JSON.parse(stdout).checks[0];

  write({ DATABSE_URL: SECRET });
  const [doctor, ...stopped] = await run('doctor --json', 'backup', 'init --yes', 'usage', 'serve');
  const stop = naming('DATABSE_URL', 'DATABASE_URL');
  expect(stopped).toMatchObject(Array(4).fill({ code: 1, stdout: '', stderr: stop }));
  expect(settingsCheck(doctor.stdout)).toMatchObject({ status: 'failed', message: stop });
  expect(existsSync(dataDir)).toBe(false);

  write({ TELEGRAM_BOT_TOKEN: SECRET, OPENAI_BASE_URL: NOWHERE });
  const [warnedDoctor, warned] = await run('doctor --json', 'usage');
  const warning = naming('TELEGRAM_BOT_TOKEN', 'HANGO_TELEGRAM_TOKEN');
  expect(warned.stderr).toEqual(warning);
  expect(settingsCheck(warnedDoctor.stdout)).toMatchObject({ status: 'failed', message: warning });
});
