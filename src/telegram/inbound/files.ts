import { setTimeout as sleep } from 'node:timers/promises';
import { GrammyError } from 'grammy';
import type { Document, ExternalReplyInfo, Message } from 'grammy/types';
import { v5 } from 'uuid';
import { requirePayer, type Transcript, transcribeAndBill } from '../../core/chat/transcription.ts';
import { ATTACHMENT_LIMITS, mediaTypeOf, type Upload } from '../../core/files/attachments.ts';
import { throughOutage } from '../../platform/db/database.ts';
import { codeOf, HangoError } from '../../platform/errors.ts';
import { httpClient } from '../../platform/http/client.ts';
import { transcribe } from '../../runtimes/transcribe.ts';
import { addressOf } from '../addresses.ts';
import { type BotContext, forGrammy } from '../bot.ts';
import { UNSUPPORTED } from './arrival.ts';

const RETRY_PAUSES_MS = [200, 600, 1800];
/** For a recording of unknown length: 32 kbit/s, as in a voice note. Most audio files take more. */
const BYTES_A_SECOND = 4000;

export interface DownloadContext extends BotContext {
  /** Aborts when the sender stops their message, or the node stops. */
  signal: AbortSignal;
  /** While Telegram is down altogether, a download waits for it instead of failing. */
  isOnline: () => boolean;
}

/** What became of a message's file: exactly one of these. A refusal is a code for `explain`. */
export interface FileResult {
  upload?: Upload;
  transcript?: string;
  refusal?: string;
}

const TOO_LARGE: FileResult = { refusal: 'attachment_too_large' };

/** A file as Telegram declares it. Its duration is in seconds. */
type TelegramFile = Document & { file_name: string; duration?: number };

/** A message, or the part of a message from another chat that a reply to it carries. */
type Carrier = Message | ExternalReplyInfo;

/**
 * One result for each carrier; undefined where it has no file. One bad file does not spoil the others. The first
 * carrier is a message, whose sender pays for every transcription, also of a recording that they reply to.
 */
export async function fetchFiles(context: DownloadContext, carriers: Carrier[]): Promise<(FileResult | undefined)[]> {
  const declared = allowance();
  const results = await Promise.all(
    carriers.map(async (carrier): Promise<FileResult | undefined> => {
      if (UNSUPPORTED.some((key) => key in carrier)) return { refusal: 'unsupported_attachment' };
      const item = itemOf(carrier);
      if (!item) return undefined;
      const size = item.file_size ?? 0;
      if (size > limitOf(item)) return TOO_LARGE;
      return declared(size) ?? fetchItem(context, item, carriers[0] as Message);
    }),
  );
  // Telegram may declare no size, so the limits are checked again on what was downloaded.
  const actual = allowance();
  return results.map((result) => (result?.upload && actual(result.upload.bytes.length)) ?? result);
}

/** Counts files towards the limits of one message, and returns the refusal for one that does not fit. */
function allowance(): (size: number) => FileResult | undefined {
  let { count, totalBytes } = ATTACHMENT_LIMITS;
  return (size) => {
    if (count === 0) return { refusal: 'too_many_attachments' };
    if (size > totalBytes) return TOO_LARGE;
    count--;
    totalBytes -= size;
    return undefined;
  };
}

function itemOf({ photo, live_photo, voice, audio, document }: Carrier): TelegramFile | undefined {
  const largest = (photo ?? live_photo?.photo)?.at(-1);
  if (largest) return { ...largest, file_name: 'photo.jpg', mime_type: 'image/jpeg' };
  // Transcription services go by the name, and refuse Telegram's own `.oga`.
  if (voice) return { mime_type: 'audio/ogg', ...voice, file_name: 'voice.ogg' };
  if (audio) return { file_name: 'audio.mp3', ...audio, mime_type: 'audio/*' };
  return document && { file_name: 'file', ...document };
}

function limitOf({ mime_type = '' }: TelegramFile): number {
  if (mime_type.startsWith('image/')) return ATTACHMENT_LIMITS.imageBytes;
  return mime_type.startsWith('text/') ? ATTACHMENT_LIMITS.textBytes : ATTACHMENT_LIMITS.totalBytes;
}

/** Downloads a file, and transcribes a recording at the cost of whoever sent `message`. */
async function fetchItem(context: DownloadContext, item: TelegramFile, message: Message): Promise<FileResult> {
  const { services, signal } = context;
  const isRecording = item.mime_type?.startsWith('audio/');
  const endpoint = isRecording ? services.config.transcribe : undefined;
  if (isRecording && !endpoint) return { refusal: 'transcription_off' };
  let refusal = 'download_failed';
  try {
    const sender = addressOf(message.from?.id ?? 0);
    const payer = endpoint && (await throughOutage(signal, () => requirePayer(services, sender, endpoint)));
    const upload = { name: item.file_name, bytes: await download(context, item) };
    if (!payer) {
      // Throws for a type that no model reads.
      mediaTypeOf(upload);
      return { upload };
    }
    refusal = 'transcription_failed';
    const id = v5(`telegram:${message.chat.id}/${message.message_id}/${message.date}/${item.file_unique_id}`, v5.URL);
    const seconds = item.duration || upload.bytes.length / BYTES_A_SECOND;
    const request = (): Promise<Transcript> => transcribe(httpClient(services.config.env), endpoint, upload, signal);
    const text = await transcribeAndBill(services, { id, payer, model: endpoint.model, seconds, request }, signal);
    return text ? { transcript: text } : { refusal: 'nothing_heard' };
  } catch (error) {
    if (error instanceof HangoError) return { refusal: error.code };
    // Only codes are logged, because the message of a failed request may quote its URL, which holds the token.
    const cause = error instanceof GrammyError ? error.error_code : codeOf(error);
    if (!signal.aborted) services.log.warn({ refusal, cause }, 'a file from Telegram was left out');
    return { refusal };
  }
}

/** Tries a few times, and without limit through flood control or an outage of Telegram. */
async function download({ bot, isOnline, signal }: DownloadContext, item: TelegramFile): Promise<Buffer> {
  for (let tries = 0; ; tries++) {
    try {
      const file = await bot.api.getFile(item.file_id, forGrammy(signal));
      if ((file.file_size ?? 0) > limitOf(item)) break;
      return await bot.download(file.file_path ?? '', signal);
    } catch (error) {
      const refusal = error instanceof GrammyError ? error : undefined;
      if (refusal?.description.includes('too big')) break;
      const floodMs = (refusal?.parameters.retry_after ?? 0) * 1000;
      if (error instanceof HangoError || (tries >= RETRY_PAUSES_MS.length && isOnline() && !floodMs)) throw error;
      await sleep(floodMs || (RETRY_PAUSES_MS[tries] ?? RETRY_PAUSES_MS.at(-1)), undefined, { signal });
    }
  }
  throw new HangoError('attachment_too_large', 'The file is too large. Send a smaller one.');
}
