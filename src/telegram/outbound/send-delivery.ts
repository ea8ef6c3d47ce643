import type { Delivery } from '../../core/outbox/outbox.ts';
import { withoutMentions } from '../markdown/index.ts';
import { compose } from './compose.ts';
import type { Caller } from './line.ts';
import type { Content, Messenger } from './messenger.ts';
import { isTrouble } from './trouble.ts';

/** The next message to send. Past a part's first piece, the rest of it goes as plain pieces too. */
export interface Progress {
  part: number;
  piece: number;
}

/** `plain`: some of it went without rich formatting. `refused`: Telegram took some of it in no form. */
export type Outcome = 'sent' | 'plain' | 'refused';

export interface Sent {
  outcome: Outcome;
  /** Undefined if there was nothing to send. */
  lastMessageId?: number | undefined;
}

interface Sending {
  messenger: Messenger;
  caller: Caller;
  /** The message that showed the run, which becomes the answer's first. */
  previewId: number | undefined;
  /** Called after each message but the last. */
  save(progress: Progress): Promise<void>;
}

/** Sends what is left of a delivery. Throws a `Trouble` that concerns the whole chat. */
export async function sendDelivery(delivery: Delivery, sending: Sending): Promise<Sent> {
  const { messenger } = sending;
  const parts = compose(delivery, sending.previewId !== undefined);
  let { caller } = sending;
  let at = (delivery.progress as Progress | null) ?? { part: 0, piece: 0 };
  let outcome: Outcome = 'sent';
  let lastMessageId: number | undefined;

  async function put(content: Content): Promise<void> {
    try {
      lastMessageId = await messenger.put(
        caller,
        content,
        at.part === 0 && at.piece === 0 ? sending.previewId : undefined,
      );
    } catch (error) {
      if (!isTrouble(error, 'topic_gone') || caller.place.threadId === undefined) throw error;
      // The same people read the chat outside its topics.
      caller = { ...caller, place: { ...caller.place, threadId: undefined } };
      lastMessageId = await messenger.put(caller, content, undefined);
    }
  }

  for (let part = parts[at.part]; part; part = parts[at.part]) {
    const { markdown } = part;
    const whole = markdown !== undefined && at.piece === 0 && (await messenger.tryRich(markdown, put));
    const piece = whole ? undefined : part.plain[at.piece];
    if (piece && markdown !== undefined && outcome === 'sent') outcome = 'plain';
    if (piece && !(await putAny([piece, { text: withoutMentions(piece.text) }], put))) outcome = 'refused';
    at = whole || at.piece + 1 >= part.plain.length ? { part: at.part + 1, piece: 0 } : { ...at, piece: at.piece + 1 };
    if (at.part < parts.length) await sending.save(at);
  }
  return { outcome, lastMessageId };
}

/** Whether Telegram took one of `forms`, tried in order. */
async function putAny(forms: Content[], put: (content: Content) => Promise<void>): Promise<boolean> {
  for (const form of forms) {
    try {
      await put(form);
      return true;
    } catch (error) {
      if (!isTrouble(error, 'refused')) throw error;
    }
  }
  return false;
}
