import { moveGroup } from '../../core/accounts/spaces.ts';
import type { SendResult } from '../../core/chat/outbox-sender.ts';
import { hangosWordsIn } from '../../core/chat/wording.ts';
import { bytesOf, findFiles } from '../../core/files/store.ts';
import type { Delivery } from '../../core/outbox/outbox.ts';
import type { FileInfo } from '../../core/sessions/message.ts';
import type { Db } from '../../platform/db/database.ts';
import { addressOf, placeOf } from '../addresses.ts';
import { renderAnswer, splitPlain } from '../markdown/index.ts';
import { withoutMentions } from '../markdown/plain.ts';
import { isApiError } from './errors.ts';
import type { MessageContent, Messenger, PlainContent } from './messenger.ts';
import type { CallOptions } from './rate-limiter.ts';

/** One rich message, or else its `plain` pieces. hango's own words have only those. */
interface DeliveryPart {
  markdown?: string;
  plain: PlainContent[];
}

/** The next message to send. Once a part's first plain piece has gone, the rest of that part goes plain too. */
interface SendProgress {
  part: number;
  piece: number;
}

interface SendOptions {
  messenger: Messenger;
  /** The group's message that shows the run's preview. It is edited to become the first message of the delivery. */
  previewId: number | undefined;
  save(progress: SendProgress): Promise<void>;
  signal: AbortSignal;
}

const PHOTO_TYPES = ['image/jpeg', 'image/png'];
const LARGEST_PHOTO = 10_000_000;

/** Telegram's side of `Send`. */
export async function sendDelivery(db: Db, delivery: Delivery, options: SendOptions): Promise<SendResult> {
  try {
    const { payload } = delivery;
    return await (payload.type === 'file'
      ? sendFile(db, delivery, payload.file, options)
      : sendParts(delivery, options));
  } catch (error) {
    if (isApiError(error, 'unreachable', 'topic_gone')) return { outcome: 'unreachable' };
    const movedTo = isApiError(error, 'migrated') && error.newChatId && addressOf(error.newChatId);
    if (!movedTo || movedTo === delivery.address || !delivery.inGroup) throw error;
    await moveGroup(db, delivery.address, movedTo);
    return { outcome: 'moved' };
  }
}

/** A delivery always gives the same parts, so saved progress can count them. */
function partsOf(delivery: Delivery, hasPreview: boolean): DeliveryPart[] {
  const { payload } = delivery;
  const output = 'output' in payload ? renderAnswer(payload.output ?? '') : [];
  const own = hangosWordsIn(delivery, output.length > 0, hasPreview);
  if (!own) return output;
  const { text, buttons = [] } = own;
  const plain = splitPlain(text).map((piece, index, all) => (index === all.length - 1 ? { ...piece, buttons } : piece));
  return [...output, { plain }];
}

function callFor({ address, topic }: Delivery, signal: AbortSignal): CallOptions {
  return { place: placeOf(address, topic), priority: 'message', signal };
}

/** If the topic is gone or closed, moves `call` out of it and sends again. The same people read the chat outside its topics. */
async function inTopicOrChat<T>(call: CallOptions, send: () => Promise<T>, sendAgain = send): Promise<T> {
  try {
    return await send();
  } catch (error) {
    if (!isApiError(error, 'topic_gone') || call.place.threadId === undefined) throw error;
    call.place.threadId = undefined;
    return sendAgain();
  }
}

/** A picture goes as a photo, unless Telegram would scale it down too far to read, or refuses it. */
async function sendFile(db: Db, delivery: Delivery, { id }: FileInfo, options: SendOptions): Promise<SendResult> {
  const [file] = await findFiles(db, delivery, [id]);
  // It has been deleted since the run sent it.
  if (!file) return { outcome: 'sent' };
  const upload = { name: file.name, bytes: await bytesOf(db, file) };
  const call = callFor(delivery, options.signal);
  const isPhoto = PHOTO_TYPES.includes(file.media_type) && file.size <= LARGEST_PHOTO && file.outline?.pages === 1;
  for (const form of isPhoto ? (['photo', 'document'] as const) : (['document'] as const)) {
    try {
      const lastMessageNumber = await inTopicOrChat(call, () => options.messenger.upload(call, upload, form));
      return { outcome: 'sent', lastMessageNumber };
    } catch (error) {
      if (!isApiError(error, 'refused')) throw error;
    }
  }
  return { outcome: 'refused' };
}

async function sendParts(delivery: Delivery, options: SendOptions): Promise<SendResult> {
  const { messenger, previewId, signal } = options;
  const parts = partsOf(delivery, previewId !== undefined);
  const call = callFor(delivery, signal);
  const result: SendResult = { outcome: 'sent' };
  let at = (delivery.progress as SendProgress | null) ?? { part: 0, piece: 0 };

  async function put(content: MessageContent): Promise<void> {
    const isFirst = at.part === 0 && at.piece === 0;
    result.lastMessageNumber = await inTopicOrChat(
      call,
      () => messenger.put(call, content, isFirst ? previewId : undefined),
      () => messenger.put(call, content, undefined),
    );
  }

  function tryPlain(content: MessageContent): Promise<boolean> {
    return put(content).then(
      () => true,
      (error: unknown) => (isApiError(error, 'refused') ? false : Promise.reject(error)),
    );
  }

  for (let part = parts[at.part]; part; part = parts[at.part]) {
    const wentRich = at.piece === 0 && (await messenger.tryRich(part.markdown, put));
    const piece = wentRich ? undefined : part.plain[at.piece];
    if (piece && part.markdown !== undefined && result.outcome === 'sent') result.outcome = 'plain';
    // A piece that Telegram refuses is tried once more without its formatting and buttons.
    if (piece && !(await tryPlain(piece)) && !(await tryPlain({ text: withoutMentions(piece.text) })))
      result.outcome = 'refused';
    const isPartDone = wentRich || at.piece + 1 >= part.plain.length;
    at = isPartDone ? { part: at.part + 1, piece: 0 } : { ...at, piece: at.piece + 1 };
    if (at.part < parts.length) await options.save(at);
  }
  return result;
}
