import type { MarkedToken, Token, Tokens } from 'marked';

/** A LaTeX formula among inline tokens. A renderer that has no form for it shows `raw`. */
export interface Formula {
  type: 'formula';
  /** As it was written, with its delimiters. */
  raw: string;
  text: string;
  /** A display formula on lines of its own. */
  isBlock: boolean;
}

/** What a placeholder stands for: a formula, or a character of the text that would be taken for a placeholder. */
export interface Hidden {
  raw: string;
  formula?: Formula;
  /** The placeholder's column in its line. */
  column: number;
}

export const MAX_FORMULA_LENGTH = 4000;

/** Placeholders are the characters of Unicode's last two planes, which are for private use. */
const FIRST_PLACEHOLDER = 0xf0000;
const PLACEHOLDERS = 0x20000;
const PLACEHOLDER = /([\u{f0000}-\u{10ffff}])/gu;
/** Escapes are matched too, so that `\$` and `\\(` open nothing. */
const OPENER = /\\[\\$([]|\$+|[\u{f0000}-\u{10ffff}]/gu;
/** For each opening delimiter, a pattern for the formula and the closing delimiter that follow it. */
const BODIES: Record<string, RegExp> = {
  '\\(': /^((?:[^\\]|\\[^()])+)\\\)/,
  '\\[': /^((?:[^\\]|\\[^[\]])+)\\\]/,
  $$: /^((?:[^\\$]|\\[\s\S])+)\$\$(?!\$)/,
  $: /^((?:[^\\$\n]|\\.)+)\$(?!\$)/,
};
/** A formula crosses neither the edge of code nor a blank line. */
const BOUNDARY = /`|~~~|\n[ \t>]*\n/;
/** The markers of the quotations and list items that a line is in. */
const MARGIN = /^(?:[ \t>]|(?:[-*+]|\d+[.)])[ \t])*/;
const LONGEST_MARGIN = 64;

const LATEX = /\\[a-zA-Z]|\^|_\{/;
const EQUATION = /\S\s*[=+<>]\s*\S/;
const TWO_WORDS = /\p{L}{2}\s+[\p{L}\p{N}]|[\p{L}\p{N}]\s+\p{L}{2}/u;
/** What lies between two prices or shell variables: loose punctuation at an end, a name in capitals, or markup. */
const BETWEEN_DOLLARS = /^[?!@#*),;:"]|[-–—+*/=:,;"([&@.]$|[A-Z]{5}|\*\*|:\/\//;

/**
 * Puts one placeholder character in place of each formula, so that the lexer does not read LaTeX's asterisks, bars and
 * backslashes as Markdown. What each placeholder stands for is added to `hidden`.
 */
export function hideFormulas(markdown: string, hidden: Hidden[]): string {
  let result = '';
  let done = 0;
  let lineStart = '';
  let column = 0;
  function append(text: string): void {
    const start = text.lastIndexOf('\n') + 1;
    if (start > 0) [lineStart, column] = ['', 0];
    if (column < LONGEST_MARGIN) lineStart += text.slice(start, start + LONGEST_MARGIN);
    column += text.length - start;
    result += text;
  }

  for (const { 0: opener, index } of markdown.matchAll(OPENER)) {
    if (index < done) continue;
    append(markdown.slice(done, index));
    done = index;
    const isCharacter = !/^[\\$]/.test(opener);
    const formula = isCharacter ? undefined : readFormula(markdown, index, opener, lineStart);
    if (!formula && !isCharacter) continue;
    const raw = formula?.raw ?? opener;
    done += raw.length;
    if (hidden.length === PLACEHOLDERS) append(raw.replace(PLACEHOLDER, '\uFFFD'));
    else append(String.fromCodePoint(FIRST_PLACEHOLDER + hidden.push({ raw, formula, column }) - 1));
  }
  return result + markdown.slice(done);
}

/** The formula that `opener` starts at `index`, if it does. `lineStart` is the start of its line, up to the opener. */
function readFormula(markdown: string, index: number, opener: string, lineStart: string): Formula | undefined {
  const from = index + opener.length;
  const [rest, body] = BODIES[opener]?.exec(markdown.slice(from, from + MAX_FORMULA_LENGTH)) ?? [];
  if (!rest || !body || BOUNDARY.test(body) || !/[\p{L}\p{N}]/u.test(body)) return undefined;
  const after = markdown.slice(from + rest.length, from + rest.length + LONGEST_MARGIN);
  const margin = MARGIN.exec(lineStart)?.[0] ?? '';
  const isBlock = (opener === '$$' || opener === '\\[') && margin === lineStart && /^[ \t]*(\n|$)/.test(after);
  const quotes = margin.split('>').length - 1;
  const text = quotes > 0 ? body.replace(new RegExp(`\\n(?:[ \\t]*>){1,${quotes}}`, 'g'), '\n') : body;
  if (!isBlock && !isMeantAsFormula(opener, text, markdown[index - 1] ?? '', after)) return undefined;
  return { type: 'formula', raw: opener + rest, text: text.trim().replace(/\n[ \t]+/g, '\n'), isBlock };
}

/** Within a line, dollar signs are more often prices or shell variables, and `\[` an escaped bracket. */
function isMeantAsFormula(opener: string, body: string, before: string, after: string): boolean {
  if (opener === '\\(') return true;
  const isLatex = LATEX.test(body);
  if (!isLatex && (TWO_WORDS.test(body) || spansCells(body))) return false;
  if (opener === '\\[') return isLatex || EQUATION.test(body);
  if (/[A-Za-z\d]/.test(before) || /^(?!th\b)[A-Za-z\d{(]/.test(after)) return false;
  const [startsLoose, endsLoose] = [/^\s/.test(body), /\s$/.test(body)];
  if (opener === '$' && startsLoose !== endsLoose) return false;
  if (isLatex) return true;
  return !BETWEEN_DOLLARS.test(body.trim()) && (!(startsLoose || endsLoose) || EQUATION.test(body));
}

/** Whether a `|` in the body separates table cells, unlike those of `|x|` and `P(A | B)`. */
function spansCells(body: string): boolean {
  const outside = body.replace(/\([^()]*\)/g, '');
  return outside.includes(' | ') || outside.split('|').length % 2 === 0;
}

function lookUp(placeholder: string, hidden: Hidden[]): Hidden | undefined {
  return hidden[(placeholder.codePointAt(0) ?? 0) - FIRST_PLACEHOLDER];
}

/** Turns each placeholder into a `Formula` token, or back into its text if it turned out to be in code or a link's address. */
export function restoreTokens(tokens: Token[], hidden: Hidden[]): Token[] {
  return (tokens as MarkedToken[]).flatMap((token): Token | Token[] => {
    if (token.type === 'text' && !token.tokens) return splitText(token, hidden);
    const fields = token as Tokens.Generic;
    for (const field of ['raw', 'text', 'href', 'title', 'lang']) {
      const value: unknown = fields[field];
      if (typeof value === 'string') fields[field] = restoreText(value, hidden);
    }
    if (fields.tokens) fields.tokens = restoreTokens(fields.tokens, hidden);
    if (token.type === 'list') restoreTokens(token.items, hidden);
    if (token.type === 'table')
      for (const cell of [token.header, ...token.rows].flat()) cell.tokens = restoreTokens(cell.tokens, hidden);
    return token;
  });
}

function splitText(token: Tokens.Text, hidden: Hidden[]): Token[] {
  const pieces = token.raw.split(PLACEHOLDER);
  if (pieces.length === 1) return [token];
  return pieces.filter(Boolean).map((piece) => {
    const { formula, raw = piece } = lookUp(piece, hidden) ?? {};
    return formula ?? { type: 'text', raw, text: raw };
  });
}

/** Puts hidden text back. The lexer removed a list's or quote's margin from the line, so each hidden line loses it too. */
function restoreText(text: string, hidden: Hidden[]): string {
  return text.replace(PLACEHOLDER, (placeholder, _, index: number) => {
    const { raw = placeholder, column = 0 } = lookUp(placeholder, hidden) ?? {};
    if (!raw.includes('\n')) return raw;
    const margin = column - (index - text.lastIndexOf('\n', index) - 1);
    return margin > 0 ? raw.replace(new RegExp(`\\n[ \\t>]{0,${margin}}`, 'g'), '\n') : raw;
  });
}
