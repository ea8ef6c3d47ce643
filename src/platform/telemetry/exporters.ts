// The SDK takes about 26 MB of memory, so this file is imported only when an exporter is set.

import type { Agent } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { context, DiagLogLevel, diag, metrics, trace } from '@opentelemetry/api';
import { OTLPMetricExporter as JsonMetricExporter } from '@opentelemetry/exporter-metrics-otlp-http';
import { OTLPMetricExporter as ProtobufMetricExporter } from '@opentelemetry/exporter-metrics-otlp-proto';
import { OTLPTraceExporter as JsonTraceExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { OTLPTraceExporter as ProtobufTraceExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import { core, NodeSDK, resources, metrics as sdkMetrics, tracing } from '@opentelemetry/sdk-node';
import type { Environment } from '../config/config.ts';
import { httpClient } from '../http/client.ts';
import { version } from '../package.ts';
import { langfuseEndpoint, type OtlpSignal, otlpEndpoint, otlpTls, type TelemetryConfig } from './endpoints.ts';
import type { Log } from './log.ts';
import { bindMetrics } from './metrics.ts';
import { idGenerator } from './span.ts';

const TRACE_EXPORTERS = { 'http/json': JsonTraceExporter, 'http/protobuf': ProtobufTraceExporter };
const METRIC_EXPORTERS = { 'http/json': JsonMetricExporter, 'http/protobuf': ProtobufMetricExporter };
/**
 * Spans beyond the queue's size are dropped, so that a collector that is down costs no more memory. A batch stays
 * under Langfuse's limit on a request, even when its spans are full of content.
 */
const BATCHING = { maxQueueSize: 4096, maxExportBatchSize: 100, scheduledDelayMillis: 1000 };
/** The `OTEL_*` variables that the SDK may see. `OTEL_LOG_LEVEL` would make it print what it sends, content included. */
const SDK_SETTING = /^OTEL_(?!LOG_LEVEL$|NODE_)/;
const FLUSH_TIMEOUT_MS = 3000;
const WARN_EVERY_MS = 60_000;

/** Starts the exports that `config` asks for. Returns a function that flushes and stops them, within a bounded time. */
export function startExporters(config: TelemetryConfig, env: Environment, log: Log): () => Promise<void> {
  logExportFailures(log);
  const spanExporters: tracing.SpanExporter[] = [];
  const metricReaders: sdkMetrics.MetricReader[] = [];

  // An exporter reads `process.env` when it is made. Langfuse's is made while no `OTEL_*` variable is set, or Langfuse
  // would be sent the collector's headers, which hold its credentials.
  for (const name of Object.keys(process.env)) if (name.startsWith('OTEL_')) delete process.env[name];
  if (config.langfuse) {
    const { url, headers } = langfuseEndpoint(config.langfuse);
    const httpAgentOptions = (): Promise<Agent> => httpClient(env).newAgent(url);
    // JSON takes about half the processor time of protobuf to encode.
    spanExporters.push(new JsonTraceExporter({ url: url.href, headers, httpAgentOptions }));
  }
  for (const [name, value] of Object.entries(env)) if (SDK_SETTING.test(name) && value) process.env[name] = value;
  if (config.otlpTraces) spanExporters.push(new TRACE_EXPORTERS[config.otlpTraces](collectorOptions(env, 'TRACES')));
  if (config.otlpMetrics) {
    const exporter = new METRIC_EXPORTERS[config.otlpMetrics](collectorOptions(env, 'METRICS'));
    const exportIntervalMillis = config.metricIntervalMs;
    metricReaders.push(new sdkMetrics.PeriodicExportingMetricReader({ exporter, exportIntervalMillis }));
  }
  const spanProcessors = spanExporters.map((exporter) => new tracing.BatchSpanProcessor(exporter, BATCHING));

  new NodeSDK({
    resource: resources.resourceFromAttributes({ 'service.name': 'hango', 'service.version': version }),
    // The default detectors would add the host's name, the account's name and the command line.
    resourceDetectors: [resources.envDetector],
    idGenerator,
    // Each list is given even when it is empty, or the SDK would export that signal to localhost:4318.
    spanProcessors,
    metricReaders,
    logRecordProcessors: [],
    // Outgoing requests carry no trace headers.
    textMapPropagator: null,
  }).start();
  // Spans are given their parents explicitly. The SDK's context manager would add a hook to every promise.
  context.disable();
  bindMetrics();

  return async () => {
    // The SDK's own `shutdown` returns at the first destination that fails, before the others have been flushed.
    const flushed = Promise.allSettled([...spanProcessors, ...metricReaders].map((part) => part.shutdown()));
    await Promise.race([flushed, sleep(FLUSH_TIMEOUT_MS, null, { ref: false })]);
    // The providers are global. This lets another app in the same process register its own.
    trace.disable();
    metrics.disable();
  };
}

/** The agent comes from hango's HTTP client, so that exports go through the proxy. */
function collectorOptions(env: Environment, signal: OtlpSignal): ConstructorParameters<typeof JsonTraceExporter>[0] {
  const { url } = otlpEndpoint(env, signal);
  return { url: url.href, httpAgentOptions: () => httpClient(env).newAgent(url, otlpTls(env, signal)) };
}

/** Warns at most once a minute, with only the HTTP status or error code: the rest of an error can quote a request. */
function logExportFailures(log: Log): void {
  let quietUntil = 0;
  function warn(error: unknown): void {
    if (Date.now() < quietUntil) return;
    quietUntil = Date.now() + WARN_EVERY_MS;
    // An exporter's error has the HTTP status as its `code`.
    const code = (error as { code?: string | number } | undefined)?.code?.toString();
    log.warn({ code }, 'telemetry could not be exported; check the LANGFUSE_* and OTEL_* settings');
  }
  core.setGlobalErrorHandler(warn);
  // Some failures, such as a metrics export that timed out, go only to the SDK's diagnostic logger.
  const ignore = (): void => {};
  diag.setLogger({ error: warn, warn: ignore, info: ignore, debug: ignore, verbose: ignore }, DiagLogLevel.ERROR);
}
