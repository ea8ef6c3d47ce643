import type { Db } from '../../platform/db/database.ts';
import type { Actor } from '../accounts/actor.ts';
import { type AttachmentBlock, filesOf, type Message } from '../sessions/message.ts';
import { type Candidate, type Cost, chooseShown, fits, REQUEST_LIMITS } from './budget.ts';
import { PDF, type Picture } from './file.ts';
import { loadPages, type PageSize, pageSizes, type StoredPage } from './pages.ts';
import { bytesOf, findFiles } from './store.ts';
import { type OutlinedFile, withOutline } from './unread.ts';

// How a prompt shows the files that its messages refer to. Every runtime and provider starts from this.

export type FilePart =
  { type: 'text'; text: string } | ({ type: 'picture' } & Picture) | { type: 'pdf'; name: string; bytes: Buffer };

export interface FileViews {
  /** What stands for one of the messages' blocks. It starts with a line that names the file. */
  partsOf: (block: AttachmentBlock) => FilePart[];
  /** The ids of the files that are only named, because newer ones have taken their room or they have been deleted. */
  leftOut: string[];
  /** The last block for which older files had to make room. */
  crowdedBy?: AttachmentBlock | undefined;
}

export interface Viewer {
  db: Db;
  actor: Actor;
  signal: AbortSignal;
  /** Whether the model has `file_read`. Without it, it gets as much of a long text as a request can hold. */
  canRead: boolean;
  /** Gives a short PDF as its pages, for a model or a channel that takes no PDFs. */
  withoutPdfs?: boolean | undefined;
}

export type MessageWithFiles = Pick<Message, 'runId' | 'content'>;

interface Showing extends Candidate {
  block: AttachmentBlock;
  file: OutlinedFile;
  pages: PageSize[];
  asPdf: boolean;
}

/** The tool that opens what a prompt leaves out. */
export const FILE_READ = 'file_read';
/** The most pages that a model without `file_read` gets of one file. */
const MOST_PAGES = 100;

export async function viewFiles(viewer: Viewer, messages: readonly MessageWithFiles[]): Promise<FileViews> {
  const blocks = messages.flatMap(({ runId, content }) => filesOf(content).map((block) => ({ block, runId, content })));
  const candidates = blocks.length > 0 ? await candidatesOf(viewer, blocks) : [];
  const { shown, crowdedBy } = chooseShown(candidates);
  const parts = new Map<AttachmentBlock, FilePart[]>();
  for (const { block } of blocks) parts.set(block, [label(block, 'It has been deleted.')]);
  for (const { block } of candidates)
    parts.set(block, [label(block, `It is not shown here${viewer.canRead ? '; file_read opens it' : ''}.`)]);
  for (const showing of shown) parts.set(showing.block, await show(viewer, showing));
  const leftOut = blocks.filter(({ block }) => !shown.some((showing) => showing.block === block));
  return {
    partsOf: (block) => parts.get(block) ?? [],
    leftOut: leftOut.map(({ block }) => block.id),
    crowdedBy: crowdedBy?.block,
  };
}

/** The text that a file opens with. Empty once it is deleted. */
export async function openingText(db: Db, actor: Actor, id: string): Promise<string> {
  const [file] = await findFiles(db, actor, [id]);
  const pages = await loadPages(db, id, 1, file?.outline?.opening ?? 0);
  return pages.map(({ text }) => text).join('\n');
}

