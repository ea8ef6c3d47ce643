import { setTimeout as sleep } from 'node:timers/promises';
import { GrammyError } from 'grammy';
import type { ExternalReplyInfo, Message } from 'grammy/types';
import { ATTACHMENT_LIMITS, mediaTypeOf, type Upload } from '../../core/files/attachments.ts';
import type { Services } from '../../core/runs/services.ts';
import { codeOf, HangoError } from '../../platform/errors.ts';
import { type Bot, forGrammy } from '../bot.ts';
import { UNSUPPORTED } from './arrival.ts';
import { openTranscription, type Recording } from './paid-transcription.ts';

const PAUSES_MS = [200, 600, 1800];

export interface Fetcher {
  services: Services;
  bot: Bot;
  /** While Telegram is down altogether, a download waits for it instead of failing. */
  isOnline(): boolean;
}

/** What became of a message's file: exactly one of these. A refusal is a code for `explain`. */
export interface Fetched {
  upload?: Upload;
  transcript?: string;
  refusal?: string;
}

/** A file as Telegram declares it. */
interface Item extends Recording {
  file_id: string;
  file_name: string;
  file_size?: number;
  mime_type?: string;
}

type Carrier = Message | ExternalReplyInfo;

/**
 * One result for each carrier; undefined where it has no file. A bad item never takes the others with it. The first
 * carrier is a message, whose sender pays for every transcription, also of a recording that they reply to.
 */
export async function fetchFiles(
  fetcher: Fetcher,
  carriers: Carrier[],
  signal: AbortSignal,
): Promise<(Fetched | undefined)[]> {
  const declared = allowance();
  const results = await Promise.all(
    carriers.map(async (carrier): Promise<Fetched | undefined> => {
      if (UNSUPPORTED.some((key) => key in carrier)) return { refusal: 'unsupported_attachment' };
      const item = itemOf(carrier);
      if (!item) return undefined;
      const size = item.file_size ?? 0;
      return (
        (size > limitOf(item) ? TOO_LARGE : declared(size)) ?? fetchItem(fetcher, item, carriers[0] as Message, signal)
      );
    }),
  );
  const actual = allowance();
  return results.map((result) => (result?.upload && actual(result.upload.bytes.length)) ?? result);
}

const TOO_LARGE: Fetched = { refusal: 'attachment_too_large' };

/** Counts files towards the limits of one message, and returns the refusal for one that does not fit. */
function allowance(): (size: number) => Fetched | undefined {
  let { count, totalBytes } = ATTACHMENT_LIMITS;
  return (size) => {
    if (count === 0) return { refusal: 'too_many_attachments' };
    if (size > totalBytes) return TOO_LARGE;
    count--;
    totalBytes -= size;
    return undefined;
  };
}

function itemOf({ photo, live_photo, voice, audio, document }: Carrier): Item | undefined {
  const largest = (photo ?? live_photo?.photo)?.at(-1);
  if (largest) return { ...largest, file_name: 'photo.jpg', mime_type: 'image/jpeg' };
  // Transcription services go by the name, and refuse Telegram's own `.oga`.
  if (voice) return { mime_type: 'audio/ogg', ...voice, file_name: 'voice.ogg' };
  if (audio) return { file_name: 'audio.mp3', ...audio, mime_type: 'audio/*' };
  return document && { file_name: 'file', ...document };
}

function limitOf({ mime_type = '' }: Item): number {
  if (mime_type.startsWith('image/')) return ATTACHMENT_LIMITS.imageBytes;
  return mime_type.startsWith('text/') ? ATTACHMENT_LIMITS.textBytes : ATTACHMENT_LIMITS.totalBytes;
}

async function fetchItem(fetcher: Fetcher, item: Item, message: Message, signal: AbortSignal): Promise<Fetched> {
  const { config, log } = fetcher.services;
  const spoken = item.mime_type?.startsWith('audio/');
  const endpoint = spoken ? config.transcribe : undefined;
  if (spoken && !endpoint) return { refusal: 'transcription_off' };
  let refusal = 'download_failed';
  try {
    const paid = endpoint && (await openTranscription(fetcher.services, endpoint, message, item, signal));
    const bytes = await persist(() => download(fetcher.bot, item, signal), signal, fetcher);
    const upload = { name: item.file_name, bytes };
    if (!paid) {
      mediaTypeOf(upload);
      return { upload };
    }
    refusal = 'transcription_failed';
    const transcript = await persist(() => paid.attempt(upload), signal).finally(() => paid.bill());
    return transcript ? { transcript } : { refusal: 'nothing_heard' };
  } catch (error) {
    if (error instanceof HangoError) return { refusal: error.code };
    // Only codes: the message of a failed request may quote its URL.
    const cause = error instanceof GrammyError ? error.error_code : codeOf(error);
    if (!signal.aborted) log.warn({ refusal, cause }, 'a file from Telegram was left out');
    return { refusal };
  }
}

async function download(bot: Bot, item: Item, signal: AbortSignal): Promise<Buffer> {
  const tooLarge = new HangoError('attachment_too_large', 'The file is too large. Send a smaller one.');
  const file = await bot.api.getFile(item.file_id, forGrammy(signal)).catch((error: unknown) => {
    throw error instanceof GrammyError && error.description.includes('too big') ? tooLarge : error;
  });
  if ((file.file_size ?? 0) > limitOf(item)) throw tooLarge;
  return bot.download(file.file_path ?? '', signal);
}

async function persist<T>(work: () => Promise<T>, signal: AbortSignal, source?: Fetcher): Promise<T> {
  for (let tries = 0; ; tries++) {
    try {
      return await work();
    } catch (error) {
      const floodMs = error instanceof GrammyError ? (error.parameters.retry_after ?? 0) * 1000 : 0;
      const offline = source?.isOnline() === false;
      if (error instanceof HangoError || (tries >= PAUSES_MS.length && !offline && !floodMs)) throw error;
      await sleep(floodMs || (PAUSES_MS[tries] ?? PAUSES_MS.at(-1)), undefined, { signal });
    }
  }
}
