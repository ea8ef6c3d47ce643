import { readFileSync } from 'node:fs';
import { z } from 'zod';
import { codeOf, HangoError } from '../errors.ts';
import type { Tls } from '../http/client.ts';
import type { Environment } from './values.ts';
import * as value from './values.ts';

export type OtlpProtocol = 'http/protobuf' | 'http/json';

interface Langfuse {
  baseUrl: string;
  publicKey: string;
  secretKey: string;
}

export interface TelemetryConfig {
  langfuse: Langfuse | undefined;
  /** Set when the standard OTLP settings ask for that signal. */
  otlpTraces: OtlpProtocol | undefined;
  otlpMetrics: OtlpProtocol | undefined;
  metricIntervalMs: number;
  /** Whose words traces may hold. */
  content: 'none' | 'owner' | 'all';
}

const protocol = value.oneOf<OtlpProtocol>(['http/protobuf', 'http/json']);
const exporter = value.oneOf(['otlp', 'none']).default('otlp');

export const telemetrySettings = z.object({
  HANGO_TRACE_CONTENT: value.oneOf(['none', 'owner', 'all']).default('owner'),
  LANGFUSE_PUBLIC_KEY: value.key.optional(),
  LANGFUSE_SECRET_KEY: value.key.optional(),
  LANGFUSE_BASE_URL: value.httpUrl.optional(),
  // The name in older Langfuse guides. Ignoring it would send a self-hoster's traces to the cloud.
  LANGFUSE_HOST: value.httpUrl.default('https://cloud.langfuse.com'),
  OTEL_SDK_DISABLED: value.flag.default(false),
  OTEL_TRACES_EXPORTER: exporter,
  OTEL_METRICS_EXPORTER: exporter,
  OTEL_EXPORTER_OTLP_ENDPOINT: value.httpUrl.optional(),
  OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: value.httpUrl.optional(),
  OTEL_EXPORTER_OTLP_METRICS_ENDPOINT: value.httpUrl.optional(),
  OTEL_EXPORTER_OTLP_PROTOCOL: protocol.default('http/protobuf'),
  OTEL_EXPORTER_OTLP_TRACES_PROTOCOL: protocol.optional(),
  OTEL_EXPORTER_OTLP_METRICS_PROTOCOL: protocol.optional(),
  OTEL_METRIC_EXPORT_INTERVAL: value.count.default(60_000),
});

export function telemetryConfig(set: z.infer<typeof telemetrySettings>): TelemetryConfig {
  const { LANGFUSE_PUBLIC_KEY: publicKey, LANGFUSE_SECRET_KEY: secretKey, OTEL_SDK_DISABLED: off } = set;
  const otlp = (signal: 'TRACES' | 'METRICS'): OtlpProtocol | undefined => {
    const endpoint = set[`OTEL_EXPORTER_OTLP_${signal}_ENDPOINT`] ?? set.OTEL_EXPORTER_OTLP_ENDPOINT;
    if (off || !endpoint || set[`OTEL_${signal}_EXPORTER`] === 'none') return undefined;
    return set[`OTEL_EXPORTER_OTLP_${signal}_PROTOCOL`] ?? set.OTEL_EXPORTER_OTLP_PROTOCOL;
  };
  const baseUrl = set.LANGFUSE_BASE_URL ?? set.LANGFUSE_HOST;
  return {
    langfuse: publicKey && secretKey && !off ? { baseUrl, publicKey, secretKey } : undefined,
    otlpTraces: otlp('TRACES'),
    otlpMetrics: otlp('METRICS'),
    metricIntervalMs: set.OTEL_METRIC_EXPORT_INTERVAL,
    content: set.HANGO_TRACE_CONTENT,
  };
}

export function exportsTraces({ langfuse, otlpTraces }: TelemetryConfig): boolean {
  return Boolean(langfuse ?? otlpTraces);
}

/** Without the version header, Langfuse shows a trace about ten minutes late. */
export function langfuseEndpoint({ baseUrl, publicKey, secretKey }: Langfuse): {
  url: string;
  headers: Record<string, string>;
} {
  return {
    url: `${baseUrl}/api/public/otel/v1/traces`,
    headers: { authorization: `Basic ${btoa(`${publicKey}:${secretKey}`)}`, 'x-langfuse-ingestion-version': '4' },
  };
}

export type OtlpSignal = 'TRACES' | 'METRICS';

/** Where the standard OTLP settings send a signal, and the name of the setting that says so. */
export function otlpEndpoint(env: Environment, signal: OtlpSignal): { url: URL; setting: string } {
  const setting = `OTEL_EXPORTER_OTLP_${signal}_ENDPOINT`;
  const own = env[setting]?.trim();
  if (own) return { url: new URL(own), setting };
  const base = env.OTEL_EXPORTER_OTLP_ENDPOINT?.trim().replace(/\/$/, '');
  return { url: new URL(`${base}/v1/${signal.toLowerCase()}`), setting: 'OTEL_EXPORTER_OTLP_ENDPOINT' };
}

/** Reads the certificate files that the standard OTLP settings name. The SDK does not when it is given an HTTP agent. */
export function otlpTls(env: Environment, signal: OtlpSignal): Tls {
  if (otlpEndpoint(env, signal).url.protocol !== 'https:') return {};
  const read = (name: string): Buffer | undefined => {
    const own = `OTEL_EXPORTER_OTLP_${signal}_${name}`;
    const setting = env[own]?.trim() ? own : `OTEL_EXPORTER_OTLP_${name}`;
    const file = env[setting]?.trim();
    try {
      return file ? readFileSync(file) : undefined;
    } catch (error) {
      throw new HangoError(
        'invalid_settings',
        `${setting} must be a file that this account can read (${codeOf(error)}).`,
      );
    }
  };
  return { ca: read('CERTIFICATE'), cert: read('CLIENT_CERTIFICATE'), key: read('CLIENT_KEY') };
}
