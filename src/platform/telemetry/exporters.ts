import type { Agent } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { type DiagLogger, DiagLogLevel, diag, metrics, trace } from '@opentelemetry/api';
import { detectResources, envDetector, type Resource, resourceFromAttributes } from '@opentelemetry/resources';
import { BasicTracerProvider, BatchSpanProcessor, type SpanExporter } from '@opentelemetry/sdk-trace-base';
import type { Environment } from '../config/config.ts';
import { langfuseEndpoint, type OtlpProtocol, type TelemetryConfig } from '../config/telemetry.ts';
import { httpClient } from '../http/client.ts';
import { version } from '../package.ts';
import type { Log } from './log.ts';
import { bindMetrics } from './metrics.ts';
import { type OtlpSignal, otlpEndpoint, otlpTls } from './otlp.ts';
import { idGenerator } from './span.ts';

const FLUSH_MS = 3000;
const QUIET_MS = 60_000;
/** Beyond this many, spans are dropped: a collector that is down must not cost memory. */
const WAITING_SPANS = 4096;

interface Provider {
  shutdown(): Promise<void>;
}

/** What hango tells an exporter. The SDK takes the rest from the `OTEL_*` variables. */
interface ExporterOptions {
  url: string;
  headers?: Record<string, string>;
  httpAgentOptions: () => Promise<Agent>;
}

/** Starts what `config` asks for. Exports go on in the background; the returned stop flushes, within a bounded time. */
export async function startExporters(
  config: TelemetryConfig,
  env: Environment,
  log: Log,
): Promise<() => Promise<unknown>> {
  diag.setLogger(sparingLogger(log), DiagLogLevel.ERROR);
  // The SDK reads its settings from the process alone. Langfuse's exporter is made without them, or it would be
  // sent the headers, and so the credentials, of the other collector.
  for (const name of Object.keys(process.env)) if (name.startsWith('OTEL_')) delete process.env[name];
  // JSON takes about half the processor time of protobuf to encode.
  const exporters = config.langfuse ? [await spanExporter('http/json', toLangfuse(config.langfuse, env))] : [];
  for (const [name, value] of Object.entries(env)) if (name.startsWith('OTEL_') && value) process.env[name] = value;
  if (config.otlpTraces) exporters.push(await spanExporter(config.otlpTraces, toCollector('TRACES', env)));

  const resource = resourceFromAttributes({ 'service.name': 'hango', 'service.version': version }).merge(
    detectResources({ detectors: [envDetector] }),
  );
  const providers: Provider[] = [];
  if (exporters.length > 0) providers.push(startTraces(resource, exporters));
  if (config.otlpMetrics)
    providers.push(
      await startMetrics(resource, config.otlpMetrics, config.metricIntervalMs, toCollector('METRICS', env)),
    );
  return () =>
    Promise.race([
      Promise.allSettled(providers.map((provider) => provider.shutdown())),
      sleep(FLUSH_MS, null, { ref: false }),
    ]);
}

function toLangfuse(langfuse: NonNullable<TelemetryConfig['langfuse']>, env: Environment): ExporterOptions {
  const endpoint = langfuseEndpoint(langfuse);
  return { ...endpoint, httpAgentOptions: () => httpClient(env).newAgent(new URL(endpoint.url)) };
}

function toCollector(signal: OtlpSignal, env: Environment): ExporterOptions {
  const { url } = otlpEndpoint(env, signal);
  return { url: url.href, httpAgentOptions: () => httpClient(env).newAgent(url, otlpTls(env, signal)) };
}

async function spanExporter(protocol: OtlpProtocol, options: ExporterOptions): Promise<SpanExporter> {
  const { OTLPTraceExporter } = await (protocol === 'http/json'
    ? import('@opentelemetry/exporter-trace-otlp-http')
    : import('@opentelemetry/exporter-trace-otlp-proto'));
  return new OTLPTraceExporter(options);
}

function startTraces(resource: Resource, exporters: SpanExporter[]): Provider {
  // Batches stay small enough for Langfuse's limit on a request, even when full of content.
  const batching = { maxQueueSize: WAITING_SPANS, maxExportBatchSize: 100, scheduledDelayMillis: 1000 };
  const spanProcessors = exporters.map((exporter) => new BatchSpanProcessor(exporter, batching));
  const provider = new BasicTracerProvider({ resource, idGenerator, spanProcessors });
  trace.setGlobalTracerProvider(provider);
  return provider;
}

async function startMetrics(
  resource: Resource,
  protocol: OtlpProtocol,
  exportIntervalMillis: number,
  options: ExporterOptions,
): Promise<Provider> {
  const [{ MeterProvider, PeriodicExportingMetricReader }, { OTLPMetricExporter }] = await Promise.all([
    import('@opentelemetry/sdk-metrics'),
    protocol === 'http/json'
      ? import('@opentelemetry/exporter-metrics-otlp-http')
      : import('@opentelemetry/exporter-metrics-otlp-proto'),
  ]);
  const reader = new PeriodicExportingMetricReader({ exporter: new OTLPMetricExporter(options), exportIntervalMillis });
  const provider = new MeterProvider({ resource, readers: [reader] });
  metrics.setGlobalMeterProvider(provider);
  bindMetrics();
  return provider;
}

/** Says once a minute that exports fail, with only the status or code: the rest can quote a request. */
function sparingLogger(log: Log): DiagLogger {
  let quietUntil = 0;
  const ignore = (): void => {};
  function error(message: string): void {
    if (Date.now() < quietUntil) return;
    quietUntil = Date.now() + QUIET_MS;
    const [, code] = /"code":"?(\w+)/.exec(message) ?? [];
    log.warn({ code }, 'telemetry could not be exported; check the LANGFUSE_* and OTEL_* settings');
  }
  return { error, warn: ignore, info: ignore, debug: ignore, verbose: ignore };
}
