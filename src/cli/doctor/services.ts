import type { Config, Environment } from '../../platform/config/config.ts';
import { type Finding, failed, off, ok } from '../../platform/finding.ts';
import { anthropicAddress } from '../../platform/http/model-api.ts';
import { langfuseEndpoint, otlpEndpoint, otlpTls } from '../../platform/telemetry/endpoints.ts';
import { addressOf } from '../../runtimes/loop/providers/openai/openai.ts';
import { type Endpoint, fetchBotName, fetchModelNames, probe } from '../support/probes.ts';

/** An export without spans, in each protocol. */
const EMPTY_EXPORT = {
  'http/json': { type: 'application/json', body: '{"resourceSpans":[]}' },
  'http/protobuf': { type: 'application/x-protobuf', body: '' },
};

export async function checkAnthropic({ env, anthropic }: Config): Promise<Finding> {
  if (!anthropic.apiKey) return off('ANTHROPIC_API_KEY is not set.');
  const { url, headers } = anthropicAddress(anthropic, anthropic.apiKey);
  await fetchModelNames(env, 'ANTHROPIC', { url: new URL('models', url), headers });
  return ok(`${url.host} accepts the key, which pays for the agents on "anthropic".`);
}

export async function checkOpenAi({ env, openai }: Config): Promise<Finding> {
  if (!openai) return off('Neither OPENAI_API_KEY nor OPENAI_BASE_URL is set.');
  const address = addressOf(openai, 'models');
  return ok(`${address.url.host} answers. Models: ${(await fetchModelNames(env, 'OPENAI', address)).length}.`);
}

export async function checkTelegram({ env, telegram: { apiRoot, token } }: Config): Promise<Finding> {
  return token
    ? ok(`The bot is @${await fetchBotName(env, apiRoot, token)}.`)
    : off('HANGO_TELEGRAM_TOKEN is not set.');
}

export function checkLangfuse({ env, telemetry: { langfuse } }: Config): Finding | Promise<Finding> {
  if (!langfuse) return off('No traces go to Langfuse.');
  const keys = "LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY, and that LANGFUSE_BASE_URL is their project's region";
  return checkExport(env, langfuseEndpoint(langfuse), 'http/json', 'LANGFUSE_BASE_URL', keys);
}

export function checkOtlp({ telemetry: { otlpTraces }, env }: Config): Finding | Promise<Finding> {
  if (!otlpTraces) return off('No traces go to an OTLP collector.');
  const { url, setting } = otlpEndpoint(env, 'TRACES');
  const pairs = [env.OTEL_EXPORTER_OTLP_HEADERS, env.OTEL_EXPORTER_OTLP_TRACES_HEADERS]
    .join()
    .matchAll(/([^,=]+)=([^,]+)/g);
  const headers = Object.fromEntries(
    [...pairs].map(([, name = '', value = '']) => [name.trim(), decodeURIComponent(value.trim())]),
  );
  const endpoint = { url, headers, tls: otlpTls(env, 'TRACES') };
  return checkExport(env, endpoint, otlpTraces, setting, 'OTEL_EXPORTER_OTLP_HEADERS');
}

/** Sends an empty export. A failure tells the person to check either `urlSetting` or `credentials`. */
async function checkExport(
  env: Environment,
  { url, headers, tls }: Endpoint,
  protocol: keyof typeof EMPTY_EXPORT,
  urlSetting: string,
  credentials: string,
): Promise<Finding> {
  const { type, body } = EMPTY_EXPORT[protocol];
  const { status } = await probe(env, urlSetting, { url, tls, headers: { ...headers, 'content-type': type } }, body);
  if (status < 300) return ok(`${url.host} accepts traces.`);
  const suspect = status === 401 || status === 403 ? credentials : urlSetting;
  return failed(`${url.host} refuses traces (HTTP ${status}). Check ${suspect}.`);
}
