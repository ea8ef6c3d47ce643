import { codeOf, HangoError } from '../platform/errors.ts';
import { httpClient } from '../platform/http/client.ts';
import type { Repeater } from '../platform/jobs.ts';
import type { Config } from '../platform/config/config.ts';
import { exportsTraces } from '../platform/config/telemetry.ts';
import { Bus } from '../platform/db/bus.ts';
import { startCluster } from '../platform/postgres/cluster.ts';
import { type Database, isOutage, openDatabase } from '../platform/db/database.ts';
import { migrate } from '../platform/db/migrate.ts';
import { OUTAGE_ADVICE } from '../platform/db/outage.ts';
import type { Api } from '../core/api.ts';
import { buildApi } from '../http/server.ts';
import { startReminders } from '../features/reminders/firing.ts';
import type { Workshop } from '../core/runs/worker/attempt.ts';
import { contentRule } from '../core/runs/reports/content-rule.ts';
import { LiveRuns } from '../core/runs/stream/live.ts';
import { observeQueues } from '../core/runs/reports/run-telemetry.ts';
import { Scheduler } from '../core/runs/worker/scheduler.ts';
import type { Services } from '../core/runs/services.ts';
import type { Tool } from '../core/tools/tool.ts';
import type { ClaudeCli } from '../runtimes/claude-cli/engine.ts';
import { createLoopRuntime } from '../runtimes/loop/loop.ts';
import { createAnthropicProvider } from '../runtimes/loop/providers/anthropic.ts';
import { createOpenAiProvider } from '../runtimes/loop/providers/openai.ts';
import { Histories } from '../core/sessions/history.ts';
import type { Telegram } from '../telegram/telegram.ts';
import type { Log } from '../platform/telemetry/log.ts';
import { BUILTIN_TOOLS } from '../core/tools/builtin.ts';
import { ToolCatalog, type ToolServer } from '../core/tools/catalog.ts';
import { Prices } from '../core/usage/prices.ts';
import { repriceEstimates } from '../core/usage/records.ts';
import { startDailyBackup } from './daily-backup.ts';
import { measureDisk } from './disk.ts';
import { startDiskWarning } from './disk-warning.ts';
import { finishRestore } from './finish-restore.ts';
import { startHousekeeping } from './housekeeping.ts';
import { type Phase, readiness } from './readiness.ts';
import { type FirstStart, seed } from './seed.ts';

export interface App {
  url: string;
  services: Services;
  first: FirstStart | undefined;
  telegram: Telegram | undefined;
  /** Drains, then stops every part. */
  stop(): Promise<void>;
}

type Defer = (stop: () => Promise<unknown>) => void;

/** Builds and starts a node. Parts stop in the reverse of the order in which they start, also when a start fails. */
export async function startApp(config: Config, log: Log, tools: readonly Tool[] = BUILTIN_TOOLS): Promise<App> {
  const stops: (() => Promise<unknown>)[] = [];
  const defer: Defer = (stop) => stops.push(stop);
  let phase: Phase = 'starting';
  let endStart: (succeeded: boolean) => void = () => {};
  const started = new Promise<boolean>((resolve) => (endStart = resolve));
  const stop = async (): Promise<void> => {
    phase = 'draining';
    for (const part of stops.splice(0).reverse())
      await part().catch((err: unknown) => log.error({ err }, 'a part did not stop cleanly'));
  };
  try {
    defer(await startTelemetry(config, log));
    // Each of the two waits for another program.
    const [connected, checked] = await Promise.allSettled([connect(config, log, defer), loadClaudeCli(config, log)]);
    if (checked.status === 'rejected') throw checked.reason;
    const cli = checked.value;
    defer(async () => cli?.close());
    if (connected.status === 'rejected') throw connected.reason;
    const services = connected.value;
    observeQueues(services.db);
    const catalog = new ToolCatalog(tools, await loadMcpServers(services, defer));
    defer(startHousekeeping(services, cli));
    const workshop = await equip(services, catalog);
    const telegram = await loadTelegram(services);
    let diskWarning: Repeater | undefined;
    const api = await buildApi(services, {
      catalog,
      readiness: readiness(services, { phase: () => phase, telegram, checkDisk: () => diskWarning?.wake() }),
      started,
      inviteUrl: async (code) => telegram?.inviteUrl(code) ?? null,
    });
    const url = await listen(api, config);
    defer(() => api.close());
    // Last of all that can fail, so that the first key is made only by a start that goes on to show it.
    const first = await services.db.transaction(async (tx) => {
      const made = await seed(tx, config);
      services.contentLevel = await contentRule(tx, config);
      return made;
    });
    const { ownerId } = config.claudeCli;
    if (cli && ownerId) workshop.runtimes.claude_cli = cli.serve(services, ownerId);
    diskWarning = startDiskWarning(services);
    defer(diskWarning.stop);
    const scheduler = new Scheduler(services, workshop);
    telegram?.start();
    // Answers go on being sent while the scheduler drains, but no more messages are taken.
    defer(async () => telegram?.stop());
    defer(() => scheduler.drain());
    defer(startReminders(services).stop);
    defer(async () => telegram?.stopPolling());
    phase = 'ok';
    endStart(true);
    return { url, services, first, telegram, stop };
  } catch (error) {
    endStart(false);
    await stop();
    if (!isOutage(error)) throw error;
    throw new HangoError(
      'unavailable',
      `hango could not start (${error.message}). ${OUTAGE_ADVICE[error.reason]}`,
      503,
    );
  }
}

