import { Lexer, type Token, Tokenizer, type Tokens, type TokensList } from 'marked';
import { type Hidden, hideFormulas, restoreTokens } from './formulas.ts';
import { cutPoint } from './text.ts';

/** How deep quotes and lists may nest. Telegram allows 16 levels: a list takes two, a paragraph one, and styles five. */
const MAX_BLOCK_DEPTH = 5;
const MAX_INLINE_DEPTH = 6;
/** Some inline patterns take quadratic time, so longer text is read in pieces. */
const MAX_INLINE_LENGTH = 4096;
const MANY_COLUMNS = /^.*\n((?:[ :-]*\|){9}.*)/;
const UNDERLINE_SOON = /^(?:.+\n){1,4} {0,3}[=-]+[ \t]*(?:\n|$)/;

/** Leaves HTML and link definitions as the text that they are. */
class TextTokenizer extends Tokenizer {
  override html(): undefined {}
  override tag(): undefined {}
  override def(): undefined {}

  /** marked would search the rest of a list item for an underline at each of its lines, which takes quadratic time. */
  override lheading(source: string): Tokens.Heading | undefined {
    return UNDERLINE_SOON.test(source) ? super.lheading(source) : undefined;
  }

  /** marked fills short rows with empty cells, so a wide table of them would be huge; it is shown as code instead. */
  override table(source: string): Tokens.Table | undefined {
    const columns = MANY_COLUMNS.exec(source)?.[1]?.split('|').length;
    const raw = columns && this.rules.block.table.exec(source)?.[0];
    if (!raw) return super.table(source);
    const isSparse = columns * raw.split('\n').length > 2 * raw.length;
    const code: Tokens.Generic = { type: 'code', raw, text: raw.trimEnd() };
    return (!isSparse && super.table(source)) || (code as Tokens.Table);
  }
}

/** marked recurses once per level of nesting and overflows the stack; here what lies too deep stays text. */
class BoundedLexer extends Lexer {
  #blockDepth = 0;
  #inlineDepth = 0;

  override blockTokens(source: string, tokens?: Token[], clipped?: boolean): TokensList;
  override blockTokens(source: string, tokens: Token[] = [], clipped?: boolean): Token[] {
    if (this.#blockDepth >= MAX_BLOCK_DEPTH) {
      const text: Tokens.Paragraph = { type: 'paragraph', raw: source, text: source, tokens: this.inline(source) };
      tokens.push(text);
      return tokens;
    }
    this.#blockDepth++;
    super.blockTokens(source, tokens, clipped);
    this.#blockDepth--;
    return tokens;
  }

  override inlineTokens(source: string, tokens: Token[] = []): Token[] {
    if (this.#inlineDepth >= MAX_INLINE_DEPTH) {
      tokens.push({ type: 'text', raw: source, text: source });
      return tokens;
    }
    this.#inlineDepth++;
    for (let rest = source; rest; ) {
      const cut = cutPoint(rest, MAX_INLINE_LENGTH);
      tokens.push(...super.inlineTokens(rest.slice(0, cut)));
      rest = rest.slice(cut);
    }
    this.#inlineDepth--;
    return tokens;
  }
}

/** marked's tokens, and among the inline ones a `Formula` for each formula. */
export function lex(markdown: string): Token[] {
  const hidden: Hidden[] = [];
  const text = hideFormulas(markdown.replace(/\r\n?/g, '\n'), hidden);
  const tokens = new BoundedLexer({ gfm: true, tokenizer: new TextTokenizer() }).lex(text);
  return hidden.length > 0 ? restoreTokens(tokens, hidden) : tokens;
}
