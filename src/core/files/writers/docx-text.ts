import { ExternalHyperlink, type IRunOptions, type ParagraphChild, Tab, TextRun } from 'docx';
import type { MarkedToken, Token, Tokens } from 'marked';
import { fitForXml } from './content.ts';

// The text within a paragraph of a Word document.

export const CODE_FONT = 'Courier New';
const LINE_BREAK = /\n|<br ?\/?>/i;
const ENTITIES = new Map(Object.entries({ amp: '&', lt: '<', gt: '>', quot: '"', apos: "'", nbsp: '\u00a0' }));

export function runsOf(tokens: Token[], style: IRunOptions = {}): ParagraphChild[] {
  return (tokens as MarkedToken[]).flatMap((token): ParagraphChild[] => {
    if (token.type === 'strong') return runsOf(token.tokens, { ...style, bold: true });
    if (token.type === 'em') return runsOf(token.tokens, { ...style, italics: true });
    if (token.type === 'del') return struckOut(token, style);
    if (token.type === 'link') return linkOf(token, style);
    if (token.type === 'image') return token.text ? runsOf(token.tokens, style) : plainRuns([token.href], style);
    if (token.type === 'codespan') return plainRuns([token.text], { ...style, font: CODE_FONT });
    if (token.type === 'escape') return plainRuns([token.text], style);
    if (token.type === 'br') return plainRuns(['', ''], style);
    if (token.type === 'checkbox') return plainRuns([token.checked ? '☑ ' : '☐ '], style);
    // Every line break is kept, since an address or a signature is written as consecutive lines.
    return plainRuns(token.raw.split(LINE_BREAK).map(withoutEntities), style);
  });
}

/** Word ignores line breaks and tabs within text, and has an element for each. */
export function plainRuns(lines: string[], style: IRunOptions = {}): TextRun[] {
  const pieces = lines.flatMap((line, index) => [...(index > 0 ? ['\n'] : []), ...line.split(/(\t)/).filter(Boolean)]);
  return pieces.map((piece) => {
    if (piece === '\n') return new TextRun({ ...style, break: 1 });
    // Among `children`, docx would take the text "CURRENT" for a page number.
    return new TextRun(piece === '\t' ? { ...style, children: [new Tab()] } : { ...style, text: piece });
  });
}

/** In "~5 to ~10" the tildes mean "about", so only a double one strikes text out. */
function struckOut({ raw, tokens }: Tokens.Del, style: IRunOptions): ParagraphChild[] {
  if (raw.startsWith('~~')) return runsOf(tokens, { ...style, strike: true });
  return [...plainRuns(['~'], style), ...runsOf(tokens, style), ...plainRuns(['~'], style)];
}

/** Only a web or mail address becomes a link. Any other is shown after its label, as a link's title is. */
function linkOf({ href, title, text, tokens }: Tokens.Link, style: IRunOptions): ParagraphChild[] {
  const url = URL.parse(withoutEntities(href));
  const canOpen = url && /^(https?|mailto):$/.test(url.protocol) && style.style !== 'Hyperlink';
  const labelStyle = canOpen ? { ...style, style: 'Hyperlink' } : style;
  const isBare = !text || text === href;
  const label = isBare ? plainRuns([href], labelStyle) : runsOf(tokens, labelStyle);
  const notes = [canOpen || isBare ? '' : href, title].filter(Boolean).map((note) => ` (${note})`);
  return [
    ...(canOpen ? [new ExternalHyperlink({ link: url.href, children: label })] : label),
    ...notes.flatMap((note) => plainRuns([note], style)),
  ];
}

function withoutEntities(text: string): string {
  return text.replace(/&(?:#(x[\da-f]{1,5}|\d{1,6})|(\w+));/gi, (entity, number?: string, name?: string) =>
    number ? fitForXml(String.fromCodePoint(Number(`0${number}`))) : (ENTITIES.get(name ?? '') ?? entity),
  );
}