async function startTelemetry({ telemetry, env }: Config, log: Log): Promise<() => Promise<unknown>> {
  if (!exportsTraces(telemetry) && !telemetry.otlpMetrics) return async () => {};
  return (await import('../platform/telemetry/exporters.ts')).startExporters(telemetry, env, log);
}

async function connect(config: Config, log: Log, defer: Defer): Promise<Services & { db: Database }> {
  let url = config.databaseUrl;
  if (url === undefined) {
    const cluster = await startCluster(config.dataDir, config.env, log);
    defer(() => cluster.stop());
    ({ url } = cluster);
  }
  // In this order: `migrate` waits for a backup that is still being loaded, which `finishRestore` could not yet see.
  await migrate(url);
  await finishRestore(url, config, log);
  const db = openDatabase(url, log, () => !config.databaseUrl && measureDisk(config.dataDir)?.state === 'full');
  defer(() => db.close());
  const bus = new Bus(url, log);
  defer(() => bus.close());
  await bus.connect();
  const services = { config, db, bus, live: new LiveRuns(), log, contentLevel: () => 'none' as const };
  if (config.databaseUrl === undefined) defer(startDailyBackup(services, url));
  return services;
}

async function equip({ config, db }: Services, catalog: ToolCatalog): Promise<Workshop> {
  const prices = new Prices(config.prices);
  await repriceEstimates(db, prices);
  const runtimes = {
    main: createLoopRuntime(
      { anthropic: createAnthropicProvider(config), openai: createOpenAiProvider(config) },
      config.runs.compactTokens,
    ),
  };
  return { runtimes, openToolbox: catalog.open, histories: new Histories(db), prices };
}

async function loadClaudeCli(config: Config, log: Log): Promise<ClaudeCli | undefined> {
  if (!config.claudeCli.ownerId || !config.claudeCli.serve) return undefined;
  return (await import('../runtimes/claude-cli/engine.ts')).startClaudeCli(config, log);
}

async function loadMcpServers({ config, log }: Services, defer: Defer): Promise<ToolServer[]> {
  if (!config.mcpFile) return [];
  const servers = (await import('../features/mcp/server.ts')).startServers(config.mcpFile, log, httpClient(config.env));
  defer(() => Promise.all(servers.map((server) => server.stop())));
  return servers;
}

async function loadTelegram(services: Services & { db: Database }): Promise<Telegram | undefined> {
  const { token } = services.config.telegram;
  if (!token) return undefined;
  const edge = await import('../telegram/telegram.ts');
  return new edge.Telegram(services, token);
}

async function listen(api: Api, { listen: address }: Config): Promise<string> {
  try {
    return await api.listen(address);
  } catch (error) {
    const cause = codeOf(error) === 'EADDRINUSE' ? 'another program is using it' : codeOf(error);
    throw new HangoError(
      'invalid_settings',
      `Cannot listen on ${address.host}:${address.port}: ${cause}. Set HANGO_ADDR to a free address of this machine.`,
    );
  }
}
