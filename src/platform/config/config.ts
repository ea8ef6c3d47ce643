import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { z } from 'zod';
import { HangoError } from '../errors.ts';
import { findNearMisses } from './near-misses.ts';
import { type TelemetryConfig, telemetryConfig, telemetrySettings } from './telemetry.ts';
import * as value from './values.ts';

export type Environment = value.Environment;

/** Every setting. Each message completes the sentence "NAME …". */
export const settings = z.object({
  HANGO_ADDR: value.address.prefault('127.0.0.1:8080'),
  HANGO_PUBLIC_URL: value.httpUrl.optional(),
  HANGO_DATA_DIR: z.string().optional(),
  DATABASE_URL: value.databaseUrl.optional(),
  HANGO_ADMIN_KEY: value.key.min(16, 'must have at least 16 characters; leave it out to have one made').optional(),
  HANGO_URL: value.httpUrl
    .refine((url) => !/^[^/]*\/\/[^/]*@/.test(url), 'must hold no user or password; the key goes in HANGO_KEY')
    .optional(),
  HANGO_KEY: value.key.optional(),
  HANGO_LOG_LEVEL: value.oneOf(['debug', 'info', 'warn', 'error', 'silent']).default('info'),

  ANTHROPIC_API_KEY: value.key.optional(),
  ANTHROPIC_WORKSPACE_ID: value.key.optional(),
  ANTHROPIC_BASE_URL: value.httpUrl.default('https://api.anthropic.com'),
  OPENAI_API_KEY: value.key.optional(),
  OPENAI_BASE_URL: value.httpUrl.optional(),
  HANGO_MODEL_PRICES: value.prices.prefault(''),
  HANGO_MONTHLY_BUDGET_USD: value.dollars.default(100),

  HANGO_MAX_CONCURRENT: value.count.default(32),
  HANGO_MAX_QUEUED: value.count.default(1000),
  HANGO_MAX_STREAMS: value.count.default(2000),
  HANGO_MAX_REQUESTS_PER_MINUTE: value.count.default(60_000),
  HANGO_MAX_ITERATIONS: value.count.default(25),
  HANGO_RUN_DEADLINE: value.positiveDuration.prefault('10m'),
  HANGO_SILENCE_TIMEOUT: value.positiveDuration.prefault('3m'),
  HANGO_QUESTION_TIMEOUT: value.positiveDuration.prefault('24h'),
  HANGO_COMPACT_TOKENS: value.count.default(60_000),
  HANGO_DRAIN_TIMEOUT: value.duration.prefault('10s'),

  HANGO_MCP_FILE: z.string().transform(value.path).optional(),

  HANGO_TELEGRAM_TOKEN: z
    .string()
    .regex(/^\d+:[\w-]+$/, 'must look like 123456:ABC-DEF, as @BotFather gives it')
    .optional(),
  HANGO_TELEGRAM_API_ROOT: value.httpUrl.default('https://api.telegram.org'),
  HANGO_TRANSCRIBE_BASE_URL: value.httpUrl.optional(),
  HANGO_TRANSCRIBE_API_KEY: value.key.optional(),
  HANGO_TRANSCRIBE_MODEL: z
    .string()
    .regex(/^\S+$/, 'must be the name of a model, such as gpt-transcribe')
    .default('gpt-transcribe'),

  HANGO_SEARXNG_URL: value.httpUrl.optional(),
  HANGO_WEB_FETCH_ALLOW: value.hosts.prefault(''),

  ...telemetrySettings.shape,

  HANGO_CLAUDE_CLI_ENABLED: value.flag.default(false),
  HANGO_CLAUDE_CLI_OWNER_USER_ID: value.uuid.optional(),
  HANGO_CLAUDE_CLI_SERVE: value.flag.default(true),
  HANGO_CLAUDE_CLI_PATH: z.string().default('claude'),
  HANGO_CLAUDE_CLI_WORKDIR: z.string().optional(),
  HANGO_CLAUDE_CLI_BRIDGE_ADDR: value.loopbackAddress.prefault('127.0.0.1:0'),
  HANGO_CLAUDE_CLI_MAX_CONCURRENT: value.count.default(1),
  HANGO_CLAUDE_CLI_IDLE: value.duration.prefault('15m'),
  HANGO_CLAUDE_CLI_ON_MISSING_SESSION: value.oneOf(['rebuild', 'fail']).default('rebuild'),
});

