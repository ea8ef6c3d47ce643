import { z } from 'zod';
import type { Transcriber } from '../../config/config.ts';
import type { Upload } from '../../sessions/attachments.ts';
import { bodyOf } from './response.ts';

/** A model on the household's own computer can be slow. */
const SILENCE_MS = 120_000;

const transcription = z.object({ text: z.string() });

/** The words in a recording, by an OpenAI-compatible endpoint. No redirect is followed, so the key goes nowhere else. */
export async function transcribe(
  { baseUrl, apiKey, model }: Transcriber,
  { name, bytes }: Upload,
  signal: AbortSignal,
): Promise<string> {
  const { Agent, FormData, request } = await import('undici');
  const body = new FormData();
  body.set('model', model);
  body.set('file', new Blob([bytes]), name.replace(/\.(oga|opus)$/i, '.ogg'));
  const response = await request(`${baseUrl}/audio/transcriptions`, {
    method: 'POST',
    headers: apiKey ? { authorization: `Bearer ${apiKey}` } : {},
    body,
    // The shared dispatcher may belong to Node's own copy of undici, which never finishes sending this copy's form.
    dispatcher: new Agent(),
    reset: true,
    signal,
    headersTimeout: SILENCE_MS,
    bodyTimeout: SILENCE_MS,
  });
  return transcription.parse(JSON.parse((await bodyOf(response)).toString())).text.trim();
}
