import { type Container, type MarkdownBlock, type Row, sharedDepth, type Table } from './blocks.ts';
import { cutSpans, type TextSpan, trim } from './spans.ts';

interface RichMessage {
  markdown: string;
  blocks: MarkdownBlock[];
}

const MAX_LENGTH = 32_768;
const MAX_BLOCKS = 500;
const MAX_COLUMNS = 20;
/** What one block may take, leaving room for its markers, and for a heading or a few lines before it. */
const ROOM = { size: 30_000, rows: 450 };
const REFERENCES: Record<string, string> = { '<': '&lt;', '>': '&gt;', '&': '&amp;', '\n': '<br>' };
const ALIGNMENTS = { left: ':--', center: ':-:', right: '--:' };
/** Markup in Telegram's dialect, and what would start an automatic link, inside which escapes do not count. */
const SPECIAL = /[<>&\n\\`*_~[\]|$=#@]|!$|:(?=\/\/)|(?<=www)\./gi;
/** In LaTeX, what would start a tag, a link or an automatic link. */
const SPECIAL_IN_FORMULA = /<(?! )|\](?=\()|:(?=\/\/)|www(?=\.)|@/gi;
/** In a table, a bar would end the cell. */
const BARS: Record<string, string> = { '|': '\\vert{}', '\\|': '\\Vert{}' };
const WORD_JOINER = '\u2060';

/** Whether an ordinary message has no way to show the block. */
export function needsRich(block: MarkdownBlock): boolean {
  if (block.kind === 'text') return block.spans.some((span) => span.formula);
  return block.kind === 'table' || block.kind === 'formula';
}

/** Writes blocks as Rich Markdown, in as few messages as Telegram's limits allow. */
export function toRich(blocks: MarkdownBlock[]): RichMessage[] {
  const messages: RichMessage[] = [];
  let count = 0;
  for (const block of blocks.flatMap(splitBlock)) {
    const message = messages.at(-1);
    const previous = message?.blocks.at(-1);
    const markdown = write(block, previous);
    count += countBlocks(block, previous);
    if (message && count <= MAX_BLOCKS && message.markdown.length + markdown.length <= MAX_LENGTH) {
      message.markdown += markdown;
      message.blocks.push(block);
    } else {
      messages.push({ markdown: write(block, undefined), blocks: [block] });
      count = countBlocks(block, undefined);
    }
  }
  return messages;
}

/** How many of Telegram's blocks this takes. It errs on the high side, by counting a list for every item. */
function countBlocks(block: MarkdownBlock, previous: MarkdownBlock | undefined): number {
  const opened = block.within.length - sharedDepth(block, previous);
  return 2 * opened + (block.kind === 'table' ? block.rows.length + 2 : 1);
}

/** Pieces of `block` that each fit in a message. */
function splitBlock(block: MarkdownBlock): MarkdownBlock[] {
  const cut = (spans: TextSpan[], sizeOf: (span: TextSpan) => number): TextSpan[][] =>
    cutSpans(spans, { size: ROOM.size, sizeOf, entities: 0, entitiesOf: () => 0 });
  switch (block.kind) {
    case 'text': {
      const pieces = cut(block.spans, (span) => writeSpan(span).length);
      if (pieces.length <= 1) return [block];
      return pieces
        .map(trim)
        .filter((spans) => spans.length > 0)
        .map((spans, index) => ({ ...block, spans, checked: index === 0 ? block.checked : undefined }));
    }
    case 'code':
      return cut([{ text: block.text }], ({ text }) => write({ ...block, text }, undefined).length)
        .flat()
        .filter(({ text }) => text.trim())
        .map(({ text }) => ({ ...block, text: text.replace(/\n$/, '') }));
    case 'table':
      return splitColumns(block).flatMap((table) => splitRows(table, block.within));
    default:
      return [block];
  }
}

function splitColumns(table: Table): Table[] {
  return Array.from({ length: Math.ceil(table.header.length / MAX_COLUMNS) }, (_, index) => {
    const some = <T>(cells: T[]): T[] => cells.slice(index * MAX_COLUMNS, (index + 1) * MAX_COLUMNS);
    return { kind: 'table', align: some(table.align), header: some(table.header), rows: table.rows.map(some) };
  });
}

/** Each piece repeats the header. A table with a row too long for that becomes one paragraph for each row. */
function splitRows(table: Table, within: Container[]): MarkdownBlock[] {
  const margin = indent(within).length + 1;
  const sizeOf = (row: Row): number => writeRow(row).length + margin;
  const [headerSize, sizes] = [sizeOf(table.header), table.rows.map(sizeOf)];
  if (headerSize > ROOM.size / 4 || sizes.some((size) => headerSize + size > ROOM.size)) {
    return [table.header, ...table.rows].flatMap((row) => {
      const spans = trim(row.flatMap((cell, index) => (index > 0 ? [{ text: ' | ' }, ...cell] : cell)));
      return splitBlock({ kind: 'text', spans, within });
    });
  }
  const pieces: MarkdownBlock[] = [];
  let [from, used] = [0, headerSize];
  sizes.forEach((size, index) => {
    if (used + size > ROOM.size || index - from === ROOM.rows) {
      pieces.push({ ...table, rows: table.rows.slice(from, index), within });
      [from, used] = [index, headerSize];
    }
    used += size;
  });
  return [...pieces, { ...table, rows: table.rows.slice(from), within }];
}

function marker(container: Container): string {
  if (container.kind === 'quote') return '> ';
  return container.number === undefined ? '- ' : `${container.number}. `;
}

/** The prefix that keeps a line inside `containers`. */
function indent(containers: Container[]): string {
  return containers.map((it) => (it.kind === 'quote' ? marker(it) : ' '.repeat(marker(it).length))).join('');
}

/** The block, with the gap that separates it from the one before. */
function write(block: MarkdownBlock, previous: MarkdownBlock | undefined): string {
  const depth = sharedDepth(block, previous);
  const [outer, opened] = [indent(block.within.slice(0, depth)), block.within.slice(depth)];
  const body = writeLeaf(block).replaceAll('\n', `\n${indent(block.within)}`);
  const text = outer + opened.map(marker).join('') + body;
  if (!previous) return text;
  // A list stays tight where Markdown lets an item follow a line of text.
  const [next] = opened;
  const sibling = previous.within[depth];
  const isTight = next?.kind === 'item' && previous.kind === 'text' && followsText(next.number, sibling, depth);
  return isTight ? `\n${text}` : `\n${outer.trimEnd()}\n${text}`;
}

function followsText(number: number | undefined, sibling: Container | undefined, depth: number): boolean {
  if (sibling) return sibling.kind === 'item' && (sibling.number === undefined) === (number === undefined);
  return depth > 0 && (number ?? 1) === 1;
}

function writeLeaf(block: MarkdownBlock): string {
  switch (block.kind) {
    case 'text': {
      const text = writeSpans(block.spans).replace(/^(\d*)([-+:.)])/, '$1\\$2') || '&nbsp;';
      if (block.heading) return `${'#'.repeat(block.heading)} ${text}`;
      return block.checked === undefined ? text : `[${block.checked ? 'x' : ' '}] ${text}`;
    }
    case 'code': {
      const longestRun = (block.text.match(/`{3,}/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
      const fence = '`'.repeat(longestRun + 1);
      return `${fence}${block.language}\n${block.text}\n${fence}`;
    }
    case 'formula':
      return writeFormula(block.text, '$$');
    case 'table': {
      const rule = `|${block.align.map((align) => (align ? ALIGNMENTS[align] : '---')).join('|')}|`;
      return [writeRow(block.header), rule, ...block.rows.map(writeRow)].join('\n');
    }
    default:
      return '***';
  }
}

