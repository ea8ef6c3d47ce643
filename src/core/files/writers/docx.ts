import {
  Document,
  type FileChild,
  type ILevelsOptions,
  type IParagraphOptions,
  type IStylesOptions,
  Packer,
  Paragraph,
  Table,
  TableCell,
  TableRow,
} from 'docx';
import type { MarkedToken, Token, Tokens } from 'marked';
import { lex } from '../../../platform/text/markdown.ts';
import { fitForXml, unwritable, withoutFence } from './content.ts';
import { CODE_FONT, plainRuns, runsOf } from './docx-text.ts';

// Lengths are in twentieths of a point, and the sizes of fonts in half points.

/** That of an A4 page between its margins. */
const TEXT_WIDTH = 9026;
const INDENT = 425;
/** Word's own limit. */
const MOST_COLUMNS = 63;
const BULLETS = ['•', '◦', '▪'];
const GREY_LINE = { style: 'single', size: 8, color: 'BBBBBB', space: 6 } as const;
const HEADINGS = ['Heading1', 'Heading2', 'Heading3', 'Heading4', 'Heading5', 'Heading6'] as const;
const HEADING_SIZES = [36, 30, 26, 24, 22, 22];

const STYLES: IStylesOptions = {
  default: {
    document: { run: { font: 'Calibri', size: 22 }, paragraph: { spacing: { after: 140 } } },
    listParagraph: { paragraph: { spacing: { after: 60 } } },
    ...Object.fromEntries(
      HEADING_SIZES.map((size, level) => [
        `heading${level + 1}`,
        {
          run: { size, bold: true },
          paragraph: { keepNext: true, outlineLevel: level, spacing: { before: 240, after: 120 } },
        },
      ]),
    ),
  },
  paragraphStyles: [
    { id: 'Normal', name: 'Normal', quickFormat: true },
    { id: 'Quote', name: 'Quote', run: { color: '555555' }, paragraph: { border: { left: GREY_LINE } } },
    { id: 'Code', name: 'Code', run: { font: CODE_FONT, size: 19 }, paragraph: { shading: { fill: 'F3F3F3' } } },
    { id: 'TableText', name: 'Table Text', paragraph: { spacing: { before: 40, after: 40 } } },
  ],
};

/** Where a block stands in the document. */
interface Place {
  /** How many lists and quotations it is in. */
  depth: number;
  style?: 'Quote';
  /** The document's numberings, to which each list adds its own, so that it counts from its own start. */
  numberings: { reference: string; levels: ILevelsOptions[] }[];
}

export async function toDocx(markdown: string): Promise<Buffer> {
  if (!markdown.trim()) throw unwritable('The document is empty. Give its text as Markdown.');
  const numberings: Place['numberings'] = [];
  const tokens = lex(fitForXml(withoutFence(markdown, /^(markdown|md)$/i)));
  const children = blocksOf(tokens, { depth: 0, numberings });
  const author = { creator: 'hango', lastModifiedBy: 'hango' };
  return Packer.toBuffer(
    new Document({ ...author, styles: STYLES, numbering: { config: numberings }, sections: [{ children }] }),
  );
}

function blocksOf(tokens: Token[], place: Place): FileChild[] {
  const paragraph = (options: IParagraphOptions): Paragraph =>
    new Paragraph({
      style: options.heading ? undefined : place.style,
      indent: { left: place.depth * INDENT },
      ...options,
    });
  return (tokens as MarkedToken[]).flatMap((token): FileChild | FileChild[] => {
    switch (token.type) {
      case 'space':
        return [];
      case 'heading':
        return paragraph({ heading: HEADINGS[token.depth - 1], children: runsOf(token.tokens) });
      case 'blockquote':
        return blocksOf(token.tokens, { ...place, depth: place.depth + 1, style: 'Quote' });
      case 'list':
        return listOf(token, place);
      case 'code':
        return paragraph({ style: 'Code', children: plainRuns(codeLines(token)) });
      case 'hr':
        return paragraph({ border: { bottom: GREY_LINE } });
      case 'table':
        // Word joins two tables that have no paragraph between them.
        return [tableOf(withAllCells(token), place), paragraph({ spacing: { after: 0 } })];
      default:
        return paragraph({ children: runsOf(inlineTokens(token)) });
    }
  });
}

function inlineTokens(token: Token): Token[] {
  return ('tokens' in token && token.tokens) || [token];
}

