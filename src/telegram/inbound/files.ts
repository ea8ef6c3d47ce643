import { setTimeout as sleep } from 'node:timers/promises';
import { GrammyError } from 'grammy';
import type { Document, ExternalReplyInfo, Message } from 'grammy/types';
import { v5 } from 'uuid';
import { actorFor, type Sender } from '../../core/chat/incoming.ts';
import { requirePayer, type Transcript, transcribeAndBill } from '../../core/chat/transcription.ts';
import { UPLOAD_LIMITS } from '../../core/files/file.ts';
import { type NewFile, readFile } from '../../core/files/intake.ts';
import { bytesUsed } from '../../core/files/store.ts';
import { combined, INFLUENCED, OUTSIDE } from '../../core/sessions/provenance.ts';
import { throughOutage } from '../../platform/db/database.ts';
import { codeOf, HangoError, notFound } from '../../platform/errors.ts';
import { httpClient } from '../../platform/http/client.ts';
import { transcribe } from '../../runtimes/transcribe.ts';
import { type BotContext, forGrammy } from '../bot.ts';
import { UNSUPPORTED } from './arrival.ts';

const RETRY_PAUSES_MS = [200, 600, 1800];
/** For a recording of unknown length: 32 kbit/s, as in a voice note. Most audio files take more. */
const BYTES_A_SECOND = 4000;

export interface DownloadContext extends BotContext {
  /** Aborts when the sender stops their message, or the node stops. */
  signal: AbortSignal;
  sender: Sender;
  /** While Telegram is down altogether, a download waits for it instead of failing. */
  isOnline: () => boolean;
}

/** What became of a message's file: exactly one of these. A refusal is a code for `explain`. */
export interface FileResult {
  file?: NewFile;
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
  const items = carriers.map(itemOf);
  const { owner, room } = items.some(Boolean) ? await spaceOf(context) : { owner: '', room: 0 };
  const declared = allowance(Infinity);
  const results = await Promise.all(
    carriers.map(async (carrier, index): Promise<FileResult | undefined> => {
      if (UNSUPPORTED.some((key) => key in carrier)) return { refusal: 'unsupported_attachment' };
      const item = items[index];
      const result =
        item && (declared(item.file_size ?? 0) ?? (await fetchItem(context, item, carriers[0] as Message, owner)));
      // A model may have written it while someone steered it, and Telegram's copy has no record of that.
      if (result?.file && isFromBot(carrier, context.bot.id)) result.file.marks = combined([OUTSIDE, INFLUENCED]);
      return result;
    }),
  );
  // Telegram may declare no size, so the limits are checked again on what was downloaded.
  const actual = allowance(room);
  return results.map((result) => (result?.file && actual(result.file.size)) ?? result);
}

function isFromBot(carrier: Carrier, botId: number): boolean {
  const origin = 'origin' in carrier ? carrier.origin : carrier.forward_origin;
  return (origin?.type === 'user' ? origin.sender_user : 'from' in carrier ? carrier.from : undefined)?.id === botId;
}

/** Whose worker reads the files, and how many more bytes the chat's space can keep. */
function spaceOf({
  services: { db, config },
  sender,
  stopping,
}: DownloadContext): Promise<{ owner: string; room: number }> {
  return throughOutage(stopping, async () => {
    const actor = await actorFor(db, sender);
    if (!actor) throw notFound('person');
    return { owner: actor.userId, room: config.fileQuotaBytes - (await bytesUsed(db, actor.spaceId)) };
  });
}

/** Counts files towards the limits of one message and the `room` in its space, and returns the refusal for one that does not fit. */
function allowance(room: number): (size: number) => FileResult | undefined {
  let [count, bytes] = [0, 0];
  return (size) => {
    if (count === UPLOAD_LIMITS.count) return { refusal: 'too_many_attachments' };
    if (bytes + size > UPLOAD_LIMITS.totalBytes) return TOO_LARGE;
    if (bytes + size > room) return { refusal: 'file_quota_exceeded' };
    count++;
    bytes += size;
    return undefined;
  };
}

function itemOf({ photo, live_photo, voice, audio, video, document }: Carrier): TelegramFile | undefined {
  const largest = (photo ?? live_photo?.photo)?.at(-1);
  if (largest) return { ...largest, file_name: 'photo.jpg', mime_type: 'image/jpeg' };
  // Transcription services go by the name, and refuse Telegram's own `.oga`.
  if (voice) return { mime_type: 'audio/ogg', ...voice, file_name: 'voice.ogg' };
  if (audio) return { file_name: 'audio.mp3', ...audio, mime_type: 'audio/*' };
  if (video) return { file_name: 'video.mp4', ...video };
  return document && { file_name: 'file', ...document };
}

/** Downloads and reads a file, or transcribes a recording at the cost of whoever sent `message`. */
async function fetchItem(
  context: DownloadContext,
  item: TelegramFile,
  message: Message,
  owner: string,
): Promise<FileResult> {
  const { services, sender, signal } = context;
  const isRecording = item.mime_type?.startsWith('audio/');
  const endpoint = isRecording ? services.config.transcribe : undefined;
  if (isRecording && !endpoint) return { refusal: 'transcription_off' };
  let refusal = 'download_failed';
  try {
    const payer = endpoint && (await throughOutage(signal, () => requirePayer(services, sender.address, endpoint)));
    const upload = { name: item.file_name, bytes: await download(context, item) };
    refusal = payer ? 'transcription_failed' : 'internal_error';
    if (!payer) return { file: await readFile(upload, { owner, signal }) };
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
      if ((file.file_size ?? 0) > UPLOAD_LIMITS.totalBytes) break;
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