export interface ClaudeCliConfig {
  serve: boolean;
  path: string;
  workDir: string;
  bridge: value.Address;
  maxConcurrent: number;
  idleMs: number;
  onMissingSession: 'rebuild' | 'fail';
}

export interface RunLimits {
  maxConcurrent: number;
  /** Per person. */
  maxQueued: number;
  maxIterations: number;
  deadlineMs: number;
  /** How long a model or the CLI may say nothing before the turn is given up. */
  silenceMs: number;
  questionMs: number;
  /** The size of a prompt at which the loop summarises its history. */
  compactTokens: number;
  drainMs: number;
}

/** A server that speaks OpenAI's API. One on the household's own computer needs no key. */
interface OpenAiEndpoint {
  baseUrl: string;
  apiKey: string | undefined;
}

export interface Transcriber extends OpenAiEndpoint {
  model: string;
}

export interface Config {
  /** Where the settings came from; child processes get an allow-listed part of it. */
  env: Environment;
  listen: value.Address;
  /** Where people's browsers find the console. */
  publicUrl: string;
  /** For each person, on one node. */
  http: { maxStreams: number; requestsPerMinute: number };
  /** How subcommands reach the HTTP API. */
  client: { url: string; key: string | undefined };
  dataDir: string;
  databaseUrl: string | undefined;
  firstAdmin: { id: string | undefined; key: string | undefined };
  logLevel: string;
  anthropic: { apiKey: string | undefined; baseUrl: string; workspaceId: string | undefined };
  /** Undefined when neither its key nor its URL is set. */
  openai: OpenAiEndpoint | undefined;
  transcribe: Transcriber | undefined;
  prices: Record<string, value.Price>;
  monthlyBudgetUsd: number;
  runs: RunLimits;
  mcpFile: string | undefined;
  telegram: { token: string | undefined; apiRoot: string };
  /** Each allowed host is `hostname:port`, spelled as `URL` does. */
  web: { searxngUrl: string | undefined; allowedHosts: string[] };
  telemetry: TelemetryConfig;
  /** The one person who may use the subscription; null while it is off. */
  ownerId: string | null;
  claudeCli: ClaudeCliConfig;
}

/**
 * Returns a warning for each variable that was probably meant as a setting, or throws `invalid_settings` if one of
 * them would misdirect data. `inFile` are the names that come from `.env`.
 */
export function checkNearMisses(env: Environment, inFile: string[] = []): string[] {
  const misses = findNearMisses(env, Object.keys(settings.shape), inFile);
  const messages = misses.map(({ message }) => message);
  if (misses.some(({ misdirects }) => misdirects)) throw invalid(messages);
  return messages;
}

