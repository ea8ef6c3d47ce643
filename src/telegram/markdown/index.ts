import type { InputRichMessage } from 'grammy/types';
import { clean } from '../../platform/text/text.ts';
import { parseBlocks } from './blocks.ts';
import { type PlainMessage, toMessages, toPlain, withoutMentions } from './plain.ts';
import { needsRich, toRich } from './rich.ts';
import { tailOf } from './tail.ts';

/** As much of an answer as fits one rich message, written as ordinary messages. */
export interface AnswerPart {
  /**
   * The same content as one rich message, to try first. It is there only if ordinary messages cannot show the
   * content well, because older apps show a rich message as blank while the API reports success.
   */
  markdown?: string;
  plain: PlainMessage[];
}

const PREVIEW_LENGTH = 4000;
/** How far back a preview looks for the code fence or table header that its text is under. */
const PREVIEW_CONTEXT = 100_000;

/** The `rich_message` to send. With detection on, Telegram would turn a bare @username into a mention. */
export function richMessage(markdown: string): Pick<InputRichMessage, 'markdown' | 'skip_entity_detection'> {
  return { markdown, skip_entity_detection: true };
}

/** A model's Markdown as messages that fit Telegram's limits and hold only text, formatting and links. */
export function renderAnswer(modelMarkdown: string): AnswerPart[] {
  return toRich(parseBlocks(modelMarkdown)).map(({ markdown, blocks }) => ({
    markdown: blocks.some(needsRich) ? markdown : undefined,
    plain: toPlain(blocks),
  }));
}

/** The end of an unfinished answer, as much as fits one ordinary message. */
export function renderPreview(modelMarkdownSoFar: string): AnswerPart | undefined {
  const recent = modelMarkdownSoFar.slice(-PREVIEW_CONTEXT);
  for (let length = PREVIEW_LENGTH; length > 0; ) {
    const parts = renderAnswer(tailOf(recent, length));
    const sizes = parts.flatMap((part) => part.plain.map(({ text }) => text.length));
    if (parts.length <= 1 && sizes.length <= 1) return parts[0];
    // The next try takes a little less than the share that fitted into the first message.
    const share = (sizes[0] ?? 0) / sizes.reduce((sum, size) => sum + size, 1);
    length = Math.floor(Math.min(length, recent.length) * Math.max(share, 0.1) * 0.9);
  }
  return undefined;
}

/** hango's own text, as it is. It can quote what a model wrote, such as a memory, so it mentions nobody. */
export function splitPlain(text: string): PlainMessage[] {
  return toMessages([{ text: withoutMentions(clean(text)) }]);
}
