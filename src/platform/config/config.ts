import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { z } from 'zod';
import { invalidSettings } from '../errors.ts';
import { isRoot } from '../paths.ts';
import { checkNearMisses } from './near-misses.ts';
import * as value from './values.ts';

export type Environment = value.Environment;

const otlpProtocol = value.oneOf(['http/protobuf', 'http/json']);
const otlpExporter = value.oneOf(['otlp', 'none']).default('otlp');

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

  HANGO_FILE_QUOTA_MB: value.count.default(2000),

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

  HANGO_TRACE_CONTENT: value.oneOf(['none', 'owner', 'all']).default('owner'),
  LANGFUSE_PUBLIC_KEY: value.key.optional(),
  LANGFUSE_SECRET_KEY: value.key.optional(),
  LANGFUSE_BASE_URL: value.httpUrl.optional(),
  // The name in older Langfuse guides. Ignoring it would send a self-hoster's traces to the cloud.
  LANGFUSE_HOST: value.httpUrl.default('https://cloud.langfuse.com'),
  OTEL_SDK_DISABLED: value.flag.default(false),
  OTEL_TRACES_EXPORTER: otlpExporter,
  OTEL_METRICS_EXPORTER: otlpExporter,
  OTEL_EXPORTER_OTLP_ENDPOINT: value.httpUrl.optional(),
  OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: value.httpUrl.optional(),
  OTEL_EXPORTER_OTLP_METRICS_ENDPOINT: value.httpUrl.optional(),
  OTEL_EXPORTER_OTLP_PROTOCOL: otlpProtocol.default('http/protobuf'),
  OTEL_EXPORTER_OTLP_TRACES_PROTOCOL: otlpProtocol.optional(),
  OTEL_EXPORTER_OTLP_METRICS_PROTOCOL: otlpProtocol.optional(),
  OTEL_METRIC_EXPORT_INTERVAL: value.count.default(60_000),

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

export const SETTING_NAMES: string[] = Object.keys(settings.shape);

type Settings = z.output<typeof settings>;

/** A server that speaks OpenAI's API. One on the household's own computer needs no key. */
interface OpenAiEndpoint {
  baseUrl: string;
  apiKey: string | undefined;
}

export type Transcriber = OpenAiEndpoint & { model: string };

/** `HOME` and `XDG_DATA_HOME` are not hango's own settings, but they decide the default data folder. */
const variables = settings.extend({ HOME: z.string().optional(), XDG_DATA_HOME: z.string().optional() });