/** One word after the opening fence names a language. More than that is text, and is kept. */
function codeLines({ lang = '', text }: Tokens.Code): string[] {
  return [...(/\s/.test(lang) ? [lang] : []), ...text.split('\n')];
}

function listOf({ ordered, start, items }: Tokens.List, place: Place): FileChild[] {
  const reference = ordered ? `numbers${place.numberings.length}` : `bullets${place.depth}`;
  if (!place.numberings.some((numbering) => numbering.reference === reference))
    place.numberings.push({ reference, levels: levelsOf(place.depth, ordered ? Number(start) : undefined) });
  const inside = { ...place, depth: place.depth + 1 };
  return items.flatMap(({ tokens, task }) => {
    // The item's first paragraph, with any checkbox before it, is what carries the bullet or number.
    const boxes = tokens[0]?.type === 'checkbox' ? 1 : 0;
    const lead = tokens.slice(0, boxes + Number(/^(text|paragraph)$/.test(tokens[boxes]?.type ?? '')));
    const marker: IParagraphOptions =
      task && !ordered
        ? { indent: { left: inside.depth * INDENT, hanging: INDENT } }
        : { numbering: { reference, level: place.depth } };
    const children = runsOf(lead.flatMap(inlineTokens));
    return [
      new Paragraph({ ...marker, style: place.style ?? 'ListParagraph', children }),
      ...blocksOf(tokens.slice(lead.length), inside),
    ];
  });
}

/** The levels of a numbering, down to `depth`. Without a `start`, they have bullets. */
function levelsOf(depth: number, start: number | undefined): ILevelsOptions[] {
  return Array.from({ length: depth + 1 }, (_, level) => ({
    level,
    start,
    format: start === undefined ? 'bullet' : 'decimal',
    text: start === undefined ? BULLETS[level % BULLETS.length] : `%${level + 1}.`,
    style: { paragraph: { indent: { left: (level + 1) * INDENT, hanging: INDENT } } },
  }));
}

/** marked drops the cells that a row has beyond the headings, so such a table is read again with more headings. */
function withAllCells(table: Tokens.Table): Tokens.Table {
  const lines = table.raw.split('\n').map((line) => line.trim().replace(/^\||(?<!\\)\|$/g, ''));
  const widths = lines.map((line) => line.replace(/\\./g, '').split('|').length);
  const columns = widths.reduce((most, width) => Math.max(most, width));
  if (columns > MOST_COLUMNS) throw unwritable(`A table in Word has at most ${MOST_COLUMNS} columns. Use .xlsx.`);
  const missing = columns - table.header.length;
  if (missing <= 0) return table;
  const padded = lines.map(
    (line, index) => line && `|${line} |${(index === 1 ? '-|' : ' |').repeat(columns - (widths[index] ?? 0))}`,
  );
  const [wider] = lex(padded.join('\n')) as MarkedToken[];
  if (wider?.type === 'table') return wider;
  throw unwritable('A row of a table has more cells than its headings. Write a | within a cell as \\|.');
}

function tableOf({ header, rows, align }: Tokens.Table, { depth }: Place): Table {
  const width = TEXT_WIDTH - depth * INDENT;
  // A column's share follows its longest text, within bounds that leave every column room for a word.
  const shares = header.map((_, column) =>
    [header, ...rows].reduce((most, row) => Math.max(most, Math.min(row[column]?.text.length ?? 0, 36) + 4), 8),
  );
  const total = shares.reduce((sum, share) => sum + share);
  const rowOf = (cells: Tokens.TableCell[]): TableRow => {
    const isHeader = cells === header;
    const children = cells.map(({ tokens }, column) => {
      const runs = runsOf(tokens, isHeader ? { bold: true } : {});
      const text = new Paragraph({ style: 'TableText', alignment: align[column] ?? undefined, children: runs });
      return new TableCell({ children: [text], shading: isHeader ? { fill: 'EEEEEE' } : undefined });
    });
    return new TableRow({ children, tableHeader: isHeader || undefined });
  };
  return new Table({
    rows: [header, ...rows].map(rowOf),
    width: { size: width, type: 'dxa' },
    indent: { size: depth * INDENT, type: 'dxa' },
    columnWidths: shares.map((share) => Math.floor((width * share) / total)),
    margins: { left: 100, right: 100 },
  });
}
