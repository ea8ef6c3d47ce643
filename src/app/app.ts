import { SUBSCRIPTION } from '../core/agents/agent.ts';
import type { Api } from '../core/api.ts';
import { withCoreCommands } from '../core/chat/commands/index.ts';
import type { Feature } from '../core/feature.ts';
import { contentRule } from '../core/runs/reports/content-rule.ts';
import { observeQueues } from '../core/runs/reports/run-telemetry.ts';
import type { LaneSetup } from '../core/runs/runtime.ts';
import { type Services, servicesOf } from '../core/runs/services.ts';
import { Scheduler } from '../core/runs/worker/scheduler.ts';
import { Histories } from '../core/sessions/history.ts';
import { CORE_TOOLS } from '../core/tools/builtin.ts';
import { ToolCatalog } from '../core/tools/catalog.ts';
import { closeLeftOpen } from '../core/tools/toolbox.ts';
import { Prices } from '../core/usage/prices.ts';
import { repriceEstimates } from '../core/usage/records.ts';
import { buildApi } from '../http/server.ts';
import type { Config } from '../platform/config/config.ts';
import { Bus } from '../platform/db/bus.ts';
import { type Database, isOutage, openDatabase } from '../platform/db/database.ts';
import { migrate } from '../platform/db/migrate.ts';
import { OUTAGE_ADVICE } from '../platform/db/outage.ts';
import { codeOf, HangoError } from '../platform/errors.ts';
import { type Job, type RunningJob, startJob } from '../platform/jobs.ts';
import { startCluster } from '../platform/postgres/cluster.ts';
import { exportsTraces } from '../platform/telemetry/endpoints.ts';
import type { Log } from '../platform/telemetry/log.ts';
import { startSubscription } from '../runtimes/claude-cli/index.ts';
import { createLoopRuntime } from '../runtimes/loop/loop.ts';
import { createAnthropicProvider } from '../runtimes/loop/providers/anthropic/anthropic.ts';
import { createOpenAiProvider } from '../runtimes/loop/providers/openai/openai.ts';
import type { Telegram } from '../telegram/telegram.ts';
import { dailyBackup } from './daily-backup.ts';
import { measureDisk, startDiskWarning } from './disk.ts';
import { FEATURES, hooksOf } from './features.ts';
import { finishRestore } from './finish-restore.ts';
import { housekeeping } from './housekeeping.ts';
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
export async function startApp(config: Config, log: Log, features: readonly Feature[] = FEATURES): Promise<App> {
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
    // One waits for PostgreSQL and the other for the CLI, so they run side by side.
    const [connected, checked] = await Promise.allSettled([
      connect(config, log, features, defer),
      startSubscription(config, log),
    ]);
    if (checked.status === 'rejected') throw checked.reason;
    const subscription = checked.value;
    defer(() => subscription.close());
    if (connected.status === 'rejected') throw connected.reason;
    const services = connected.value;
    const startJobs = (jobs: Job[]): void => {
      for (const job of jobs) defer(startJob(services, job).stop);
    };
    observeQueues(services.db);
    const catalog = await loadTools(services, features, defer);
    startJobs([...housekeeping(services), subscription.cleanUp(services)]);
    const prices = new Prices(config.prices);
    await repriceEstimates(services.db, prices);
    const telegram = await loadTelegram(services, features);
    let diskWarning: RunningJob | undefined;
    const api = await buildApi(services, {
      catalog,
      features,
      readiness: readiness(services, { phase: () => phase, telegram, checkDisk: () => diskWarning?.wake() }),
      started,
      inviteUrl: async (code) => telegram?.inviteUrl(code) ?? null,
    });
    const url = await listen(api, config);
    defer(() => api.close());
    // The first key is shown only once, so it is made after every other step that can fail.
    const first = await services.db.transaction(async (tx) => {
      const made = await seed(tx, config);
      services.contentLevel = await contentRule(tx, config);
      return made;
    });
    diskWarning = startDiskWarning(services);
    defer(diskWarning.stop);
    const scheduler = new Scheduler(services, {
      lanes: { main: mainLane(config), [SUBSCRIPTION]: subscription.serve(services) },
      tools: { open: (scope) => catalog.open(scope), closeLeftOpen },
      histories: new Histories(services.db),
      prices,
    });
    telegram?.start();
    // Answers go on being sent while the scheduler drains, but no more messages are taken.
    defer(async () => telegram?.stop());
    defer(() => scheduler.drain());
    startJobs(features.flatMap((feature) => feature.jobs?.(services) ?? []));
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

async function connect(
  config: Config,
  log: Log,
  features: readonly Feature[],
  defer: Defer,
): Promise<Services & { db: Database }> {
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
  const services = servicesOf({ config, db, bus, log, hooks: hooksOf(features) });
  if (config.databaseUrl === undefined) defer(startJob(services, dailyBackup(services, url)).stop);
  return services;
}

function mainLane(config: Config): LaneSetup {
  const providers = { anthropic: createAnthropicProvider(config), openai: createOpenAiProvider(config) };
  return { maxConcurrent: config.runs.maxConcurrent, runtime: createLoopRuntime(providers, config.runs.compactTokens) };
}

async function loadTools(services: Services, features: readonly Feature[], defer: Defer): Promise<ToolCatalog> {
  const servers = (await Promise.all(features.map(async (each) => each.startToolServers?.(services) ?? []))).flat();
  defer(() => Promise.all(servers.map((server) => server.stop())));
  return new ToolCatalog([...CORE_TOOLS, ...features.flatMap((feature) => feature.tools?.(services) ?? [])], servers);
}

async function loadTelegram(
  services: Services & { db: Database },
  features: readonly Feature[],
): Promise<Telegram | undefined> {
  const { token } = services.config.telegram;
  if (!token) return undefined;
  const commands = withCoreCommands(features.flatMap((feature) => feature.commands ?? []));
  return new (await import('../telegram/telegram.ts')).Telegram(services, token, commands);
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
