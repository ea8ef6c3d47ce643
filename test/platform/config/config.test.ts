import { homedir } from 'node:os';
import { expect, test } from 'vitest';
import { parseConfig, settings } from '../../../src/platform/config/config.ts';

const OWNER = '0b0e7a52-6c1d-4d0e-9a57-3f1f0c6a8e11';
const PATHS = ['HANGO_DATA_DIR', 'HANGO_CLAUDE_CLI_PATH', 'HANGO_CLAUDE_CLI_WORKDIR', 'HANGO_MCP_FILE'];
const names = Object.keys(settings.shape);

test('the defaults are private and bounded', () => {
  expect(parseConfig({})).toMatchObject({
    listen: { host: '127.0.0.1', port: 8080 },
    databaseUrl: undefined,
    monthlyBudgetUsd: 100,
    runs: { maxConcurrent: 32, maxIterations: 25, deadlineMs: 600_000 },
    ownerId: null,
    claudeCli: { bridge: { host: '127.0.0.1', port: 0 } },
  });
});

test('a blank value means the default', () => {
  const blank = Object.fromEntries(names.map((name) => [name, ' ']));
  expect(parseConfig(blank)).toEqual({ ...parseConfig({}), env: blank });
});

test('reads values as people write them', () => {
  const config = parseConfig({
    HANGO_ADDR: '[::1]:9000',
    HANGO_DATA_DIR: '~/hango',
    HANGO_LOG_LEVEL: 'WARN',
    HANGO_RUN_DEADLINE: '1.5 H',
    HANGO_DRAIN_TIMEOUT: '0',
    HANGO_MODEL_PRICES: 'small = 0/0, big=3/15/0.25,',
    ANTHROPIC_BASE_URL: 'http://127.0.0.1:1/',
    HANGO_CLAUDE_CLI_ENABLED: 'True',
    HANGO_CLAUDE_CLI_OWNER_USER_ID: OWNER.toUpperCase(),
  });
  expect(config).toMatchObject({
    listen: { host: '::1', port: 9000 },
    dataDir: `${homedir()}/hango`,
    logLevel: 'warn',
    runs: { deadlineMs: 5_400_000, drainMs: 0 },
    prices: { small: { input: 0, output: 0 }, big: { input: 3, output: 15, cacheRead: 0.25 } },
    anthropic: { baseUrl: 'http://127.0.0.1:1' },
    ownerId: OWNER,
  });
});

test.each(names.filter((name) => !PATHS.includes(name)))('a wrong %s is named with its remedy, unquoted', (name) => {
  const parse = () => parseConfig({ [name]: 'hunter2 and more words' });
  expect(parse).toThrow(new RegExp(`^${name} must .{10,}\\.$`));
  expect(parse).not.toThrow('hunter2');
});

test.each([
  ['HANGO_ADDR', '8080', 'HOST:PORT'],
  ['HANGO_ADDR', 'localhost:65536', 'HOST:PORT'],
  ['HANGO_ADMIN_KEY', 'short', 'at least 16'],
  ['HANGO_MAX_CONCURRENT', '0', 'from 1'],
  ['HANGO_MONTHLY_BUDGET_USD', '1,000', 'such as 100'],
  ['HANGO_RUN_DEADLINE', '600', 'such as 90s'],
  ['HANGO_RUN_DEADLINE', '0', 'longer than 0'],
  ['HANGO_RUN_DEADLINE', '30d', 'at most 24d'],
  ['HANGO_CLAUDE_CLI_BRIDGE_ADDR', '0.0.0.0:0', 'loopback'],
  ['HANGO_CLAUDE_CLI_ENABLED', 'true', 'HANGO_CLAUDE_CLI_OWNER_USER_ID is required'],
])('refuses %s=%s', (name, value, remedy) => {
  expect(() => parseConfig({ [name]: value })).toThrow(name);
  expect(() => parseConfig({ [name]: value })).toThrow(remedy);
});

test('names all wrong settings at once', () => {
  expect(() => parseConfig({ HANGO_ADDR: 'x', DATABASE_URL: 'x' })).toThrow(/^HANGO_ADDR .*\nDATABASE_URL /);
});
