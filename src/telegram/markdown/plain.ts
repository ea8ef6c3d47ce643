import type { MessageEntity } from 'grammy/types';
import { type Container, type MarkdownBlock, type Row, sharedDepth, type Table } from './blocks.ts';
import { type Capacity, cutSpans, type TextSpan, textOf } from './spans.ts';

/** An ordinary message, to send with link previews off. */
export interface PlainMessage {
  text: string;
  entities: MessageEntity[];
}

const STYLES = ['blockquote', 'pre', 'url', 'bold', 'italic', 'strikethrough', 'code'] as const;
type StyleName = (typeof STYLES)[number];

const MESSAGE: Capacity = {
  size: 4096,
  sizeOf: (span) => span.text.length,
  entities: 100,
  entitiesOf: (span, previous) =>
    STYLES.filter((style) => span[style] !== undefined && span[style] !== previous?.[style]).length,
};
/** Longer cells overflow, so that one of them does not widen every row. */
const MAX_COLUMN_WIDTH = 40;
const WIDE = /[\p{Emoji_Presentation}\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\uff01-\uff60]/gu;

/** Matches the @ that starts a username, or a link up to its @, where Telegram detects no username. */
const LINK_OR_AT = /(?<![^\s(])https?:\/\/(?:[a-z\d]+\.)+[a-z]{2,}\/[\w/-]{0,100}@|(?<![A-Za-z\d])@(?=\w|$)/g;

/** Telegram detects @usernames in ordinary messages and has no switch for it; an invisible word joiner hides them. */
export function withoutMentions(text: string): string {
  return text.replace(LINK_OR_AT, (found) => (found === '@' ? '@\u2060' : found));
}

export function toPlain(blocks: MarkdownBlock[]): PlainMessage[] {
  return toMessages(blocks.flatMap((block, index) => blockSpans(block, blocks[index - 1])));
}

export function toMessages(spans: TextSpan[]): PlainMessage[] {
  return cutSpans(spans, MESSAGE)
    .map(toMessage)
    .filter(({ text }) => text.trim());
}

function toMessage(spans: TextSpan[]): PlainMessage {
  const entities: MessageEntity[] = [];
  const latest: Partial<Record<StyleName, MessageEntity>> = {};
  let offset = 0;
  spans.forEach((span, index) => {
    const { length } = span.text;
    for (const style of STYLES) {
      if (span[style] === undefined) continue;
      const open = span[style] === spans[index - 1]?.[style] && latest[style];
      if (open) open.length += length;
      else entities.push((latest[style] = { ...entityType(style, span), offset, length }));
    }
    offset += length;
  });
  return { text: textOf(spans), entities };
}

function entityType(
  style: StyleName,
  { url = '', pre }: TextSpan,
): { type: Exclude<StyleName, 'url'>; language?: string } | { type: 'text_link'; url: string } {
  if (style === 'url') return { type: 'text_link', url };
  return style === 'pre' && pre ? { type: style, language: pre } : { type: style };
}

/** The block, with the gap that separates it from the one before. Quotations cannot nest, so any depth of them is one. */
function blockSpans(block: MarkdownBlock, previous: MarkdownBlock | undefined): TextSpan[] {
  const depth = sharedDepth(block, previous);
  const isQuote = ({ kind }: Container): boolean => kind === 'quote';
  const isTight = block.within[depth]?.kind === 'item' && previous?.within.some((it) => !isQuote(it));
  const gap: TextSpan = { text: previous ? (isTight ? '\n' : '\n\n') : '' };
  if (block.within.slice(0, depth).some(isQuote)) gap.blockquote = true;

  const checked = block.kind === 'text' ? block.checked : undefined;
  const box = checked === undefined ? '' : checked ? '☑ ' : '☐ ';
  const markers = block.within.map((container, index) => {
    if (container.kind === 'quote') return '';
    if (index < depth) return '    ';
    if (container.number !== undefined) return `${container.number}. `;
    return box && index === block.within.length - 1 ? '' : '• ';
  });
  const lead = markers.join('') + box;
  const isPre = block.kind !== 'text' && block.kind !== 'rule';
  const spans = [{ text: isPre ? lead.trim() && `${lead}\n` : lead }, ...leafSpans(block)];
  const body = block.within.some(isQuote) ? spans.map((span): TextSpan => ({ ...span, blockquote: true })) : spans;
  return [gap, ...body].filter((span) => span.text);
}

function leafSpans(block: MarkdownBlock): TextSpan[] {
  switch (block.kind) {
    case 'text':
      return block.spans.map((span) => ({
        ...span,
        ...(block.heading && { bold: true }),
        ...(span.formula && { code: true }),
        text: span.code || span.formula ? span.text : withoutMentions(span.text),
      }));
    case 'formula':
      return [{ text: block.text, pre: 'latex' }];
    case 'code':
      return [{ text: block.text, pre: block.language }];
    case 'table':
      return tableSpans(block);
    default:
      return [{ text: '———' }];
  }
}

/** Aligned text, in pieces that each fit a message and repeat the header. */
function tableSpans(table: Table): TextSpan[] {
  const cells = [table.header, ...table.rows].map(cellTexts);
  const widths = table.header.map((_, column) =>
    Math.min(MAX_COLUMN_WIDTH, Math.max(1, ...cells.map((row) => widthOf(row[column] ?? '')))),
  );
  const [title, ...lines] = cells.map((row) =>
    row
      .map((cell, column) => pad(cell, widths[column] ?? 0, table.align[column]))
      .join(' | ')
      .trimEnd(),
  );
  const header = `${title}\n${widths.map((width) => '-'.repeat(width)).join('-+-')}`;
  const repeated = header.length <= MESSAGE.size / 2 ? `${header}\n` : '';
  const spans: TextSpan[] = [];
  let text = header;
  lines.forEach((line, index) => {
    if (index === 0 || text.length + line.length < MESSAGE.size) {
      text += `\n${line}`;
    } else {
      spans.push({ text, pre: '', whole: true }, { text: '\n' });
      text = repeated + line;
    }
  });
  return [...spans, { text, pre: '', whole: true }];
}

/** A code block holds no links, so their addresses are spelled out. */
function cellTexts(row: Row): string[] {
  const spell = ({ text, url }: TextSpan): string => (url && !url.includes(text) ? `${text} (${url})` : text);
  return row.map((cell) => cell.map(spell).join('').replace(/\s+/g, ' '));
}

/** In columns of a fixed-width font. */
function widthOf(text: string): number {
  return text
    .replace(WIDE, '..')
    .replace(/[\p{M}\p{Cf}]/gu, '')
    .replace(/./gu, '.').length;
}

function pad(text: string, width: number, align: Table['align'][number] | undefined): string {
  const room = Math.max(0, width - widthOf(text));
  const before = align === 'right' ? room : align === 'center' ? Math.floor(room / 2) : 0;
  return ' '.repeat(before) + text + ' '.repeat(room - before);
}
