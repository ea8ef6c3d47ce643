import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import type { Config } from '../../../../platform/config/config.ts';
import { codeOf } from '../../../../platform/errors.ts';
import { httpClient } from '../../../../platform/http/client.ts';
import type { Log } from '../../../../platform/telemetry/log.ts';
import { addressOf } from './openai.ts';

const FRESH_MS = 60_000;
const TIMEOUT_MS = 10_000;
const FIRST_WAIT_MS = 1000;

const modelList = z.object({ data: z.array(z.object({ id: z.string() })).nullable() });

/**
 * The returned function gives the last list of models that the server sent, and renews it in the background. Callers
 * wait only for the first list, and only briefly.
 */
export function createModelList({ openai, env }: Config, log: Log): () => Promise<string[]> {
  if (!openai) return () => Promise.resolve([]);
  const { url, headers } = addressOf(openai, 'models');
  let models: string[] = [];
  let askedAt = -Infinity;
  let first: Promise<void> | undefined;

  const renew = async (): Promise<void> => {
    askedAt = Date.now();
    let status: number | undefined;
    try {
      const response = await httpClient(env).request(url, { headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
      status = response.statusCode;
      models = (modelList.parse(await json(response)).data ?? []).map(({ id }) => id).sort();
    } catch (error) {
      log.warn({ status, code: codeOf(error) }, 'the server at OPENAI_BASE_URL did not list its models');
    }
  };

  return async () => {
    if (Date.now() - askedAt > FRESH_MS) {
      const renewed = renew();
      first ??= Promise.race([renewed, sleep(FIRST_WAIT_MS, undefined, { ref: false })]);
    }
    await first;
    return models;
  };
}
