import type { MarkedToken, Token, Tokens } from 'marked';
import { type Formula, MAX_FORMULA_LENGTH } from '../../platform/text/formulas.ts';
import { lex } from '../../platform/text/markdown.ts';
import { clean } from '../../platform/text/text.ts';
import { type TextSpan, textOf, trim } from './spans.ts';

/** A quotation or a list item. Blocks in the same one share the object. */
export type Container = { kind: 'quote' } | { kind: 'item'; number: number | undefined };
export type Row = TextSpan[][];
export interface Table {
  kind: 'table';
  align: Tokens.Table['align'];
  header: Row;
  rows: Row[];
}
type Leaf =
  | { kind: 'text'; spans: TextSpan[]; heading?: number; checked?: boolean }
  | { kind: 'code'; text: string; language: string }
  | { kind: 'formula'; text: string }
  | { kind: 'rule' }
  | Table;
/** A model's text is parsed into these and written out again, so markup that has no type here cannot reach Telegram. */
export type MarkdownBlock = Leaf & { within: Container[] };
type SpanStyle = Omit<TextSpan, 'text'>;

const MAX_URL_LENGTH = 2048;
const MAX_ITEM_NUMBER = 999_999_999;
const STYLES = ['bold', 'italic', 'strikethrough', 'code', 'url'] as const;
/** LaTeX that could link to something or load it, and backticks, which could open code. */
const UNSAFE_LATEX = /\\(?:href|url|includegraphics|html[A-Z]|input|include|def|newcommand)|`/;
const LINE_BREAK = /\r\n?|[\v\f\u0085\u2028\u2029]/g;
const REFERENCES: Record<string, string> = { lt: '<', gt: '>', amp: '&', quot: '"', apos: "'", nbsp: '\u00a0' };

function normalize(text: string): string {
  return clean(text).replace(LINE_BREAK, '\n');
}

export function parseBlocks(markdown: string): MarkdownBlock[] {
  return blocksOf(lex(normalize(markdown)), []);
}

/** How many containers, from the outermost, two blocks share. */
export function sharedDepth(block: MarkdownBlock, previous: MarkdownBlock | undefined): number {
  const index = block.within.findIndex((container, depth) => container !== previous?.within[depth]);
  return index < 0 ? block.within.length : index;
}

function blocksOf(tokens: Token[], within: Container[]): MarkdownBlock[] {
  return (tokens as MarkedToken[]).flatMap((token): MarkdownBlock | MarkdownBlock[] => {
    switch (token.type) {
      case 'blockquote':
        return blocksOf(token.tokens, [...within, { kind: 'quote' }]);
      case 'list':
        return token.items.flatMap((item, index) => {
          const number = token.ordered ? Math.min(Number(token.start) + index, MAX_ITEM_NUMBER) : undefined;
          return itemBlocks(item, [...within, { kind: 'item', number }]);
        });
      case 'code': {
        const language = token.lang?.match(/^[\w+#.-]{1,32}(?=\s|$)/)?.[0] ?? '';
        if (!token.text.trim()) return [];
        if (language.toLowerCase() === 'math') return formulaBlock(token.text.trim(), within);
        return { kind: 'code', text: token.text, language, within };
      }
      case 'table': {
        const row = (cells: Tokens.TableCell[]): Row => cells.map((cell) => spansOf(cell.tokens));
        return { kind: 'table', align: token.align, header: row(token.header), rows: token.rows.map(row), within };
      }
      case 'hr':
        return { kind: 'rule', within };
      case 'heading':
        return textBlocks(token.tokens, within, token.depth);
      case 'paragraph':
      case 'text':
        return textBlocks(token.tokens ?? [token], within);
      default:
        return [];
    }
  });
}

/** A formula on lines of its own becomes a block between the text before it and the text after it. */
function textBlocks(tokens: Token[], within: Container[], heading?: number): MarkdownBlock[] {
  const blocks: MarkdownBlock[] = [];
  let from = 0;
  function addText(to: number): void {
    const spans = spansOf(tokens.slice(from, to));
    if (spans.length > 0) blocks.push({ kind: 'text', spans, heading, within });
    from = to + 1;
  }
  (tokens as (MarkedToken | Formula)[]).forEach((token, index) => {
    if (token.type !== 'formula' || !token.isBlock) return;
    addText(index);
    blocks.push(formulaBlock(token.text, within));
  });
  addText(tokens.length);
  return blocks;
}

function formulaBlock(text: string, within: Container[]): MarkdownBlock {
  return isSendable(text) ? { kind: 'formula', text, within } : { kind: 'code', text, language: 'latex', within };
}

/** Whether LaTeX may be sent as a formula. If not, it is shown as code. */
function isSendable(latex: string): boolean {
  return latex.length <= MAX_FORMULA_LENGTH && !UNSAFE_LATEX.test(latex);
}

function itemBlocks({ tokens, checked }: Tokens.ListItem, within: Container[]): MarkdownBlock[] {
  const blocks = blocksOf(tokens, within);
  const [first] = blocks;
  if (first?.kind === 'text' && !first.heading && first.within === within) first.checked = checked;
  else if (!first || checked !== undefined) blocks.unshift({ kind: 'text', spans: [], checked, within });
  return blocks;
}

function spansOf(tokens: Token[]): TextSpan[] {
  const spans: TextSpan[] = [];
  for (const span of styled(tokens, {})) {
    const last = spans.at(-1);
    const joins = last && !last.formula && !span.formula && STYLES.every((style) => last[style] === span[style]);
    if (joins) last.text += span.text;
    else if (span.text) spans.push(span);
  }
  return trim(spans);
}

function styled(tokens: Token[], style: SpanStyle): TextSpan[] {
  return (tokens as (MarkedToken | Formula)[]).flatMap((token): TextSpan | TextSpan[] => {
    switch (token.type) {
      case 'formula':
        if (!isSendable(token.text)) return { ...style, code: true, text: token.text };
        return { ...style, formula: true, whole: true, text: token.text };
      case 'strong':
        return styled(token.tokens, { ...style, bold: true });
      case 'em':
        return styled(token.tokens, { ...style, italic: true });
      case 'del':
        // A single tilde means "about" far more often than it strikes out.
        if (token.raw.startsWith('~~')) return styled(token.tokens, { ...style, strikethrough: true });
        return [{ ...style, text: '~' }, ...styled(token.tokens, style), { ...style, text: '~' }];
      case 'link':
      case 'image':
        return linkSpan(token, style);
      case 'codespan':
        return { ...style, code: true, text: token.text };
      case 'escape':
        return { ...style, text: token.text };
      case 'br':
        return { ...style, text: '\n' };
      case 'checkbox':
        return [];
      default:
        return { ...style, text: decode(token.raw) };
    }
  });
}

/** An image becomes a link to it. The label is one span, so that the address is written once. */
function linkSpan(token: Tokens.Link | Tokens.Image, style: SpanStyle): TextSpan {
  const isBare = token.type === 'link' && token.autolink;
  const label = isBare ? [{ ...style, text: token.text }] : styled(token.tokens, style);
  const text = textOf(label).trim() ? textOf(label) : token.href;
  return { ...(label.length === 1 ? label[0] : style), text, formula: undefined, url: safeUrl(token.href) };
}

/** A web or mail address, without the characters that mean something in Markdown or HTML. */
function safeUrl(href: string): string | undefined {
  if (!/^(https?:\/\/|mailto:)/i.test(href) || !URL.canParse(href)) return undefined;
  const encode = (character: string): string => `%${character.charCodeAt(0).toString(16).toUpperCase()}`;
  const url = new URL(href).href.replace(/[ "$()<>[\\\]`|]/g, encode);
  return url.length <= MAX_URL_LENGTH && URL.canParse(url) ? url : undefined;
}

/** Resolves character references, and `<br>`, which is the only way to break a line in a table's cell. */
function decode(text: string): string {
  return text.replace(
    /<br ?\/?>|&(?:#(\d{1,6}|x[\da-f]{1,5})|([a-z]{2,4}));/gi,
    (whole, code?: string, name?: string) => {
      if (code) return normalize(String.fromCodePoint(Number(`0${code}`)));
      return name ? (REFERENCES[name] ?? whole) : '\n';
    },
  );
}