/** What each block would show and cost. It loads no text and no picture. */
async function candidatesOf(
  viewer: Viewer,
  blocks: (MessageWithFiles & { block: AttachmentBlock })[],
): Promise<Showing[]> {
  const { db, actor, signal, canRead } = viewer;
  const files = new Map<string, OutlinedFile>();
  const ids = blocks.map(({ block }) => block.id);
  for (const file of await findFiles(db, actor, ids))
    files.set(file.id, await withOutline(db, file, { owner: actor.userId, signal }));

  const wanted = blocks.flatMap(({ block, runId, content }) => {
    const file = files.get(block.id);
    const last = block.page ?? (canRead ? (file?.outline.opening ?? 0) : MOST_PAGES);
    // If a message's PDFs do not all fit as they are, their pages stand in for them.
    const pdfs = filesOf(content)
      .flatMap(({ id }) => files.get(id) ?? [])
      .filter(({ outline }) => outline.isShortPdf);
    const takesPdfs = !viewer.withoutPdfs && fits(pdfs.map((pdf) => ({ cost: costAsPdf(pdf) })));
    if (!file) return [];
    const asPdf = takesPdfs && file.outline.isShortPdf && !block.page;
    return { block, runId, file, asPdf, range: { id: file.id, first: block.page ?? 1, last } };
  });
  const ranges = wanted.map(({ range }) => range);
  const sizes = await pageSizes(db, ranges);
  return wanted.map(({ range: { id, first, last }, ...each }): Showing => {
    const { block, file, asPdf } = each;
    const inRange = sizes
      .filter(({ fileId, number }) => fileId === id && number >= first && number <= last)
      .map((page) => (block.page || file.outline.pictured.includes(page.number) ? page : { ...page, picture: 0 }));
    const pages = leadingPages(inRange, block.page ?? file.outline.opening);
    const total = (measure: 'text' | 'picture'): number => pages.reduce((sum, page) => sum + page[measure], 0);
    const cost = asPdf
      ? costAsPdf(file)
      : { bytes: total('picture'), pictures: pages.filter(({ picture }) => picture).length, text: total('text') };
    const isLarge = file.media_type === PDF ? !file.outline.isShortPdf : pages.length < file.outline.pages;
    return { ...each, pages, cost, isLarge: isLarge && canRead && !block.page };
  });
}

function costAsPdf({ size, outline }: OutlinedFile): Cost {
  return { bytes: size, pictures: outline.pages, text: 0 };
}

/** The pages up to `opening`, and after it those that are plain text, for as long as a request can hold them. */
function leadingPages(pages: PageSize[], opening: number): PageSize[] {
  let text = 0;
  const end = pages.findIndex((page) => {
    text += page.text;
    return page.number > opening && (page.picture > 0 || text > REQUEST_LIMITS.text);
  });
  return end < 0 ? pages : pages.slice(0, end);
}

async function show({ db, canRead }: Viewer, { block, file, pages: sizes, asPdf }: Showing): Promise<FilePart[]> {
  const { remark, pages: count } = file.outline;
  if (asPdf) return [label(block, remark), { type: 'pdf', name: file.name, bytes: await bytesOf(db, file) }];
  const pages = await loadPages(db, file.id, sizes[0]?.number ?? 1, sizes.at(-1)?.number ?? 0);
  if (block.page) return [label(block, `Page ${block.page}.`), ...pages.flatMap(pictureOf)];

  const rest = canRead ? 'file_read gives the rest.' : 'You cannot see the rest.';
  const extent =
    pages.length < count ? `This is only its start, up to page ${pages.length} of ${count}. ${rest}` : null;
  const parts = [label(block, remark, extent), ...pages.flatMap((page) => partsOfPage(page, file))];
  if (pages.some(({ text }) => text)) parts.push({ type: 'text', text: `\n[end of file ${file.id}]` });
  return joinTexts(parts);
}

function partsOfPage(page: StoredPage, file: OutlinedFile): FilePart[] {
  const text = textOfPage(page, file);
  if (file.outline.pictured.includes(page.number)) return [{ type: 'text', text }, ...pictureOf(page)];
  return [{ type: 'text', text: file.outline.scans.includes(page.number) ? `${text}[a scan, not shown]` : text }];
}

/** Only a PDF's pages mean something to its reader, so the text of any other file runs on. */
export function textOfPage({ number, text }: StoredPage, { media_type }: OutlinedFile): string {
  return media_type === PDF ? `\n[page ${number}]\n${text}` : text;
}

function pictureOf({ picture }: StoredPage): FilePart[] {
  return picture ? [{ type: 'picture', ...picture }] : [];
}

/** The name is JSON, so that it cannot pass for hango's own words. */
function label({ id, name }: AttachmentBlock, ...remarks: (string | null)[]): FilePart {
  return {
    type: 'text',
    text: `[${[`file ${JSON.stringify(name)}, id ${id}.`, ...remarks].filter(Boolean).join(' ')}]\n`,
  };
}

function joinTexts(parts: FilePart[]): FilePart[] {
  const joined: FilePart[] = [];
  for (const part of parts) {
    const last = joined.at(-1);
    if (part.type === 'text' && last?.type === 'text') last.text += part.text;
    else if (part.type !== 'text' || part.text.trim()) joined.push(part);
  }
  return joined;
}
