import { type Api, InputFile } from 'grammy';
import type { Message, MessageEntity } from 'grammy/types';
import { LRUCache } from 'lru-cache';
import type { Upload } from '../../core/files/file.ts';
import type { ChatText } from '../../core/outbox/outbox.ts';
import { isPrivate } from '../addresses.ts';
import { type GrammySignal, UPLOAD_SECONDS } from '../bot.ts';
import { richMessage } from '../markdown/index.ts';
import { isApiError } from './errors.ts';
import type { ApiRequest, CallOptions, RateLimiter } from './rate-limiter.ts';

export type PlainContent = ChatText & { entities?: MessageEntity[] };
export type MessageContent = { markdown: string } | PlainContent;

/** A link preview would have Telegram fetch whatever address a model wrote. */
const NO_LINK_PREVIEW = { link_preview_options: { is_disabled: true } };

/** The Bot API's ways to show content. Each throws a `BotApiError`. */
export class Messenger {
  #hasRichMessages = true;
  /** What recent messages in groups show, so that an edit which changes nothing is skipped. */
  readonly #shown = new LRUCache<string, string>({ max: 100 });

  constructor(
    private readonly api: Api,
    readonly limiter: RateLimiter,
  ) {}

  /** Whether there was Markdown and `show` took it. If not, the caller falls back to ordinary text. */
  async tryRich(markdown: string | undefined, show: (content: MessageContent) => Promise<unknown>): Promise<boolean> {
    if (markdown === undefined || !this.#hasRichMessages) return false;
    try {
      await show({ markdown });
      return true;
    } catch (error) {
      if (!isApiError(error, 'refused', 'no_such_method')) throw error;
      if (error.kind === 'no_such_method') this.#hasRichMessages = false;
      return false;
    }
  }

  /** Edits `messageId` if there is one and it still exists, and otherwise sends. Resolves to the message's id. */
  async put(call: CallOptions, content: MessageContent, messageId: number | undefined): Promise<number> {
    const { place } = call;
    const shown = JSON.stringify(content);
    if (messageId !== undefined && this.#shown.get(`${place.chatId}:${messageId}`) === shown) return messageId;
    const edited = messageId !== undefined && (await this.#edit(call, content, messageId));
    const id = edited ? messageId : await this.#send(call, content);
    if (!isPrivate(place)) this.#shown.set(`${place.chatId}:${id}`, shown);
    return id;
  }

  /** A photo shows in the chat, scaled down. A document is the file as it is. Resolves to the message's id. */
  async upload(call: CallOptions, { name, bytes }: Upload, as: 'photo' | 'document'): Promise<number> {
    const { chatId, threadId } = call.place;
    const thread = { message_thread_id: threadId };
    // grammY puts the name in a header without quotes, where a semicolon would end it.
    const file = (): InputFile => new InputFile(bytes, name.replaceAll(';', '_'));
    const sent = await this.#call<{ message_id: number }>({ ...call, timeoutMs: UPLOAD_SECONDS * 1000 }, (signal) =>
      as === 'photo'
        ? this.api.sendPhoto(chatId, file(), thread, signal)
        : this.api.sendDocument(chatId, file(), thread, signal),
    );
    return sent.message_id;
  }

  /** Empty text shows Telegram's thinking placeholder. */
  async draft(call: CallOptions, content: MessageContent, draftId: number): Promise<void> {
    const { chatId, threadId } = call.place;
    const options = { message_thread_id: threadId, can_stop: true };
    await this.limiter.paced(call, (signal) =>
      'markdown' in content
        ? this.api.sendRichMessageDraft(chatId, draftId, richMessage(content.markdown), options, signal)
        : this.api.sendMessageDraft(chatId, draftId, content.text, { ...options, ...formatOf(content) }, signal),
    );
  }

  /** Shows the typing indicator, unless it would have to wait for a turn and so hold up the first text. */
  async typing(call: CallOptions): Promise<void> {
    const action: CallOptions = { ...call, priority: 'action' };
    if (this.limiter.isReady(action)) await this.limiter.paced(action, (signal) => this.#sendTyping(call, signal));
  }

  #sendTyping({ place }: CallOptions, signal: GrammySignal): Promise<true> {
    return this.api.sendChatAction(place.chatId, 'typing', { message_thread_id: place.threadId }, signal);
  }

  /** Sends or edits a message. If that keeps failing, a typing indicator tests whether the chat takes other calls. */
  #call<T>(call: CallOptions, request: ApiRequest<T>): Promise<T> {
    return this.limiter.paced(call, request, () =>
      this.limiter.unpaced('action', (signal) => this.#sendTyping(call, signal)).catch(() => false),
    );
  }

  async #send(call: CallOptions, content: MessageContent): Promise<number> {
    const { chatId, threadId } = call.place;
    const thread = { message_thread_id: threadId };
    const sent = await this.#call<{ message_id: number }>(call, (signal) =>
      'markdown' in content
        ? this.api.sendRichMessage(chatId, richMessage(content.markdown), thread, signal)
        : this.api.sendMessage(chatId, content.text, { ...thread, ...formatOf(content), ...NO_LINK_PREVIEW }, signal),
    );
    return sent.message_id;
  }

  async #edit(call: CallOptions, content: MessageContent, messageId: number): Promise<boolean> {
    const [body, format] =
      'markdown' in content ? [richMessage(content.markdown), {}] : [content.text, formatOf(content)];
    try {
      await this.#call(call, (signal) =>
        this.api.editMessageText(call.place.chatId, messageId, body, { ...format, ...NO_LINK_PREVIEW }, signal),
      );
      return true;
    } catch (error) {
      if (!isApiError(error, 'unchanged', 'message_gone')) throw error;
      return error.kind === 'unchanged';
    }
  }
}

function formatOf({ entities = [], buttons = [] }: PlainContent): Pick<Message, 'entities' | 'reply_markup'> {
  const inline_keyboard = buttons.map(({ label, command }) => [{ text: label, callback_data: command }]);
  return { ...(entities.length > 0 && { entities }), ...(buttons.length > 0 && { reply_markup: { inline_keyboard } }) };
}
