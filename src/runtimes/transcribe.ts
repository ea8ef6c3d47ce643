import { z } from 'zod';
import type { Transcript } from '../core/chat/transcription.ts';
import type { Upload } from '../core/files/file.ts';
import { audioTokens } from '../core/usage/prices.ts';
import type { Transcriber } from '../platform/config/config.ts';
import { HangoError } from '../platform/errors.ts';
import type { HttpClient } from '../platform/http/client.ts';
import { parseApiError } from './loop/providers/api-errors.ts';
import { classifyError, faultOf } from './provider-errors.ts';
import { withoutPrivateText, withoutSecrets } from './redaction.ts';

/** A model on the household's own computer can be slow. */
const SILENCE_MS = 120_000;
const ABOUT_THE_RECORDING = /\baudio (file|duration|length|data)\b/i;

const amount = z.number().positive().max(1e9);
const usage = z.union([
  z.object({ seconds: amount }).transform(({ seconds }) => audioTokens(seconds)),
  z
    .object({ input_tokens: amount.int(), output_tokens: amount.int().catch(0) })
    .transform(({ input_tokens: input, output_tokens: output }) => ({ input, output, cacheRead: 0, cacheWrite: 0 })),
]);
const transcription = z.object({ text: z.string().trim(), usage: usage.optional().catch(undefined) });

/** One request to an OpenAI-compatible transcription endpoint. Throws a `HangoError` if the recording is at fault. */
export async function transcribe(
  http: HttpClient,
  { baseUrl, apiKey, model }: Transcriber,
  { name, bytes }: Upload,
  signal: AbortSignal,
): Promise<Transcript> {
  const body = new FormData();
  body.set('model', model);
  body.set('file', new Blob([bytes]), name.replace(/\.(oga|opus)$/i, '.ogg'));
  const headers = apiKey ? { authorization: `Bearer ${apiKey}` } : undefined;
  const init = { method: 'POST', headers, body, signal };
  const response = await http.fetch(`${baseUrl}/audio/transcriptions`, init, SILENCE_MS);
  const text = await response.text();
  if (response.status === 200) return transcription.parse(JSON.parse(text));

  const error = parseApiError(text, response.status);
  const code = `HTTP_${error.status}`;
  const fault = faultOf(classifyError(error));
  if (fault === 'service') throw Object.assign(new Error('the transcription service failed'), { code });
  if (fault === 'message' || ABOUT_THE_RECORDING.test(error.message))
    throw new HangoError('transcription_failed', 'The service refused the recording.');
  return { refusal: withoutPrivateText(withoutSecrets(error.message, apiKey), name, model) || code };
}
