import { readFileSync } from 'node:fs';
import type { Environment } from '../config/config.ts';
import { codeOf, HangoError } from '../errors.ts';
import type { Tls } from '../http/client.ts';

export type OtlpSignal = 'TRACES' | 'METRICS';

/** Where the standard OTLP settings send a signal, and the name of the setting that says so. */
export function otlpEndpoint(env: Environment, signal: OtlpSignal): { url: URL; setting: string } {
  const setting = `OTEL_EXPORTER_OTLP_${signal}_ENDPOINT`;
  const own = env[setting]?.trim();
  if (own) return { url: new URL(own), setting };
  const base = env.OTEL_EXPORTER_OTLP_ENDPOINT?.trim().replace(/\/$/, '');
  return { url: new URL(`${base}/v1/${signal.toLowerCase()}`), setting: 'OTEL_EXPORTER_OTLP_ENDPOINT' };
}

/** The certificates that the standard OTLP settings name. The SDK reads them only for an agent of its own making. */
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
