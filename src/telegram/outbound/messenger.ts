import type { Api } from 'grammy';
import type { InlineKeyboardMarkup, MessageEntity } from 'grammy/types';
import { LRUCache } from 'lru-cache';
import type { Button } from '../../core/outbox/outbox.ts';
import { isPrivate } from '../addresses.ts';
import { richMessage } from '../markdown/index.ts';
import type { Caller, Line, Signal } from './line.ts';
import { isTrouble } from './trouble.ts';

export type Content = { markdown: string } | { text: string; entities?: MessageEntity[]; buttons?: Button[] };

/** A link preview would have Telegram fetch whatever address a model wrote. */
const NO_LINK_PREVIEW = { link_preview_options: { is_disabled: true } };

/** The Bot API's ways to show content. Each throws a `Trouble`. */
export class Messenger {
  #richExists = true;
  /** What recent messages in groups show. */
  readonly #shown = new LRUCache<string, string>({ max: 100 });

  constructor(
    private readonly api: Api,
    readonly line: Line,
  ) {}

  /** Whether `show` took the Markdown. If not, the caller falls back to ordinary text. */
  async tryRich(markdown: string, show: (content: Content) => Promise<unknown>): Promise<boolean> {
    if (!this.#richExists) return false;
    try {
      await show({ markdown });
      return true;
    } catch (error) {
      if (!isTrouble(error, 'refused', 'no_such_method')) throw error;
      if (error.kind === 'no_such_method') this.#richExists = false;
      return false;
    }
  }

  /** Edits `messageId` if there is one and it still exists, and otherwise sends. Resolves to the message's id. */
  async put(caller: Caller, content: Content, messageId: number | undefined): Promise<number> {
    const { place } = caller;
    const shown = JSON.stringify(content);
    if (messageId !== undefined && this.#shown.get(`${place.chatId}:${messageId}`) === shown) return messageId;
    const edited = messageId !== undefined && (await this.#edit(caller, content, messageId));
    const id = edited ? messageId : await this.#send(caller, content);
    if (!isPrivate(place)) this.#shown.set(`${place.chatId}:${id}`, shown);
    return id;
  }

  /** Empty text shows Telegram's thinking placeholder. */
  async draft(caller: Caller, content: Content, draftId: number): Promise<void> {
    const { chatId, threadId } = caller.place;
    const options = { ...inThread(threadId), can_stop: true };
    await this.line.call(caller, (signal) =>
      'markdown' in content
        ? this.api.sendRichMessageDraft(chatId, draftId, richMessage(content.markdown), options, signal)
        : this.api.sendMessageDraft(chatId, draftId, content.text, { ...options, ...formatOf(content) }, signal),
    );
  }

  /** Skipped if it would have to wait, since that would hold up the first text. */
  async typing(caller: Caller): Promise<void> {
    const action: Caller = { ...caller, priority: 'action' };
    if (!this.line.isReady(action)) return;
    await this.line.call(action, (signal) => this.#sendTyping(caller, signal));
  }

  #sendTyping({ place }: Caller, signal: Signal): Promise<true> {
    return this.api.sendChatAction(place.chatId, 'typing', inThread(place.threadId), signal);
  }

  /** Sends or edits a message. The sign of typing serves to test whether the chat takes other calls. */
  #call<T>(caller: Caller, request: (signal: Signal) => Promise<T>): Promise<T> {
    return this.line.call(caller, request, () =>
      this.line.unpaced('action', (signal) => this.#sendTyping(caller, signal)).catch(() => false),
    );
  }

  async #send(caller: Caller, content: Content): Promise<number> {
    const { chatId, threadId } = caller.place;
    const thread = inThread(threadId);
    const sent = await this.#call<{ message_id: number }>(caller, (signal) =>
      'markdown' in content
        ? this.api.sendRichMessage(chatId, richMessage(content.markdown), thread, signal)
        : this.api.sendMessage(chatId, content.text, { ...thread, ...formatOf(content), ...NO_LINK_PREVIEW }, signal),
    );
    return sent.message_id;
  }

  async #edit(caller: Caller, content: Content, messageId: number): Promise<boolean> {
    const [body, format] =
      'markdown' in content ? [richMessage(content.markdown), {}] : [content.text, formatOf(content)];
    try {
      await this.#call(caller, (signal) =>
        this.api.editMessageText(caller.place.chatId, messageId, body, { ...format, ...NO_LINK_PREVIEW }, signal),
      );
      return true;
    } catch (error) {
      if (!isTrouble(error, 'unchanged', 'message_gone')) throw error;
      return error.kind === 'unchanged';
    }
  }
}

function inThread(threadId: number | undefined): { message_thread_id?: number } {
  return threadId === undefined ? {} : { message_thread_id: threadId };
}

function formatOf({ entities = [], buttons = [] }: Extract<Content, { text: string }>): {
  entities?: MessageEntity[];
  reply_markup?: InlineKeyboardMarkup;
} {
  const inline_keyboard = buttons.map(({ label, command }) => [{ text: label, callback_data: command }]);
  return { ...(entities.length > 0 && { entities }), ...(buttons.length > 0 && { reply_markup: { inline_keyboard } }) };
}
