import type { Chat, Message, MessageEntity, User } from 'grammy/types';
import { MENTION } from './telegram-content.ts';
import { BOT, type ChatState, newMessage, type Shown, type State } from './telegram-state.ts';

export type Person = ReturnType<typeof createPerson>;
export type Group = ReturnType<typeof createGroup>;
export type Seat = ReturnType<typeof createSeat>;
type Wanted = string | RegExp | ((message: Shown) => unknown);

export interface SayOptions {
  replyTo?: Message | Shown;
  /** The name of the first author. */
  forwardedFrom?: string;
  /** Raw fields of the message, on top. */
  fields?: object;
}

export interface FileOptions extends SayOptions {
  caption?: string;
  name?: string;
  mime?: string;
  /** The size that Telegram reports, so that a huge file needs no huge buffer. */
  size?: number;
}

const COMMAND = /(?<![\w/<>])\/\w{1,64}(?:@\w{3,32})?(?![\w/<>])/g;
/** A one-pixel PNG. */
export const PIXEL = Buffer.from(
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==',
  'base64',
);
const alreadyRead = new WeakSet<Shown>();

function detectEntities(text = ''): MessageEntity[] | undefined {
  const find = (type: 'bot_command' | 'mention', pattern: RegExp) =>
    [...text.matchAll(pattern)].map((match) => ({ type, offset: match.index, length: match[0].length }));
  const entities = [...find('bot_command', COMMAND), ...find('mention', MENTION)];
  return entities.length > 0 ? entities.sort((a, b) => a.offset - b.offset) : undefined;
}

function matches(message: Shown, wanted: Wanted): boolean {
  if (typeof wanted === 'function') return Boolean(wanted(message));
  return typeof wanted === 'string' ? message.text.includes(wanted) : wanted.test(message.text);
}

/** What the bot shows in one chat or topic. */
function createView(state: State, chat: () => ChatState, threadId?: number) {
  const messages = () => chat().messages.filter((message) => message.threadId === threadId);
  const draft = () => chat().drafts.get(threadId);
  const texts = () => messages().map(({ text }) => text);
  const wait = (wanted: Wanted, among: () => (Shown | undefined)[], onFound?: (message: Shown) => void) =>
    state.until(
      () => {
        const found = among().find((message) => message && matches(message, wanted));
        if (found) onFound?.(found);
        return found;
      },
      () => `"${String(wanted)}"; the chat shows ${JSON.stringify(texts().map((text) => text.slice(0, 200)))}`,
    );
  return {
    /** The bot's messages as they now stand, oldest first. */
    messages,
    texts,
    draft,
    /** The first matching message, past or future, that `next` has not returned before. */
    next: (wanted: Wanted = '') =>
      wait(
        wanted,
        () => messages().filter((message) => !alreadyRead.has(message)),
        (message) => alreadyRead.add(message),
      ),
    /** Waits until a message or the draft matches. */
    sees: (wanted: Wanted) => wait(wanted, () => [...messages(), draft()]),
    nextDraft: (wanted: Wanted = '') => wait(wanted, () => [draft()]),
  };
}

