import { z } from 'zod';
import type { Upload } from '../core/files/attachments.ts';
import { audioTokens } from '../core/usage/prices.ts';
import type { Tokens } from '../core/usage/tokens.ts';
import type { Transcriber } from '../platform/config/config.ts';
import type { HttpClient } from '../platform/http/client.ts';
import { type ApiError, parseApiError } from './loop/providers/api-errors.ts';

/** A model on the household's own computer can be slow. */
const SILENCE_MS = 120_000;

const amount = z.number().positive().max(1e9);
const usage = z.union([
  z.object({ seconds: amount }).transform(({ seconds }) => audioTokens(seconds)),
  z
    .object({ input_tokens: amount.int(), output_tokens: amount.int().catch(0) })
    .transform(({ input_tokens: input, output_tokens: output }) => ({ input, output, cacheRead: 0, cacheWrite: 0 })),
]);
const transcription = z.object({ text: z.string().trim(), usage: usage.optional().catch(undefined) });

/** Its own message holds nothing of the reply, so it can be logged. */
export class TranscriptionRefused extends Error {
  readonly code: string;

  constructor(readonly reply: ApiError) {
    super(`the transcription service answered ${reply.status}`);
    this.code = `HTTP_${reply.status}`;
  }
}

/** The words in a recording, by an OpenAI-compatible endpoint, and its usage if it reports any. */
export async function transcribe(
  http: HttpClient,
  { baseUrl, apiKey, model }: Transcriber,
  { name, bytes }: Upload,
  signal: AbortSignal,
): Promise<{ text: string; usage?: Tokens | undefined }> {
  const body = new FormData();
  body.set('model', model);
  body.set('file', new Blob([bytes]), name.replace(/\.(oga|opus)$/i, '.ogg'));
  const headers = apiKey ? { authorization: `Bearer ${apiKey}` } : undefined;
  const init = { method: 'POST', headers, body, signal };
  const response = await http.fetch(`${baseUrl}/audio/transcriptions`, init, SILENCE_MS);
  const text = await response.text();
  if (response.status !== 200) throw new TranscriptionRefused(parseApiError(text, response.status));
  return transcription.parse(JSON.parse(text));
}
