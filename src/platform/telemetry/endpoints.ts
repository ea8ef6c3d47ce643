// Where telemetry goes. This is apart from the exporters so that `hango doctor` can use it without loading the SDK.

import { readFileSync } from 'node:fs';
import type { Config, Environment } from '../config/config.ts';
import { codeOf, invalidSettings } from '../errors.ts';
import type { Tls } from '../http/client.ts';
import type { Address } from '../http/model-api.ts';

export type TelemetryConfig = Config['telemetry'];
export type OtlpSignal = 'TRACES' | 'METRICS';

export function exportsTraces({ langfuse, otlpTraces }: TelemetryConfig): boolean {
  return Boolean(langfuse ?? otlpTraces);
}

/** Without the version header, Langfuse shows a trace about ten minutes late. */
export function langfuseEndpoint({ baseUrl, publicKey, secretKey }: NonNullable<TelemetryConfig['langfuse']>): Address {
  return {
    url: new URL(`${baseUrl}/api/public/otel/v1/traces`),
    headers: { authorization: `Basic ${btoa(`${publicKey}:${secretKey}`)}`, 'x-langfuse-ingestion-version': '4' },
  };
}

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
      throw invalidSettings(`${setting} must be a file that this account can read (${codeOf(error)}).`);
    }
  };
  return { ca: read('CERTIFICATE'), cert: read('CLIENT_CERTIFICATE'), key: read('CLIENT_KEY') };
}
