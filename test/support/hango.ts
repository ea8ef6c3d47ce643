import { randomUUID } from 'node:crypto';
import { type App, startApp } from '../../src/app/app.ts';
import { FEATURES } from '../../src/app/features.ts';
import type { Feature } from '../../src/core/feature.ts';
import type { Tool } from '../../src/core/tools/tool.ts';
import { parseConfig } from '../../src/platform/config/config.ts';
import { createLog } from '../../src/platform/telemetry/log.ts';
import { writeClaudeWrapper } from './claude-wrapper.ts';
import { createClient } from './client.ts';
import { createDatabase, query, scratchDir } from './postgres.ts';
import { startScriptedModel } from './scripted-model.ts';

export type Env = Record<string, string | undefined>;
export type Hango = Awaited<ReturnType<typeof startHango>>;

export const ADMIN_KEY = 'dummy-admin-key-0123456789';
export const MODEL_KEY = 'dummy-anthropic-key-0123456789';
export const MODELS = { anthropic: 'claude-sonnet-5-6', openai: 'gpt-test', claude_cli: 'sonnet' };

export interface HangoOptions {
  /** Settings on top of the defaults; undefined removes one. */
  env?: Env;
  /** Turns the subscription runtime on, with the admin as its owner. */
  cli?: boolean;
  /** Points the provider `openai` at the scripted model, priced like the Anthropic one. */
  openai?: boolean;
  /** Offered beside the built-in ones. */
  tools?: Tool[];
  features?: Feature[];
}

/** A new database, a scripted model, the pinned CLI pointed at it, and the clean environment that ties them together. */
export async function createWorld({ env, cli, openai }: HangoOptions = {}, template?: string) {
  const dir = scratchDir();
  const model = await startScriptedModel();
  const claude = writeClaudeWrapper(dir, model.url);
  const ownerId = randomUUID();
  const databaseUrl = await createDatabase('', template);
  const settings: Env = {
    PATH: process.env.PATH,
    HOME: claude.home,
    TMPDIR: process.env.TMPDIR,
    DATABASE_URL: databaseUrl,
    HANGO_ADDR: '127.0.0.1:0',
    HANGO_DATA_DIR: dir,
    HANGO_ADMIN_KEY: ADMIN_KEY,
    HANGO_DRAIN_TIMEOUT: '0',
    ANTHROPIC_API_KEY: MODEL_KEY,
    ANTHROPIC_BASE_URL: model.url,
    ...(openai && { OPENAI_BASE_URL: `${model.url}/v1`, HANGO_MODEL_PRICES: `${MODELS.openai}=2/10` }),
    HANGO_CLAUDE_CLI_ENABLED: String(Boolean(cli)),
    HANGO_CLAUDE_CLI_OWNER_USER_ID: ownerId,
    HANGO_CLAUDE_CLI_PATH: claude.path,
    ...env,
  };
  return { dir, model, claude, ownerId, env: settings, sql: (text: string) => query(databaseUrl, text) };
}

/** A whole hango in this process, on real sockets and PostgreSQL. */
export async function startHango(options: HangoOptions = {}) {
  const world = await createWorld(options, process.env.HANGO_TEST_TEMPLATE);
  const logs: Record<string, unknown>[] = [];
  const log = await createLog('debug', { write: (line) => logs.push(JSON.parse(line)) });
  /** One more node on the same database; the caller stops it. */
  const startNode = (env: Env = {}) =>
    startApp(parseConfig({ ...world.env, ...env }), log, [
      ...FEATURES,
      ...(options.features ?? []),
      { tools: () => options.tools ?? [] },
    ]);
  let app: App = await startNode();
  const url = () => app.url;
  const admin = createClient(url, ADMIN_KEY);

  return {
    ...world,
    logs,
    admin,
    url,
    app: () => app,
    startNode,
    /** The id of a new agent of the admin's. */
    async agent(provider: keyof typeof MODELS = 'anthropic', fields: object = {}): Promise<string> {
      return (await admin.post('/v1/agents', { name: 'test', provider, model: MODELS[provider], ...fields })).id;
    },
    /** A client for a new person, with their `id`. */
    async member(fields: object = {}) {
      const { id } = await admin.post('/v1/users', { name: 'Member', ...fields });
      return { ...createClient(url, (await admin.post(`/v1/users/${id}/keys`)).key), id: id as string };
    },
    /** Drains at once, which requeues what is running, and starts again. `env` holds for this start only. */
    async restart(env: Env = {}, meanwhile?: () => unknown): Promise<void> {
      await app.stop();
      await meanwhile?.();
      app = await startNode(env);
    },
    async stop(): Promise<void> {
      await app.stop();
      await world.model.close();
      const faults = logs.filter(({ level }) => Number(level) >= 50);
      if (faults.length > 0) throw new Error(`hango logged errors: ${JSON.stringify(faults, null, 2)}`);
    },
  };
}
