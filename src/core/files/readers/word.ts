import { unzipSync } from 'fflate';
import mammoth from 'mammoth';
import Turndown from 'turndown';
import type { Content, Upload } from '../file.ts';
import { counted, remarkOf } from './pages.ts';
import { checkTextLength, orDamaged } from './refusals.ts';
import { checkUnpackedSize } from './zip.ts';

/** As much of the DOM as is used here. */
interface Element {
  children: ArrayLike<Element>;
  nodeName: string;
  getAttribute(name: string): string | null;
}

/** mammoth would drop the styles that Word gives a title, and write struck-out text as if it still held. */
const STYLE_MAP = ["p[style-name='Title'] => h1:fresh", 'strike => del'];
/** Word's own limit, which a damaged file need not keep to. */
const MOST_COLUMNS = 63;

/** A Word document as Markdown, without its pictures. */
export async function readWord(upload: Upload): Promise<Content> {
  checkUnpackedSize(upload);
  let pictures = 0;
  const convertImage = mammoth.images.imgElement(async () => {
    pictures++;
    return { src: '' };
  });
  const options = { convertImage, styleMap: STYLE_MAP, includeEmbeddedStyleMap: false, externalFileAccess: false };
  const { value: html } = await orDamaged(upload.name, () => mammoth.convertToHtml({ buffer: upload.bytes }, options));
  const text = toMarkdown(html + headersAndFooters(upload));
  checkTextLength(upload.name, text.length);
  const remark = remarkOf(
    !text && 'It has no text.',
    pictures > 0 && `It has ${counted(pictures, 'picture')}, which cannot be shown from a Word file.`,
    pictures > 0 && !text && 'Ask the person to send it as a PDF or a photo.',
  );
  return { text, remark };
}

/** As HTML. mammoth leaves them out, though a letter's sender, date and telephone number often stand only there. */
function headersAndFooters({ bytes }: Upload): string {
  const parts = unzipSync(bytes, { filter: ({ name }) => /^word\/(header|footer)\d*\.xml$/.test(name) });
  const paragraphs = Object.values(parts).flatMap((part) => new TextDecoder().decode(part).split('</w:p>'));
  const lines = paragraphs.map(
    (xml) =>
      xml
        .replace(/<w:(tab|br)\/>/g, '<w:t> <')
        .match(/(?<=<w:t(?: [^<>]*)?>)[^<]*/g)
        ?.join('') ?? '',
  );
  const unique = [...new Set(lines.filter((line) => /\S/.test(line)))];
  return unique.length > 0 ? `<p>[Headers and footers]<br>${unique.join('<br>')}</p>` : '';
}

function toMarkdown(html: string): string {
  const turndown = new Turndown({ headingStyle: 'atx', bulletListMarker: '-' });
  // The text is for a model, not for a Markdown parser, so backslashes would only be noise.
  turndown.escape = (text) => text;
  turndown.addRule('picture', { filter: 'img', replacement: () => '' });
  turndown.addRule('struck out', { filter: 'del', replacement: (content) => `~~${content}~~` });
  // A table's cells are converted before the table is.
  const texts = new Map<Element, string>();
  turndown.addRule('cell', {
    filter: ['th', 'td'],
    replacement(content: string, cell: Element): string {
      texts.set(cell, content.trim().replace(/\s+/g, ' ').replaceAll('|', '\\|'));
      return '';
    },
  });
  turndown.addRule('table', { filter: 'table', replacement: (_content, table: Element) => tableText(table, texts) });
  turndown.addRule('link within the document', {
    filter: (node: Element) => node.getAttribute('href')?.startsWith('#') ?? false,
    // mammoth ends each footnote with an arrow that links back to its mark.
    replacement: (content) => (content === '↑' ? '' : content),
  });
  return turndown.turndown(html);
}

/** HTML leaves out the cells that a merged one covers. They are put back, so that each cell stays under its heading. */
function tableText(table: Element, texts: Map<Element, string>): string {
  const rows = Array.from(table.children).flatMap((part) =>
    part.nodeName === 'TR' ? part : Array.from(part.children),
  );
  const grid = rows.map((): string[] => []);
  for (const [top, row] of rows.entries()) {
    let left = 0;
    for (const cell of Array.from(row.children)) {
      while (grid[top]?.[left] !== undefined) left++;
      const text = texts.get(cell) ?? '';
      const width = Math.min(Number(cell.getAttribute('colspan') ?? 1), MOST_COLUMNS);
      for (const [down, line] of grid.slice(top, top + Number(cell.getAttribute('rowspan') ?? 1)).entries()) {
        // Repeating the text would count an amount twice.
        line[left] = down === 0 ? text : text && '(as above)';
        for (let across = 1; across < width; across++) line[left + across] = '';
      }
    }
  }
  return `\n\n${grid.map((line) => `| ${line.join(' | ')} |`).join('\n')}\n\n`;
}
