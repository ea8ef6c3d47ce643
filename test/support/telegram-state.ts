import { EventEmitter, once } from 'node:events';
import type { Chat, Message, Update, UserFromGetMe } from 'grammy/types';
import type { Content, Params } from './telegram-content.ts';

export type State = ReturnType<typeof createState>;

export const BOT_TOKEN = '7000000001:dummy-telegram-token-0123456789abcde';
export const BOT = {
  id: 7000000001,
  is_bot: true,
  first_name: 'hango',
  username: 'hango_test_bot',
  can_join_groups: true,
  can_read_all_group_messages: false,
  supports_inline_queries: false,
  can_connect_to_business: false,
  has_main_web_app: false,
  has_topics_enabled: false,
  allows_users_to_create_topics: false,
  can_manage_bots: false,
  supports_join_request_queries: false,
} satisfies UserFromGetMe;

const PATIENCE_MS = 20_000;

/** A message or draft of the bot's. Edits change it in place. */
export interface Shown extends Content {
  /** The message_id, or a draft's draft_id. */
  id: number;
  chatId: number;
  threadId?: number;
  replyTo?: number;
  file?: { as: 'photo' | 'document'; bytes: Buffer };
  /** Set on drafts. */
  canStop?: boolean;
  /** Every text that it has had, the present one last. */
  versions: string[];
  /** `performance.now()` when it appeared. */
  at: number;
  /** As the API gives it, for replies and button presses. */
  raw: Message;
}

export interface ChatState {
  chat: Chat;
  topics: Set<number>;
  lastMessageId: number;
  /** The ids of people's messages. */
  said: Set<number>;
  messages: Shown[];
  /** By thread. */
  drafts: Map<number | undefined, Shown>;
  /** When the recent sends, edits, and drafts or chat actions were made. */
  recent: { send: number[]; edit: number[]; action: number[] };
  blocked?: boolean;
  migratedTo?: number;
}

export interface Call {
  /** A Bot API method, or `download`. */
  method: string;
  params: Params;
  at: number;
  /** Set once it is answered; 0 for a dropped connection. */
  status?: number;
  result?: Params;
}

export function createState() {
  const changes = new EventEmitter().setMaxListeners(0);
  let lastId = 1000;
  const state = {
    settings: { floodLimits: false, refuseRich: false, webhook: false },
    chats: new Map<number, ChatState>(),
    files: new Map<string, { bytes: Buffer; size: number; path: string }>(),
    /** Not yet confirmed. */
    updates: [] as Update[],
    allowedUpdates: [] as string[],
    openQueries: new Set<string>(),
    commands: new Map<string, { command: string; description: string }[]>(),
    changes,
    changed: () => void changes.emit('change'),
    newId: () => ++lastId,

    addChat(chat: Chat): ChatState {
      const added: ChatState = {
        chat,
        topics: new Set(),
        lastMessageId: 0,
        said: new Set(),
        messages: [],
        drafts: new Map(),
        recent: { send: [], edit: [], action: [] },
      };
      state.chats.set(chat.id, added);
      return added;
    },

    /** Queues an update, unless the last `allowed_updates` leaves its kind out. */
    push(fields: object): Update {
      const update = { update_id: state.newId(), ...fields };
      const { allowedUpdates: allowed } = state;
      if (allowed.length === 0 || allowed.some((kind) => kind in update)) state.updates.push(update);
      state.changed();
      return update;
    },

    /** The first truthy value of `find`, which is asked now and after every change. */
    async until<T>(find: () => T, describe = () => String(find)): Promise<NonNullable<T>> {
      const signal = AbortSignal.timeout(PATIENCE_MS);
      for (;;) {
        const found = find();
        if (found) return found;
        if (signal.aborted) throw new Error(`Telegram waited in vain for ${describe()}`);
        await once(changes, 'change', { signal }).catch(() => {});
      }
    },
  };
  return state;
}

export function newMessage(chat: ChatState, threadId: number | undefined, fields: object): Message {
  return {
    message_id: ++chat.lastMessageId,
    date: Math.floor(Date.now() / 1000),
    chat: chat.chat,
    ...(threadId && { message_thread_id: threadId, is_topic_message: true }),
    ...fields,
  } as Message;
}

export function commandsKey(scope: Params = { type: 'default' }, language = ''): string {
  return [scope.type, scope.chat_id, scope.user_id, language].join();
}
