import type { InputRichMessage, MessageEntity } from 'grammy/types';
import { clean, truncate } from '../../common/text.ts';

/** One rich message, and the same content as ordinary messages for when Telegram refuses it. */
export interface Part {
  markdown: string;
  plain: PlainPart[];
}

/** An ordinary message, to send with link previews off. */
export interface PlainPart {
  text: string;
  entities: MessageEntity[];
}

/** The `rich_message` to send. With detection on, Telegram would turn a bare @username into a mention. */
export function richMessage(markdown: string): Pick<InputRichMessage, 'markdown' | 'skip_entity_detection'> {
  return { markdown, skip_entity_detection: true };
}

/** A part's text for the last resort, a message without entities, in which code no longer shields an @username. */
export function withoutMentions(text: string): string {
  return text.replace(/(?<![\p{L}\p{N}_])@(?=\w{3})/gu, '＠');
}

export function renderAnswer(modelMarkdown: string): Part[] {
  return splitPlain(withoutMentions(modelMarkdown)).map((part) => ({
    markdown: part.text.replace(/[\\`*_~[\]<>&|$=#]/g, '\\$&'),
    plain: [part],
  }));
}

export function renderPreview(modelMarkdownSoFar: string): Part | undefined {
  return renderAnswer(modelMarkdownSoFar.slice(-4096))[0];
}

/** hango's own text, as it is. */
export function splitPlain(text: string): PlainPart[] {
  const parts: PlainPart[] = [];
  for (let rest = clean(text); rest; ) {
    const head = truncate(rest, 4096);
    if (head.trim()) parts.push({ text: head, entities: [] });
    rest = rest.slice(head.length);
  }
  return parts;
}
