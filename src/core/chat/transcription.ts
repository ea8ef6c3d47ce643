// Who pays for turning a recording into text, and how much.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Transcriber } from '../../platform/config/config.ts';
import { throughOutage } from '../../platform/db/database.ts';
import { codeOf, HangoError } from '../../platform/errors.ts';
import { SILENT } from '../../platform/http/client.ts';
import type { Actor } from '../accounts/actor.ts';
import { personAt } from '../accounts/spaces.ts';
import { resolveAlerts, tellAdminsOnce } from '../outbox/tell-once.ts';
import type { Services } from '../runs/services.ts';
import { audioTokens } from '../usage/prices.ts';
import type { Tokens } from '../usage/tokens.ts';
import { recordTranscription, transcriptionRefusal } from '../usage/transcriptions.ts';
import type { Words } from '../words/index.ts';

const RETRY_PAUSES_MS = [200, 600, 1800];
/** A request that ends in one of these has most likely been billed, although its usage will never be known. */
const CUT_OFF: unknown[] = [SILENT, 'ECONNRESET'];
const BROKEN = 'transcription_broken';

/** The recording's words, or what the service said in refusing hango's set-up or account. */
export type Transcript = { text: string; usage?: Tokens | undefined } | { refusal: string };

interface Transcription {
  /** The same each time that a message is handled, so that a crash does not bill its recording twice. */
  id: string;
  payer: Actor;
  model: string;
  /** The recording's length, by which it is billed if the service reports no usage. */
  seconds: number;
  /** Asks the service once. It is called again after any error but a `HangoError`. */
  request(): Promise<Transcript>;
}

/** The person at `address`. Throws a `HangoError` if they may not have a recording transcribed. */
export async function requirePayer(services: Services, address: string, { model }: Transcriber): Promise<Actor> {
  const payer = await personAt(services.db, address);
  if (!payer) throw new HangoError('transcription_failed', 'The sender has been removed.');
  const refusal = await transcriptionRefusal(services, payer, model);
  if (refusal) throw new HangoError(refusal.code, refusal.message);
  return payer;
}

/** Resolves to the recording's words. It is billed once if any request cost money, even when none succeeds. */
export async function transcribeAndBill(services: Services, job: Transcription, signal: AbortSignal): Promise<string> {
  const { id, payer, model } = job;
  let tokens: Tokens | undefined;

  async function requestWithRetries(tries: number): Promise<Transcript> {
    signal.throwIfAborted();
    try {
      return await job.request();
    } catch (error) {
      if (signal.aborted || CUT_OFF.includes(codeOf(error))) tokens = audioTokens(job.seconds);
      if (error instanceof HangoError || tries === RETRY_PAUSES_MS.length) throw error;
      await sleep(RETRY_PAUSES_MS[tries], undefined, { signal });
      return requestWithRetries(tries + 1);
    }
  }

  try {
    const result = await requestWithRetries(0);
    if ('refusal' in result) {
      const alert = ({ alerts }: Words): string => `${alerts[BROKEN]}\n${alerts.providerSaid(result.refusal)}`;
      await throughOutage(signal, () => tellAdminsOnce(services, payer.tenantId, BROKEN, alert));
      throw new HangoError(BROKEN, 'The transcription service refuses the set-up or the account.');
    }
    tokens = result.usage ?? audioTokens(job.seconds);
    await throughOutage(signal, () => resolveAlerts(services.db, [BROKEN]));
    return result.text;
  } finally {
    const used = tokens && { id, model, tokens };
    if (used) await throughOutage(signal, () => recordTranscription(services, payer, used));
  }
}