function writeRow(row: Row): string {
  const withoutBars = (span: TextSpan): TextSpan =>
    span.formula ? { ...span, text: span.text.replace(/\\[\\|]|\|/g, (found) => BARS[found] ?? found) } : span;
  return `| ${row.map((cell) => writeSpans(cell.map(withoutBars))).join(' | ')} |`;
}

function writeSpans(spans: TextSpan[]): string {
  return spans
    .map((span, index) => (touchesFormula(spans[index - 1], span) ? WORD_JOINER : '') + writeSpan(span))
    .join('');
}

/** A dollar sign next to a letter, a digit or another dollar sign may not count as a delimiter. */
function touchesFormula(first: TextSpan | undefined, second: TextSpan): boolean {
  if (first?.formula) return second.formula ?? /^[a-z\d]/i.test(second.text);
  return Boolean(second.formula) && /[a-z\d\\]/i.test(first?.text.at(-1) ?? '');
}

/**
 * Telegram takes a formula as raw LaTeX, in which Markdown's escapes do not count. So markup is broken up with spaces,
 * which LaTeX ignores: it then does nothing even if Telegram should read the formula as text.
 */
function writeFormula(latex: string, delimiter: '$' | '$$'): string {
  const text = latex
    .replace(/\s+/g, ' ')
    .replace(SPECIAL_IN_FORMULA, '$& ')
    .trim()
    .replace(/\\.|[$%]|\\$/g, (found) => (found.length === 1 ? `\\${found}` : found));
  return text && delimiter + text + delimiter;
}

/** Styles are tags, which unlike asterisks mean the same next to any character. */
function writeSpan(span: TextSpan): string {
  let text = span.formula
    ? writeFormula(span.text, '$')
    : span.text.replace(SPECIAL, (character) => REFERENCES[character] ?? `\\${character}`);
  if (span.code) text = /[`<[|\\\n]|^\s|\s$/.test(span.text) ? `<code>${text}</code>` : `\`${span.text}\``;
  if (span.strikethrough) text = `<s>${text}</s>`;
  if (span.italic) text = `<i>${text}</i>`;
  if (span.bold) text = `<b>${text}</b>`;
  return span.url ? `[${text}](${span.url})` : text;
}