/** Throws `invalid_settings` naming every wrong setting. Values are never quoted: they may be secrets. */
export function parseConfig(env: Environment): Config {
  checkNearMisses(env);
  const given = Object.entries(env).map(([name, text]) => [name, text?.trim() || undefined]);
  const parsed = settings.safeParse(Object.fromEntries(given));
  if (!parsed.success) throw invalid(parsed.error.issues.map((issue) => `${String(issue.path[0])} ${issue.message}.`));
  const set = parsed.data;
  if (set.HANGO_CLAUDE_CLI_ENABLED && !set.HANGO_CLAUDE_CLI_OWNER_USER_ID) {
    throw invalid([
      'HANGO_CLAUDE_CLI_OWNER_USER_ID is required when HANGO_CLAUDE_CLI_ENABLED is true: set it to your id from GET /v1/me, or before the first start to any new UUID.',
    ]);
  }
  const openai =
    set.OPENAI_API_KEY || set.OPENAI_BASE_URL
      ? { baseUrl: set.OPENAI_BASE_URL ?? 'https://api.openai.com/v1', apiKey: set.OPENAI_API_KEY }
      : undefined;
  if (Boolean(set.LANGFUSE_PUBLIC_KEY) !== Boolean(set.LANGFUSE_SECRET_KEY)) {
    throw invalid(['LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY go together: set both, or neither.']);
  }
  const dataDir = value.path(set.HANGO_DATA_DIR ?? defaultDataDir(env));
  return {
    env,
    listen: set.HANGO_ADDR,
    publicUrl: set.HANGO_PUBLIC_URL ?? localUrl(set.HANGO_ADDR),
    http: { maxStreams: set.HANGO_MAX_STREAMS, requestsPerMinute: set.HANGO_MAX_REQUESTS_PER_MINUTE },
    client: { url: set.HANGO_URL ?? localUrl(set.HANGO_ADDR), key: set.HANGO_KEY ?? set.HANGO_ADMIN_KEY },
    dataDir,
    databaseUrl: set.DATABASE_URL,
    firstAdmin: { id: set.HANGO_CLAUDE_CLI_OWNER_USER_ID, key: set.HANGO_ADMIN_KEY },
    logLevel: set.HANGO_LOG_LEVEL,
    anthropic: {
      apiKey: set.ANTHROPIC_API_KEY,
      baseUrl: set.ANTHROPIC_BASE_URL,
      workspaceId: set.ANTHROPIC_WORKSPACE_ID,
    },
    openai,
    transcribe: transcriberOf(set, openai),
    prices: set.HANGO_MODEL_PRICES,
    monthlyBudgetUsd: set.HANGO_MONTHLY_BUDGET_USD,
    runs: {
      maxConcurrent: set.HANGO_MAX_CONCURRENT,
      maxQueued: set.HANGO_MAX_QUEUED,
      maxIterations: set.HANGO_MAX_ITERATIONS,
      deadlineMs: set.HANGO_RUN_DEADLINE,
      silenceMs: set.HANGO_SILENCE_TIMEOUT,
      questionMs: set.HANGO_QUESTION_TIMEOUT,
      compactTokens: set.HANGO_COMPACT_TOKENS,
      drainMs: set.HANGO_DRAIN_TIMEOUT,
    },
    mcpFile: set.HANGO_MCP_FILE,
    telegram: { token: set.HANGO_TELEGRAM_TOKEN, apiRoot: set.HANGO_TELEGRAM_API_ROOT },
    web: { searxngUrl: set.HANGO_SEARXNG_URL, allowedHosts: set.HANGO_WEB_FETCH_ALLOW },
    telemetry: telemetryConfig(set),
    ownerId: (set.HANGO_CLAUDE_CLI_ENABLED && set.HANGO_CLAUDE_CLI_OWNER_USER_ID) || null,
    claudeCli: {
      serve: set.HANGO_CLAUDE_CLI_SERVE,
      path: set.HANGO_CLAUDE_CLI_PATH.includes('/') ? value.path(set.HANGO_CLAUDE_CLI_PATH) : set.HANGO_CLAUDE_CLI_PATH,
      workDir: value.path(set.HANGO_CLAUDE_CLI_WORKDIR ?? join(dataDir, 'claude-cli')),
      bridge: set.HANGO_CLAUDE_CLI_BRIDGE_ADDR,
      maxConcurrent: set.HANGO_CLAUDE_CLI_MAX_CONCURRENT,
      idleMs: set.HANGO_CLAUDE_CLI_IDLE,
      onMissingSession: set.HANGO_CLAUDE_CLI_ON_MISSING_SESSION,
    },
  };
}

/** A key goes only to the server that it was set for. */
function transcriberOf(set: z.infer<typeof settings>, openai: OpenAiEndpoint | undefined): Transcriber | undefined {
  const { HANGO_TRANSCRIBE_BASE_URL: baseUrl, HANGO_TRANSCRIBE_API_KEY: apiKey, HANGO_TRANSCRIBE_MODEL: model } = set;
  if (baseUrl) return { baseUrl, model, apiKey: apiKey ?? (baseUrl === openai?.baseUrl ? openai.apiKey : undefined) };
  if (!apiKey) return openai && { ...openai, model };
  throw invalid([
    'HANGO_TRANSCRIBE_BASE_URL is required with HANGO_TRANSCRIBE_API_KEY: set it to the service that the key is for, such as https://api.openai.com/v1.',
  ]);
}

/** A server that listens on every address is reached on loopback. */
function localUrl({ host, port }: value.Address): string {
  const reachable = { '0.0.0.0': '127.0.0.1', '::': '::1' }[host] ?? host;
  return `http://${reachable.includes(':') ? `[${reachable}]` : reachable}:${port}`;
}

function invalid(problems: string[]): HangoError {
  return new HangoError('invalid_settings', problems.join('\n'));
}

function defaultDataDir(env: Environment): string {
  if (process.getuid?.() === 0) return '/var/lib/hango';
  const home = env.HOME || homedir();
  if (process.platform === 'darwin') return join(home, 'Library', 'Application Support', 'hango');
  return resolve(env.XDG_DATA_HOME || join(home, '.local', 'share'), 'hango');
}