/** One person in one chat or topic. The bot gets all that they send, as a group's admin would. */
function createSeat(state: State, from: User, chat: () => ChatState, threadId?: number) {
  const view = createView(state, chat, threadId);

  /** Any message, from its raw fields. */
  function send(content: object, { replyTo, forwardedFrom, fields }: SayOptions = {}): Message {
    // In a topic, a message that answers nothing is a reply to the topic's first message.
    const opening = threadId && {
      message_id: threadId,
      date: 1,
      chat: chat().chat,
      from,
      forum_topic_created: { name: 'Topic', icon_color: 0 },
    };
    const message = newMessage(chat(), threadId, {
      from,
      reply_to_message: replyTo ? structuredClone('raw' in replyTo ? replyTo.raw : replyTo) : opening,
      forward_origin: forwardedFrom && { type: 'hidden_user', date: 1, sender_user_name: forwardedFrom },
      ...content,
      ...fields,
    });
    chat().said.add(message.message_id);
    state.push({ message });
    return message;
  }
  function upload(content: Buffer | string, { size }: FileOptions = {}) {
    const file_id = `file-${state.newId()}`;
    const bytes = Buffer.from(content);
    state.files.set(file_id, { bytes, size: size ?? bytes.length, path: `files/${file_id}` });
    return { file_id, file_unique_id: file_id, file_size: size ?? bytes.length };
  }
  function sendFile(content: object, options: FileOptions): Message {
    return send({ ...content, caption: options.caption, caption_entities: detectEntities(options.caption) }, options);
  }
  const say = (text: string, options?: SayOptions) => send({ text, entities: detectEntities(text) }, options);
  function photo(bytes: Buffer = PIXEL, options: FileOptions = {}): Message {
    const thumbnail = { ...upload(PIXEL), width: 90, height: 68 };
    return sendFile({ photo: [thumbnail, { ...upload(bytes, options), width: 1280, height: 960 }] }, options);
  }

  return {
    ...view,
    send,
    say,
    photo,
    /** Says `text`, and waits for a matching message sent after it. */
    ask(text: string, wanted: Wanted = '', options?: SayOptions): Promise<Shown> {
      const { message_id } = say(text, options);
      return view.next((message) => message.id > message_id && matches(message, wanted));
    },
    /** For a late item, call `photo` with `fields: { media_group_id }`. */
    album(photos: Buffer[], { caption, ...options }: FileOptions = {}): Message[] {
      const fields = { media_group_id: String(state.newId()), ...options.fields };
      return photos.map((bytes, index) => photo(bytes, { ...options, fields, caption: index ? undefined : caption }));
    },
    document(content: Buffer | string, options: FileOptions = {}): Message {
      const { name = 'notes.txt', mime = 'text/plain' } = options;
      return sendFile({ document: { ...upload(content, options), file_name: name, mime_type: mime } }, options);
    },
    voice: (bytes: Buffer = Buffer.from('OggS'), options: FileOptions = {}) =>
      sendFile({ voice: { ...upload(bytes, options), duration: 3, mime_type: 'audio/ogg' } }, options),
    sticker(emoji = '👍', options?: SayOptions): Message {
      const look = { type: 'regular', width: 512, height: 512, is_animated: false, is_video: false, emoji };
      return send({ sticker: { ...upload('RIFF'), ...look } }, options);
    },
    /** Presses the button whose text contains `label`; returns the id of the callback query. */
    press(message: Shown, label: string): string {
      const button = message.buttons.find(({ text }) => text.includes(label));
      if (!button) throw new Error(`no button "${label}" among ${JSON.stringify(message.buttons)}`);
      const id = String(state.newId());
      state.openQueries.add(id);
      const pressed = { id, from, chat_instance: '1', message: structuredClone(message.raw), data: button.data };
      state.push({ callback_query: pressed });
      return id;
    },
    pressStop(): void {
      const draft = view.draft();
      if (!draft?.canStop) throw new Error('no draft with a stop button is showing');
      chat().drafts.delete(threadId);
      state.push({
        stopped_message_generation: { chat: chat().chat, message_thread_id: threadId, draft_id: draft.id },
      });
    },
  };
}

/** A Telegram account, seated in its private chat with the bot. */
export function createPerson(state: State, name: string, fields: Partial<User> = {}) {
  const user: User = { id: state.newId(), is_bot: false, first_name: name, language_code: 'en', ...fields };
  const chat = state.addChat({ id: user.id, type: 'private', first_name: name });
  return {
    ...createSeat(state, user, () => chat),
    id: user.id,
    user,
    /** The same person in a group, or in one of its topics. */
    in(group: Group, threadId?: number): Seat {
      if (threadId) group.topic(threadId);
      return createSeat(state, user, group.state, threadId);
    },
    /** The same person in a topic of the private chat. */
    topic(threadId: number): Seat {
      chat.topics.add(threadId);
      return createSeat(state, user, () => chat, threadId);
    },
    block(blocked = true): void {
      chat.blocked = blocked;
    },
  };
}

/** A group that the bot is in. Its own view is that of the General topic. */
export function createGroup(state: State, title: string, { forum = false } = {}) {
  const supergroup = (): Chat => ({
    id: -1e12 - state.newId(),
    type: 'supergroup',
    title,
    ...(forum && { is_forum: true }),
  });
  let chat = state.addChat(forum ? supergroup() : { id: -state.newId(), type: 'group', title });
  return {
    ...createView(state, () => chat),
    get id(): number {
      return chat.chat.id;
    },
    state: () => chat,
    /** Opens the topic if need be. */
    topic(threadId: number) {
      chat.topics.add(threadId);
      return createView(state, () => chat, threadId);
    },
    deleteTopic: (threadId: number) => chat.topics.delete(threadId),
    removeBot(): void {
      chat.blocked = true;
    },
    /** Makes it a supergroup with a new id. Unannounced, the bot learns of it only from a refused call. */
    migrate({ announce = true, by = BOT as User } = {}): number {
      const old = chat;
      chat = state.addChat(supergroup());
      old.migratedTo = chat.chat.id;
      if (announce) {
        state.push({ message: newMessage(old, undefined, { from: by, migrate_to_chat_id: chat.chat.id }) });
        state.push({ message: newMessage(chat, undefined, { from: by, migrate_from_chat_id: old.chat.id }) });
      }
      return chat.chat.id;
    },
  };
}
