import { cutPoint } from '../../platform/text/text.ts';

const FENCE = /^[ \t]*(`{3,}(?!.*`)|~{3,})(.*)$/gm;
const TABLE_HEAD = /^.*\|.*\n[ |:]*-[ |:-]*\n/;
const MAX_HEAD_LENGTH = 1000;

/** About the last `length` units of unfinished Markdown, made to read on their own. */
export function tailOf(markdown: string, length: number): string {
  const from = tailStart(markdown, length);
  const head = reopening(markdown.slice(0, from));
  const tail = (head.length < length ? head : '') + markdown.slice(from);
  return openFence(tail) ? tail : closeLastLine(tail);
}

/** The start of a line if one is near, or else of a word or a character. */
function tailStart(markdown: string, length: number): number {
  const earliest = markdown.length - length;
  if (earliest <= 0) return 0;
  const lineBreak = markdown.indexOf('\n', earliest);
  if (lineBreak >= 0 && lineBreak < earliest + length / 2) return lineBreak + 1;
  const near = Math.max(0, earliest - 64);
  return near + cutPoint(markdown.slice(near), earliest - near);
}

/** The fence or table header that is still in force after `before`. */
function reopening(before: string): string {
  const fence = openFence(before);
  if (fence) return `${fence}\n`;
  const blank = before.lastIndexOf('\n\n');
  const start = before.lastIndexOf('\n', before.indexOf('|', blank)) + 1;
  return (start > blank && before.slice(start, start + MAX_HEAD_LENGTH).match(TABLE_HEAD)?.[0]) || '';
}

/** The line that opened a code block which `markdown` leaves open. */
function openFence(markdown: string): string | undefined {
  let open: { fence: string; line: string } | undefined;
  for (const [line, fence = '', info = ''] of markdown.matchAll(FENCE)) {
    if (!open) open = { fence, line: line.trim() };
    else if (fence.startsWith(open.fence) && !info.trim()) open = undefined;
  }
  return open?.line;
}

/** Hides markup that is half written: a link shows as its label, and open code or bold is closed. */
function closeLastLine(markdown: string): string {
  const start = markdown.lastIndexOf('\n') + 1;
  const line = markdown.slice(start).trimEnd();
  if (/^\s*(```|~~~)/.test(line)) return markdown;
  const isOpen = (text: string, mark: string): boolean => text.split(mark).length % 2 === 0;
  let closed = line.replace(/!?\[([^[\]]*)\]\([^()\s]*$/, '$1');
  if (isOpen(closed, '`')) closed = closed.endsWith('`') ? closed.slice(0, -1) : `${closed}\``;
  if (isOpen(closed.replace(/`[^`]*`/g, ''), '**')) {
    closed = closed.endsWith('**') ? closed.slice(0, -2) : `${closed.replace(/\*$/, '')}**`;
  }
  return markdown.slice(0, start) + closed;
}