/** The settings, grouped by what uses them. */
const grouped = variables.transform((set) => {
  checkCombinations(set);
  const dataDir = value.path(set.HANGO_DATA_DIR ?? defaultDataDir(set.HOME, set.XDG_DATA_HOME));
  const openai: OpenAiEndpoint | undefined =
    set.OPENAI_API_KEY || set.OPENAI_BASE_URL
      ? { baseUrl: set.OPENAI_BASE_URL ?? 'https://api.openai.com/v1', apiKey: set.OPENAI_API_KEY }
      : undefined;
  const { LANGFUSE_PUBLIC_KEY: publicKey, LANGFUSE_SECRET_KEY: secretKey } = set;
  const langfuseUrl = set.LANGFUSE_BASE_URL ?? set.LANGFUSE_HOST;
  return {
    listen: set.HANGO_ADDR,
    /** Where people's browsers find the console. */
    publicUrl: set.HANGO_PUBLIC_URL ?? localUrl(set.HANGO_ADDR),
    /** Limits for each person, on one node. */
    http: { maxStreams: set.HANGO_MAX_STREAMS, requestsPerMinute: set.HANGO_MAX_REQUESTS_PER_MINUTE },
    /** How subcommands reach the HTTP API. */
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
    /** For each person and each group. */
    fileQuotaBytes: set.HANGO_FILE_QUOTA_MB * 1_000_000,
    runs: {
      maxConcurrent: set.HANGO_MAX_CONCURRENT,
      /** For each person. */
      maxQueued: set.HANGO_MAX_QUEUED,
      maxIterations: set.HANGO_MAX_ITERATIONS,
      deadlineMs: set.HANGO_RUN_DEADLINE,
      /** How long a model or the CLI may say nothing before the turn is given up. */
      silenceMs: set.HANGO_SILENCE_TIMEOUT,
      questionMs: set.HANGO_QUESTION_TIMEOUT,
      /** The size of a prompt at which the loop summarises its history. */
      compactTokens: set.HANGO_COMPACT_TOKENS,
      drainMs: set.HANGO_DRAIN_TIMEOUT,
    },
    mcpFile: set.HANGO_MCP_FILE,
    telegram: { token: set.HANGO_TELEGRAM_TOKEN, apiRoot: set.HANGO_TELEGRAM_API_ROOT },
    /** Each allowed host is `hostname:port`, spelled as `URL` does. */
    web: { searxngUrl: set.HANGO_SEARXNG_URL, allowedHosts: set.HANGO_WEB_FETCH_ALLOW },
    telemetry: {
      langfuse:
        publicKey && secretKey && !set.OTEL_SDK_DISABLED ? { baseUrl: langfuseUrl, publicKey, secretKey } : undefined,
      otlpTraces: collectorProtocol(set, 'TRACES'),
      otlpMetrics: collectorProtocol(set, 'METRICS'),
      metricIntervalMs: set.OTEL_METRIC_EXPORT_INTERVAL,
      /** Whose messages and tool content traces may hold. */
      content: set.HANGO_TRACE_CONTENT,
    },
    /** The one person who may use the subscription; null while it is off. */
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
});

/** `env` is where the settings came from. Child processes get an allow-listed part of it. */
export type Config = z.output<typeof grouped> & { env: Environment };

/** Throws `invalid_settings` naming every wrong setting. */
export function parseConfig(env: Environment): Config {
  checkNearMisses(env, SETTING_NAMES);
  const given = Object.entries(env).map(([name, text]) => [name, text?.trim() || undefined]);
  const parsed = grouped.safeParse(Object.fromEntries(given));
  if (parsed.success) return { ...parsed.data, env };
  throw invalidSettings(...parsed.error.issues.map((issue) => `${String(issue.path[0])} ${issue.message}.`));
}

/** Throws for a setting that needs another. */
function checkCombinations(set: Settings): void {
  if (set.HANGO_CLAUDE_CLI_ENABLED && !set.HANGO_CLAUDE_CLI_OWNER_USER_ID)
    throw invalidSettings(
      'HANGO_CLAUDE_CLI_OWNER_USER_ID is required when HANGO_CLAUDE_CLI_ENABLED is true: set it to your id from GET /v1/me, or before the first start to any new UUID.',
    );
  if (Boolean(set.LANGFUSE_PUBLIC_KEY) !== Boolean(set.LANGFUSE_SECRET_KEY))
    throw invalidSettings('LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY go together: set both, or neither.');
  if (set.HANGO_TRANSCRIBE_API_KEY && !set.HANGO_TRANSCRIBE_BASE_URL)
    throw invalidSettings(
      'HANGO_TRANSCRIBE_BASE_URL is required with HANGO_TRANSCRIBE_API_KEY: set it to the service that the key is for, such as https://api.openai.com/v1.',
    );
}

/** Transcription falls back on the `openai` provider. That provider's key is sent to no other server than its own. */
function transcriberOf(set: Settings, openai: OpenAiEndpoint | undefined): Transcriber | undefined {
  const { HANGO_TRANSCRIBE_BASE_URL: baseUrl, HANGO_TRANSCRIBE_API_KEY: apiKey, HANGO_TRANSCRIBE_MODEL: model } = set;
  if (!baseUrl) return openai && { ...openai, model };
  return { baseUrl, model, apiKey: apiKey ?? (baseUrl === openai?.baseUrl ? openai.apiKey : undefined) };
}

/** The protocol in which `signal` goes to an OTLP collector, or undefined if it goes to none. */
function collectorProtocol(set: Settings, signal: 'TRACES' | 'METRICS'): z.output<typeof otlpProtocol> | undefined {
  const endpoint = set[`OTEL_EXPORTER_OTLP_${signal}_ENDPOINT`] ?? set.OTEL_EXPORTER_OTLP_ENDPOINT;
  if (set.OTEL_SDK_DISABLED || !endpoint || set[`OTEL_${signal}_EXPORTER`] === 'none') return undefined;
  return set[`OTEL_EXPORTER_OTLP_${signal}_PROTOCOL`] ?? set.OTEL_EXPORTER_OTLP_PROTOCOL;
}

/** A server that listens on every address is reached on loopback. */
function localUrl({ host, port }: value.HostPort): string {
  const reachable = { '0.0.0.0': '127.0.0.1', '::': '::1' }[host] ?? host;
  return `http://${reachable.includes(':') ? `[${reachable}]` : reachable}:${port}`;
}

function defaultDataDir(home: string = homedir(), xdgDataHome?: string): string {
  if (isRoot()) return '/var/lib/hango';
  if (process.platform === 'darwin') return join(home, 'Library', 'Application Support', 'hango');
  return resolve(xdgDataHome ?? join(home, '.local', 'share'), 'hango');
}
