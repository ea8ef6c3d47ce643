import { json as readJson } from 'node:stream/consumers';
import { z } from 'zod';
import type { Environment } from '../../platform/config/config.ts';
import { codeOf, HangoError } from '../../platform/errors.ts';
import { httpClient, type Tls } from '../../platform/http/client.ts';
import type { Address } from '../../platform/http/model-api.ts';

const TIMEOUT_MS = 8000;

export type Endpoint = Address & { tls?: Tls };

const modelList = z.object({ data: z.array(z.object({ id: z.string() })).nullable() });
const botReply = z.object({ result: z.object({ username: z.string() }) });

/** Sends a GET, or a POST if there is a body. Errors name the host and `setting`, since a full URL may hold a secret. */
export async function probe(
  env: Environment,
  setting: string,
  { url, headers, tls }: Endpoint,
  body?: string,
): Promise<{ status: number; json: unknown }> {
  const http = httpClient(env);
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  try {
    const response = await http.request(url, { headers, body, signal, tls });
    return { status: response.statusCode ?? 0, json: await readJson(response).catch(() => undefined) };
  } catch (error) {
    const cause = signal.aborted ? `waited ${TIMEOUT_MS / 1000} s` : (codeOf(error) ?? 'no connection');
    const route = http.proxyFor(url)
      ? `the proxy (${url.protocol === 'https:' ? 'HTTPS' : 'HTTP'}_PROXY or ALL_PROXY), NO_PROXY`
      : 'the network';
    throw new HangoError('unreachable', `No answer from ${url.host} (${cause}). Check ${route} and ${setting}.`);
  }
}

/** Also serves to test a key, since listing models needs a valid one and costs nothing. */
export async function fetchModelNames(
  env: Environment,
  prefix: 'ANTHROPIC' | 'OPENAI',
  address: Address,
): Promise<string[]> {
  const { status, json } = await probe(env, `${prefix}_BASE_URL`, address);
  const { host } = address.url;
  if (status === 401 || status === 403)
    throw new HangoError('refused', `${host} refuses the key. Set a valid ${prefix}_API_KEY with \`hango init\`.`);
  if (status === 400 && JSON.stringify(json)?.includes('anthropic-workspace-id'))
    throw new HangoError('refused', `${host} needs the key's workspace. Set ANTHROPIC_WORKSPACE_ID in .env.`);
  const list = modelList.safeParse(json).data;
  if (list) return (list.data ?? []).map(({ id }) => id).sort();
  const ending = prefix === 'OPENAI' ? 'usually ends in /v1' : 'has no /v1 at its end';
  throw new HangoError(
    'refused',
    `${host} did not list its models (HTTP ${status}). Check ${prefix}_BASE_URL, which ${ending}, or try again later.`,
  );
}

/** Uses `getMe`, which does not disturb a running hango that is polling for updates. */
export async function fetchBotName(env: Environment, apiRoot: string, token: string): Promise<string> {
  const url = new URL(`${apiRoot}/bot${token}/getMe`);
  const { status, json } = await probe(env, 'HANGO_TELEGRAM_API_ROOT', { url, headers: {} });
  const username = botReply.safeParse(json).data?.result.username;
  if (username) return username;
  throw new HangoError(
    'refused',
    status === 401
      ? 'Telegram refuses HANGO_TELEGRAM_TOKEN. Get the token from @BotFather, and set it with `hango init`.'
      : `${url.host} did not name the bot (HTTP ${status}). Check HANGO_TELEGRAM_TOKEN and HANGO_TELEGRAM_API_ROOT, or try again later.`,
  );
}
