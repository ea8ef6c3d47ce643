import { once } from 'node:events';
import sharp from 'sharp';
import { type Content, check, type Params, Refusal, readKeyboard, readPlain, readRich } from './telegram-content.ts';
import { BOT, type ChatState, commandsKey, newMessage, type Shown, type State } from './telegram-state.ts';

type Method = (params: Params, hungUp: AbortSignal) => unknown;

export const REFUSED_RICH = "Bad Request: can't parse rich message";
const MAX_DOWNLOAD = 20 * 1024 * 1024;
/** At most `count` in `ms`: about one a second with a small burst, and a group's quota. */
const CHAT_PACE = { count: 3, ms: 3000 };
const GROUP_PACE = { count: 20, ms: 60_000 };
/** Drafts and chat actions share these. */
const ACTION_PACES = [
  { count: 40, ms: 30_000 },
  { count: 20, ms: 5000 },
];
const SCOPES = /^(default|all_(private_chats|group_chats|chat_administrators)|chat(_administrators|_member)?)$/;

/** The Bot API's methods. Each returns its result or throws a Refusal. */
export function createMethods(state: State): Record<string, Method> {
  let poller: AbortController | undefined;

  function chatOf({ chat_id, message_thread_id }: Params): ChatState {
    const chat = state.chats.get(Number(chat_id));
    check(chat, 'chat not found');
    if (chat.blocked) {
      const cause = chat.chat.type === 'private' ? 'blocked by the user' : 'kicked from the group chat';
      throw new Refusal(403, `Forbidden: bot was ${cause}`);
    }
    if (chat.migratedTo) {
      const parameters = { migrate_to_chat_id: chat.migratedTo };
      throw new Refusal(400, 'Bad Request: group chat was upgraded to a supergroup chat', parameters);
    }
    check(!message_thread_id || chat.topics.has(message_thread_id), 'message thread not found');
    return chat;
  }

  function pace(chat: ChatState, kind: keyof ChatState['recent']): void {
    if (!state.settings.floodLimits && kind !== 'action') return;
    const now = Date.now();
    const messagePaces = chat.chat.type === 'private' ? [CHAT_PACE] : [GROUP_PACE, CHAT_PACE];
    for (const { count, ms } of kind === 'action' ? ACTION_PACES : messagePaces) {
      const wait = Math.ceil(((chat.recent[kind].at(-count) ?? 0) + ms - now) / 1000);
      if (wait > 0) throw new Refusal(429, `Too Many Requests: retry after ${wait}`, { retry_after: wait });
    }
    chat.recent[kind].push(now);
  }

  function read(params: Params, mayBeEmpty = false): Content {
    if (params.rich_message && state.settings.refuseRich) throw new Refusal(400, REFUSED_RICH);
    const content = params.rich_message ? readRich(params.rich_message) : readPlain(params, mayBeEmpty);
    content.buttons.push(...readKeyboard(params.reply_markup));
    return { markdown: undefined, ...content };
  }

  function body({ text, markdown, entities }: Content) {
    return markdown === undefined
      ? { text, entities, rich_message: undefined }
      : { text: undefined, rich_message: { blocks: [{ type: 'paragraph', text }] } };
  }

  function appear(chat: ChatState, params: Params, content: Content) {
    const place = { chatId: chat.chat.id, threadId: params.message_thread_id };
    return { ...content, ...place, versions: [content.text], at: performance.now() };
  }

  function send(params: Params) {
    const chat = chatOf(params);
    const content = read(params);
    const { message_id: replyTo, allow_sending_without_reply: optional } = params.reply_parameters ?? {};
    const found = chat.said.has(replyTo) || chat.messages.some(({ id }) => id === replyTo);
    check(!replyTo || found || optional, 'message to be replied not found');
    pace(chat, 'send');
    const raw = newMessage(chat, params.message_thread_id, {
      from: BOT,
      reply_markup: params.reply_markup,
      ...body(content),
    });
    chat.drafts.delete(params.message_thread_id);
    chat.messages.push({
      ...appear(chat, params, content),
      id: raw.message_id,
      replyTo: found ? replyTo : undefined,
      raw,
    });
    return raw;
  }

  /** The chat shows it as a message whose text is the file's name. */
  async function sendFile(params: Params, as: 'photo' | 'document') {
    const { name, bytes } = params[as] ?? {};
    check(bytes?.length > 0, 'file must be non-empty');
    if (bytes.length > (as === 'photo' ? 10 : 50) * 1024 * 1024) throw new Refusal(413, 'Request Entity Too Large');
    if (as === 'photo') {
      const { width, height } = await sharp(bytes).metadata();
      check(width + height <= 10_000 && Math.max(width / height, height / width) <= 20, 'PHOTO_INVALID_DIMENSIONS');
    }
    const raw = send({ ...params, text: name });
    chatOf(params).messages.at(-1)!.file = { as, bytes };
    const file_id = `file-${state.newId()}`;
    state.files.set(file_id, { bytes, size: bytes.length, path: `files/${file_id}` });
    const stored = { file_id, file_unique_id: file_id, file_size: bytes.length, file_name: name };
    Object.assign(raw, { text: undefined, [as]: as === 'photo' ? [stored] : stored });
    return raw;
  }

  function draft(params: Params) {
    const chat = chatOf(params);
    check(chat.chat.type === 'private', 'TEXTDRAFT_PEER_INVALID');
    check(Number.isSafeInteger(params.draft_id) && params.draft_id !== 0, 'RANDOM_ID_INVALID');
    const shown = { ...appear(chat, params, read(params, true)), id: params.draft_id, canStop: !!params.can_stop };
    pace(chat, 'action');
    const earlier = chat.drafts.get(shown.threadId);
    if (earlier && earlier.id === shown.id) shown.versions.unshift(...earlier.versions);
    chat.drafts.set(shown.threadId, shown as Shown);
    return true;
  }

  function edit(params: Params, change: (message: Shown) => Content) {
    const chat = chatOf(params);
    const message = chat.messages.find(({ id }) => id === params.message_id);
    check(message, 'message to edit not found');
    const content = change(message);
    const look = (it: Content) => JSON.stringify([it.markdown ?? it.text.trim(), it.entities, it.buttons]);
    check(
      look(content) !== look(message),
      'message is not modified: specified new message content and reply markup are exactly the same as a current content and reply markup of the message',
    );
    pace(chat, 'edit');
    if (content.text !== message.text) message.versions.push(content.text);
    Object.assign(message, content);
    const edit_date = Math.floor(Date.now() / 1000);
    return Object.assign(message.raw, body(content), { reply_markup: params.reply_markup, edit_date });
  }

  return {
    getMe: () => BOT,
    deleteWebhook({ drop_pending_updates }) {
      state.settings.webhook = false;
      if (drop_pending_updates) state.updates = [];
      return true;
    },
    async getUpdates({ offset, limit = 100, timeout = 0, allowed_updates }, hungUp) {
      if (state.settings.webhook)
        throw new Refusal(409, "Conflict: can't use getUpdates method while webhook is active");
      poller?.abort();
      const mine = new AbortController();
      poller = mine;
      state.allowedUpdates = allowed_updates ?? state.allowedUpdates;
      if (offset < 0) state.updates = state.updates.slice(offset);
      if (offset > 0) state.updates = state.updates.filter(({ update_id }) => update_id >= offset);
      state.changed();
      const over = new AbortController();
      const end = () => over.abort();
      const timer = setTimeout(end, timeout * 1000);
      for (const signal of [mine.signal, hungUp]) signal.addEventListener('abort', end);
      while (timeout > 0 && state.updates.length === 0 && !over.signal.aborted) {
        await once(state.changes, 'change', { signal: over.signal }).catch(() => {});
      }
      clearTimeout(timer);
      if (mine.signal.aborted) {
        const advice = 'make sure that only one bot instance is running';
        throw new Refusal(409, `Conflict: terminated by other getUpdates request; ${advice}`);
      }
      return state.updates.slice(0, Math.min(limit, 100));
    },
    sendMessage: send,
    sendRichMessage: send,
    sendPhoto: (params) => sendFile(params, 'photo'),
    sendDocument: (params) => sendFile(params, 'document'),
    sendMessageDraft: draft,
    sendRichMessageDraft: draft,
    editMessageText: (params) => edit(params, () => read(params)),
    editMessageReplyMarkup: (params) =>
      edit(params, (message) => ({ ...message, buttons: readKeyboard(params.reply_markup) })),
    deleteMessage(params) {
      const { messages, said } = chatOf(params);
      const index = messages.findIndex(({ id }) => id === params.message_id);
      check(index >= 0 || said.delete(params.message_id), 'message to delete not found');
      if (index >= 0) messages.splice(index, 1);
      return true;
    },
    sendChatAction(params) {
      const chat = chatOf(params);
      check(
        /^(typing|choose_sticker|find_location|(upload|record)_\w+)$/.test(params.action),
        'wrong parameter action',
      );
      pace(chat, 'action');
      return true;
    },
    answerCallbackQuery({ callback_query_id, text = '' }) {
      check(text.length <= 200, 'MESSAGE_TOO_LONG');
      check(
        state.openQueries.delete(callback_query_id),
        'query is too old and response timeout expired or query ID is invalid',
      );
      return true;
    },
    setMyCommands({ commands, scope, language_code }) {
      check(!scope || SCOPES.test(scope.type), "can't parse BotCommandScope: unsupported type specified");
      if (scope?.type.startsWith('chat')) check(state.chats.has(Number(scope.chat_id)), 'chat not found');
      check(/^([a-z]{2})?$/.test(language_code ?? ''), 'invalid language code specified');
      check(commands.length <= 100, 'BOT_COMMANDS_TOO_MUCH');
      for (const { command, description } of commands) {
        check(/^[a-z0-9_]{1,32}$/.test(command), 'BOT_COMMAND_INVALID');
        check(description && description.length <= 256, 'BOT_COMMAND_DESCRIPTION_INVALID');
      }
      state.commands.set(commandsKey(scope, language_code), commands);
      return true;
    },
    deleteMyCommands({ scope, language_code }) {
      state.commands.delete(commandsKey(scope, language_code));
      return true;
    },
    getFile({ file_id }) {
      const file = state.files.get(file_id);
      check(file, 'invalid file_id');
      check(file.size <= MAX_DOWNLOAD, 'file is too big');
      return { file_id, file_unique_id: file_id, file_size: file.size, file_path: file.path };
    },
    download({ file_id }) {
      const file = state.files.get(file_id);
      if (!file || file.size > MAX_DOWNLOAD) throw new Refusal(404, 'Not Found');
      return file.bytes;
    },
  };
}
