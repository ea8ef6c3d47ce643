import { z } from 'zod';
import type { HttpClient } from '../../common/http-client.ts';
import type { Transcriber } from '../../config/config.ts';
import type { Upload } from '../../sessions/attachments.ts';
import { statusError } from './response.ts';

/** A model on the household's own computer can be slow. */
const SILENCE_MS = 120_000;

const transcription = z.object({ text: z.string() });

/** The words in a recording, by an OpenAI-compatible endpoint. */
export async function transcribe(
  http: HttpClient,
  { baseUrl, apiKey, model }: Transcriber,
  { name, bytes }: Upload,
  signal: AbortSignal,
): Promise<string> {
  const body = new FormData();
  body.set('model', model);
  body.set('file', new Blob([bytes]), name.replace(/\.(oga|opus)$/i, '.ogg'));
  const headers = apiKey ? { authorization: `Bearer ${apiKey}` } : undefined;
  const init = { method: 'POST', headers, body, signal };
  const response = await http.fetch(`${baseUrl}/audio/transcriptions`, init, SILENCE_MS);
  const text = await response.text();
  if (response.status !== 200) throw statusError(response.status);
  return transcription.parse(JSON.parse(text)).text.trim();
}
