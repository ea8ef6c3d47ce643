import type { Message } from 'grammy/types';
import { v5 } from 'uuid';
import { personAt } from '../../core/accounts/spaces.ts';
import type { Upload } from '../../core/files/attachments.ts';
import { resolveAlerts, tellAdminsOnce } from '../../core/outbox/once.ts';
import type { Services } from '../../core/runs/services.ts';
import { audioTokens } from '../../core/usage/prices.ts';
import type { Tokens } from '../../core/usage/tokens.ts';
import { recordTranscription, transcriptionRefusal } from '../../core/usage/transcriptions.ts';
import type { Transcriber } from '../../platform/config/config.ts';
import { throughOutage } from '../../platform/db/database.ts';
import { codeOf, HangoError } from '../../platform/errors.ts';
import { httpClient, SILENT } from '../../platform/http/client.ts';
import { classifyError, faultOf } from '../../runtimes/provider-errors.ts';
import { withoutPrivateText, withoutSecrets } from '../../runtimes/redaction.ts';
import { TranscriptionRefused, transcribe } from '../../runtimes/transcribe.ts';
import { addressOf } from '../addresses.ts';

/** For a recording of unknown length: 32 kbit/s, as in a voice note. Most audio files take more. */
const BYTES_A_SECOND = 4000;
/** A request that ends in one of these has most likely been billed, although its usage will never be known. */
const CUT_OFF: unknown[] = [SILENT, 'ECONNRESET'];
const ABOUT_THE_RECORDING = /\baudio (file|duration|length|data)\b/i;
const BROKEN = 'transcription_broken';

export interface Recording {
  file_unique_id: string;
  /** In seconds. */
  duration?: number;
}

export interface PaidTranscription {
  /** One request for the recording's words. It may be repeated. */
  attempt(upload: Upload): Promise<string>;
  /** Counts the recording once, if any attempt cost money. */
  bill(): Promise<void>;
}

/** Prepares a transcription at the cost of whoever sent `message`. Throws a `HangoError` if a budget is used up. */
export async function openTranscription(
  services: Services,
  endpoint: Transcriber,
  { from, chat, date, message_id }: Message,
  recording: Recording,
  signal: AbortSignal,
): Promise<PaidTranscription> {
  const { model } = endpoint;
  const payer = from && (await throughOutage(signal, () => personAt(services.db, addressOf(from.id))));
  if (!payer) throw new HangoError('transcription_failed', 'The sender has been removed.');
  const refusal = await throughOutage(signal, () => transcriptionRefusal(services, payer, model));
  if (refusal) throw new HangoError(refusal.code, refusal.message);

  // The same id each time that this message is handled, so that a crash does not count the recording twice.
  const id = v5(`telegram:${chat.id}/${message_id}/${date}/${recording.file_unique_id}`, v5.URL);
  let tokens: Tokens | undefined;
  return {
    async attempt(upload) {
      signal.throwIfAborted();
      const byLength = audioTokens(recording.duration || upload.bytes.length / BYTES_A_SECOND);
      try {
        const { text, usage } = await transcribe(httpClient(services.config.env), endpoint, upload, signal);
        tokens = usage ?? byLength;
        await throughOutage(signal, () => resolveAlerts(services.db, [BROKEN]));
        return text;
      } catch (error) {
        if (signal.aborted || CUT_OFF.includes(codeOf(error))) tokens = byLength;
        if (!(error instanceof TranscriptionRefused)) throw error;
        const fault = faultOf(classifyError(error.reply));
        if (fault === 'service') throw error;
        if (fault === 'message' || ABOUT_THE_RECORDING.test(error.reply.message))
          throw new HangoError('transcription_failed', 'The service refused the recording.');
        const said = withoutPrivateText(withoutSecrets(error.reply.message, endpoint.apiKey), upload.name, model);
        await throughOutage(signal, () =>
          tellAdminsOnce(
            services,
            payer.tenantId,
            BROKEN,
            ({ alerts }) => `${alerts[BROKEN]}\n${alerts.providerSaid(said || error.code)}`,
          ),
        );
        throw new HangoError(BROKEN, 'The transcription service refuses the set-up or the account.');
      }
    },
    async bill() {
      const used = tokens && { id, model, tokens };
      if (used) await throughOutage(signal, () => recordTranscription(services, payer, used));
    },
  };
}
